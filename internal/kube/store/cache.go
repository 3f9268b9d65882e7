package store

import (
	"context"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/expose"
	"github.com/mooring-eip/mooring/internal/presence"
)

// The kinds that are cached by their metadata alone.
var (
	namespaceKind   = corev1.SchemeGroupVersion.WithKind("Namespace")
	statefulSetKind = schema.FromAPIVersionAndKind("apps/v1", "StatefulSet")
	crdKind         = schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
)

// MetadataOf returns an empty object that stands for the metadata of a kind.
func MetadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return object
}

// CRDMetadata returns an empty object that stands for the metadata of a CustomResourceDefinition.
// The cache has only that of ServiceImports.
func CRDMetadata() *metav1.PartialObjectMetadata {
	return MetadataOf(crdKind)
}

// CacheOptions returns the options of the manager's cache. The cache is most of the operator's
// memory, so it keeps only the objects and the fields that some decision reads. The namespace is the
// operator's own.
func CacheOptions(namespace string) cache.Options {
	return cache.Options{
		NewInformer:      newInformer,
		DefaultTransform: trimMetadata,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Node{}:               {Transform: trimNode},
			&corev1.Pod{}:                {Transform: trimPod},
			&discoveryv1.EndpointSlice{}: {Transform: trimSlice},
			&coordinationv1.Lease{}:      OnlyLabelled(namespace, presence.Label),
			CRDMetadata(): {
				Field: fields.OneTermEqualSelector("metadata.name", mcsv1beta1.ServiceImportFullName),
			},
		},
	}
}

// Warm has a cache that has yet to start fill itself with every kind that a failover reads. A kind is
// otherwise listed only when a controller first asks, and the pods of a large cluster take long to list.
func Warm(ctx context.Context, informers cache.Informers) error {
	kinds := []client.Object{
		&v1alpha1.ExternalIPPool{},
		&coordinationv1.Lease{},
		&corev1.Pod{},
		MetadataOf(namespaceKind),
		MetadataOf(statefulSetKind),
	}
	// The rest have indexes, and adding those has had the same effect.
	for _, kind := range kinds {
		if _, err := informers.GetInformer(ctx, kind); err != nil {
			return err
		}
	}
	return nil
}

// OnlyLabelled limits the cache of a kind to the objects in one namespace whose label is "true".
func OnlyLabelled(namespace, label string) cache.ByObject {
	return cache.ByObject{
		Namespaces: map[string]cache.Config{namespace: {}},
		Label:      labels.SelectorFromSet(labels.Set{label: "true"}),
	}
}

// trimMetadata drops the managed fields. It also drops the annotations of an object that is cached
// by its metadata alone.
func trimMetadata(object any) (any, error) {
	if partial, ok := object.(*metav1.PartialObjectMetadata); ok {
		partial.Annotations = nil
	}
	return cache.TransformStripManagedFields()(object)
}

// trimNode drops the bulk of a Node. The operator only patches Nodes, so it never writes the trimmed
// version back.
func trimNode(object any) (any, error) {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	isUnused := func(condition corev1.NodeCondition) bool { return condition.Type != corev1.NodeReady }
	node.ManagedFields = nil
	node.Status = corev1.NodeStatus{
		Addresses:       node.Status.Addresses,
		DaemonEndpoints: node.Status.DaemonEndpoints,
		NodeInfo:        corev1.NodeSystemInfo{BootID: node.Status.NodeInfo.BootID},
		Conditions:      slices.DeleteFunc(node.Status.Conditions, isUnused),
	}
	return node, nil
}

// trimPod drops the bulk of a Pod. The operator only patches Pods, too.
func trimPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	pod.ManagedFields = nil
	var containers []corev1.Container
	if claim.PodHasOwnGroups(pod) {
		limits := corev1.ResourceList{claim.PodInterface: {}}
		containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: limits}}}
	}
	pod.Spec = corev1.PodSpec{
		Containers:     containers,
		NodeName:       pod.Spec.NodeName,
		HostNetwork:    pod.Spec.HostNetwork,
		ReadinessGates: pod.Spec.ReadinessGates,
	}
	pod.Status = corev1.PodStatus{
		Phase:      pod.Status.Phase,
		PodIPs:     pod.Status.PodIPs,
		Conditions: pod.Status.Conditions,
	}
	return pod, nil
}

// trimSlice shrinks the EndpointSlices that Kubernetes keeps for a selector, which list every pod. It
// keeps what kube-proxy reads of an IPv4 endpoint, because the operator copies that for the Services
// that it serves. Other slices stay whole.
func trimSlice(object any) (any, error) {
	slice, ok := object.(*discoveryv1.EndpointSlice)
	if !ok {
		return object, nil
	}
	slice.ManagedFields = nil
	if !expose.KeptForSelector(slice) {
		return slice, nil
	}
	if slice.AddressType != discoveryv1.AddressTypeIPv4 {
		slice.Endpoints = nil
	}
	for i := range slice.Endpoints {
		endpoint := &slice.Endpoints[i]
		endpoint.TargetRef = nil
		endpoint.Hostname = nil
		endpoint.DeprecatedTopology = nil
	}
	return slice, nil
}
