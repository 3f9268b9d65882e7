//go:build upgrade

package upgrade

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
)

// watchedKinds are the kinds on which Mooring shows an address, or which it derives.
var watchedKinds = []struct {
	object client.Object
	list   client.ObjectList
}{
	{&v1alpha1.ExternalIP{}, &v1alpha1.ExternalIPList{}},
	{&v1alpha1.ExternalIPPool{}, &v1alpha1.ExternalIPPoolList{}},
	{&corev1.Node{}, &corev1.NodeList{}},
	{&corev1.Pod{}, &corev1.PodList{}},
	{&corev1.Service{}, &corev1.ServiceList{}},
	{&discoveryv1.EndpointSlice{}, &discoveryv1.EndpointSliceList{}},
}

// workloadNamespace leaves out the agents' own pods, which an upgrade does replace.
const workloadNamespace = "default"

// objectWatch compares every version of every object with the one from before the upgrade. It watches,
// because polling would miss a Ready that drops for a moment.
type objectWatch struct {
	lab *lab.Lab
	// before holds each object's essentials, by its key.
	before map[string]essentials

	mu sync.Mutex
	// seen holds the last revision that the watch has delivered of each object that exists.
	seen map[string]int
	// changes holds the first change to each object.
	changes map[string]error
}

func watchObjects(t *testing.T, l *lab.Lab) *objectWatch {
	t.Helper()
	w := &objectWatch{
		lab:     l,
		before:  map[string]essentials{},
		seen:    map[string]int{},
		changes: map[string]error{},
	}
	for _, object := range w.list() {
		w.before[keyOf(object)] = essentialsOf(object)
	}

	informers, err := cache.New(l.AdminConfig(), cache.Options{
		Scheme:            l.Client.Scheme(),
		Mapper:            l.Client.RESTMapper(),
		DefaultNamespaces: map[string]cache.Config{workloadNamespace: {}},
	})
	l.Check(err)
	for _, kind := range watchedKinds {
		informer, err := informers.GetInformer(l.Context(), kind.object)
		l.Check(err)
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    w.observe,
			UpdateFunc: func(_, item any) { w.observe(item) },
			DeleteFunc: w.observeDeletion,
		})
		l.Check(err)
	}

	ctx, cancel := context.WithCancel(l.Context())
	ended := make(chan error, 1)
	go func() { ended <- informers.Start(ctx) }()
	t.Cleanup(func() {
		cancel()
		l.Check(<-ended)
	})
	l.Check(w.unchanged())
	return w
}

func (w *objectWatch) observe(item any) {
	object, ok := item.(client.Object)
	if !ok {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()

	key := keyOf(object)
	w.seen[key] = lab.Revision(object)
	before, existed := w.before[key]
	diff := cmp.Diff(before, essentialsOf(object).withoutNewAnnotations(before))
	switch {
	case !existed:
		w.record(key, "was created")
	case diff != "":
		w.record(key, "changed (-before +after):\n"+diff)
	}
}

func (w *objectWatch) observeDeletion(item any) {
	if missed, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	object, ok := item.(client.Object)
	if !ok {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()

	delete(w.seen, keyOf(object))
	w.record(keyOf(object), "was deleted")
}

// record needs the mutex to be held.
func (w *objectWatch) record(key, change string) {
	if w.changes[key] == nil {
		w.changes[key] = fmt.Errorf("%s %s", key, change)
	}
}

// unchanged waits until the watch has caught up with the API server, and returns the changes so far.
func (w *objectWatch) unchanged() error {
	var changes []error
	w.lab.Eventually(func() error {
		current := map[string]int{}
		for _, object := range w.list() {
			current[keyOf(object)] = lab.Revision(object)
		}

		w.mu.Lock()
		defer w.mu.Unlock()
		for _, change := range w.changes {
			changes = append(changes, change)
		}
		// Objects that keep changing may never let the watch catch up, and one change is enough to know.
		return lab.Expect(len(changes) > 0 || maps.Equal(w.seen, current), "the watch is behind")
	})
	return errors.Join(changes...)
}

// list reads the watched objects from the API server.
func (w *objectWatch) list() []client.Object {
	var objects []client.Object
	for _, kind := range watchedKinds {
		list, _ := kind.list.DeepCopyObject().(client.ObjectList)
		w.lab.Check(w.lab.Client.List(w.lab.Context(), list, client.InNamespace(workloadNamespace)))
		w.lab.Check(meta.EachListItem(list, func(item runtime.Object) error {
			object, _ := item.(client.Object)
			objects = append(objects, object)
			return nil
		}))
	}
	return objects
}

func keyOf(object client.Object) string { return fmt.Sprintf("%T %s", object, object.GetName()) }

// essentials is what an upgrade must leave alone on one object, by name. It is not the whole object, since a
// newer version may add a field or reword a message.
type essentials map[string]string

func essentialsOf(object client.Object) essentials {
	e := essentials{"uid": string(object.GetUID())}
	switch object := object.(type) {
	case *v1alpha1.ExternalIP:
		e.addCondition(object.Status.Conditions, v1alpha1.ConditionReady)
		e.addCondition(object.Status.Conditions, v1alpha1.ConditionPublished)
		e["address"] = object.Status.PublicIPAddress
		e["association"] = object.Status.AssociationID
		e["node"] = object.Spec.NodeName
		if claim := object.Spec.ClaimRef; claim != nil {
			e["claim"] = fmt.Sprint(claim.Kind, " ", claim.Name)
		}
		if placement := object.Status.Placement; placement != nil {
			e["placement"] = placement.ID
		}
	case *v1alpha1.ExternalIPPool:
		e.addCondition(object.Status.Conditions, v1alpha1.ConditionReady)
		e["in use"] = fmt.Sprint(object.Status.InUse)
		e["free"] = fmt.Sprint(object.Status.Free)
	case *corev1.Node:
		e["address"] = object.Labels[v1alpha1.PublicIPLabel]
		e["taints"] = fmt.Sprint(object.Spec.Taints)
	case *corev1.Pod:
		e["address"] = object.Annotations[v1alpha1.PublicIPAnnotation]
		for _, condition := range object.Status.Conditions {
			e[string(condition.Type)] = string(condition.Status)
		}
	case *corev1.Service:
		e.addCondition(object.Status.Conditions, v1alpha1.ServiceConditionReady)
		e["type"] = string(object.Spec.Type)
		e["ingress"] = fmt.Sprint(lab.IngressOf(object))
		// A published name's annotations are what external-dns reads.
		for key, value := range object.Annotations {
			e[annotationPrefix+key] = value
		}
	case *discoveryv1.EndpointSlice:
		for i, endpoint := range object.Endpoints {
			e[fmt.Sprint("endpoint ", i)] = fmt.Sprint(endpoint.Addresses)
		}
	}
	return e
}

const annotationPrefix = "annotation "

// withoutNewAnnotations drops the annotations that an object did not have before, since a newer version may add one.
func (e essentials) withoutNewAnnotations(before essentials) essentials {
	maps.DeleteFunc(e, func(key, _ string) bool {
		_, existed := before[key]
		return !existed && strings.HasPrefix(key, annotationPrefix)
	})
	return e
}

// addCondition includes the time of the last transition. That shows a drop even if the watch missed it, as it
// may when a change to a CRD makes the informer list again.
func (e essentials) addCondition(conditions []metav1.Condition, kind string) {
	if condition := meta.FindStatusCondition(conditions, kind); condition != nil {
		e[kind] = fmt.Sprint(condition.Status, " since ", condition.LastTransitionTime.Format(time.TimeOnly))
	}
}
