package apiclient

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-eip/mooring/internal/presence"
)

// Leases caches and writes the node's lease. All that the agent needs is in the lease's annotations,
// so Leases reads only its metadata.
type Leases struct {
	client   metadata.ResourceInterface
	informer *informer
}

// Watch keeps the named lease in the cache until ctx ends. The cache holds one lease, so call it once.
func (l *Leases) Watch(ctx context.Context, name string) {
	selector := fields.OneTermEqualSelector("metadata.name", name).String()
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = selector
			return l.client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = selector
			return l.client.Watch(ctx, options)
		},
	}
	l.informer.run(ctx, "lease", source, &metav1.PartialObjectMetadata{})
}

// Cached returns what the watched lease says. It is not found until the operator has created it.
func (l *Leases) Cached() (state presence.State, found bool) {
	annotations, found := l.annotations()
	return presence.Read(annotations), found
}

// Briefing returns the briefing in the watched lease, or nil while there is no lease.
func (l *Leases) Briefing() *presence.Briefing {
	annotations, found := l.annotations()
	if !found {
		return nil
	}
	return new(presence.ReadBriefing(annotations))
}

func (l *Leases) annotations() (annotations map[string]string, found bool) {
	for _, item := range l.informer.List() {
		if lease, ok := item.(*metav1.PartialObjectMetadata); ok {
			return lease.Annotations, true
		}
	}
	return nil, false
}

// Patch changes the annotations of a lease.
func (l *Leases) Patch(ctx context.Context, name string, patch presence.Patch) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	_, err = l.client.Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{})
	return err
}
