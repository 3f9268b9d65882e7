package store

import (
	"context"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/mooring-eip/mooring/api/v1alpha1"
)

func podAnnotated(uid types.UID, annotation string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		UID:         uid,
		Annotations: map[string]string{annotation: "true"},
	}}
}

func TestOnlyInvolvedPodsReachTheCache(t *testing.T) {
	const dropped watch.EventType = ""
	filter := newPodFilter(nil)
	for i, step := range []struct {
		event      watch.EventType
		annotation string
		want       watch.EventType
	}{
		{watch.Added, "example.com/external-ip", dropped},
		{watch.Modified, v1alpha1.RequestAnnotation, watch.Modified},
		{watch.Modified, "example.com/other", watch.Deleted},
		{watch.Modified, "example.com/other", dropped},
		{watch.Bookmark, "example.com/other", watch.Bookmark},
		{watch.Modified, "mooring.io/external-ip", watch.Modified},
		{watch.Deleted, "mooring.io/external-ip", watch.Deleted},
	} {
		got, passes := filter.filterEvent(watch.Event{
			Type:   step.event,
			Object: podAnnotated("uid", step.annotation),
		})
		if !passes {
			got.Type = dropped
		}
		if got.Type != step.want {
			t.Errorf("event %d became %q, want %q", i, got.Type, step.want)
		}
	}
	if len(filter.cached) != 0 {
		t.Errorf("the filter still remembers %v", filter.cached)
	}
}

func TestPodsAreListedInPagesAndFiltered(t *testing.T) {
	asking := podAnnotated("asking", v1alpha1.RequestAnnotation)
	filter := newPodFilter(&toolscache.ListWatch{
		ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.ResourceVersion != "" || options.Limit != podPageSize {
				t.Errorf("the list has the options %+v, which the server may answer in one page", options)
			}
			return &corev1.PodList{Items: []corev1.Pod{*podAnnotated("other", "example.com/other"), *asking}}, nil
		},
	})

	page, err := filter.list(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	if err != nil || !reflect.DeepEqual(page, &corev1.PodList{Items: []corev1.Pod{*asking}}) {
		t.Errorf("got %v and %v, want only the pod that asks", page, err)
	}
	deletion := watch.Event{
		Type:   watch.Deleted,
		Object: asking,
	}
	if _, passes := filter.filterEvent(deletion); !passes {
		t.Error("the deletion of a listed pod was dropped")
	}
}

func TestPodThatWasDeletedWhileNoWatchRanIsForgotten(t *testing.T) {
	relists := map[string]func(*podFilter) error{
		"by a list": func(filter *podFilter) error {
			_, err := filter.list(t.Context(), metav1.ListOptions{})
			return err
		},
		"by a watch that begins with every pod": func(filter *podFilter) error {
			events, err := filter.watch(t.Context(), metav1.ListOptions{SendInitialEvents: new(true)})
			events.Stop()
			return err
		},
	}
	for name, relist := range relists {
		filter := newPodFilter(&toolscache.ListWatch{
			ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				return &corev1.PodList{}, nil
			},
			WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
				return watch.NewFake(), nil
			},
		})
		filter.filterEvent(watch.Event{Type: watch.Added, Object: podAnnotated("gone", v1alpha1.RequestAnnotation)})

		if err := relist(filter); err != nil || len(filter.cached) != 0 {
			t.Errorf("after a relist %s, the error is %v and the filter remembers %v", name, err, filter.cached)
		}
	}
}

func TestASelectorsSliceKeepsWhatKubeProxyReads(t *testing.T) {
	for managedBy, wantWhole := range map[string]bool{"endpointslice-controller.k8s.io": false, "example.com": true} {
		want := discoveryv1.Endpoint{
			Addresses: []string{"10.0.0.1"}, NodeName: new("a"), Conditions: discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true)},
			Hints: &discoveryv1.EndpointHints{ForZones: []discoveryv1.ForZone{{Name: "z"}}}, TargetRef: &corev1.ObjectReference{Name: "pod"},
		}
		slice := &discoveryv1.EndpointSlice{
			ObjectMeta:  metav1.ObjectMeta{Labels: map[string]string{discoveryv1.LabelManagedBy: managedBy}},
			AddressType: discoveryv1.AddressTypeIPv4,
			Endpoints:   []discoveryv1.Endpoint{*want.DeepCopy()},
		}
		if !wantWhole {
			want.TargetRef = nil
		}
		if _, err := trimSlice(slice); err != nil || slice.Endpoints[0].String() != want.String() {
			t.Errorf("a slice of %s has %v (%v), want %v", managedBy, slice.Endpoints, err, want)
		}
	}
}

func TestAHeartbeatIsNoChangeToANode(t *testing.T) {
	before := &corev1.Node{}
	before.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	tests := []struct {
		name string
		edit func(*corev1.Node)
		want bool
	}{
		{"heartbeat", func(n *corev1.Node) { n.Status.Conditions[0].LastHeartbeatTime = metav1.Now() }, false},
		{"not ready", func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse }, true},
		{"reboot", func(n *corev1.Node) { n.Status.NodeInfo.BootID = "new" }, true},
		{"cordon", func(n *corev1.Node) { n.Spec.Unschedulable = true }, true},
		{"label", func(n *corev1.Node) { n.Labels = map[string]string{"a": "b"} }, true},
	}
	for _, test := range tests {
		after := before.DeepCopy()
		test.edit(after)
		// Decisions see only the trimmed node, so the change must survive the trimming.
		if _, err := trimNode(after); err != nil {
			t.Fatal(err)
		}
		if got := NodesDiffer(before, after); got != test.want {
			t.Errorf("%s: NodesDiffer is %v, want %v", test.name, got, test.want)
		}
	}
}
