package expose

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
)

// Others label and annotate derived objects too. So each object records which keys the operator has
// written, and an update removes only those.

// recorded notes on each object which labels and annotations it has, and returns the same Derived.
func (d *Derived) recorded() *Derived {
	recordKeys(&d.Service.ObjectMeta)
	for i := range d.Slices {
		recordKeys(&d.Slices[i].ObjectMeta)
	}
	return d
}

func recordKeys(object *metav1.ObjectMeta) {
	isAlwaysThere := func(key string) bool { return inDomain(key, v1alpha1.GroupVersion.Group) }
	joinKeys := func(values map[string]string) string {
		return strings.Join(slices.Sorted(maps.Keys(values)), ",")
	}
	object.Annotations[v1alpha1.WrittenAnnotationsAnnotation] = joinKeys(without(object.Annotations, isAlwaysThere))
	object.Annotations[v1alpha1.WrittenLabelsAnnotation] = joinKeys(object.Labels)
}

// writtenAnnotations returns the keys of the annotations that the operator has written. An object with
// no record is from a release that wrote only two.
func writtenAnnotations(annotations map[string]string) []string {
	record, hasRecord := annotations[v1alpha1.WrittenAnnotationsAnnotation]
	if !hasRecord {
		return []string{olderExternalDNSPrefix + "hostname", olderExternalDNSPrefix + "target"}
	}
	return strings.Split(record, ",")
}

// writtenLabels returns the keys of the labels that the operator has written. An object with no record
// is from a release that gave a published Service all of its owner's labels, and the ones that do harm
// must go.
func writtenLabels(object *metav1.ObjectMeta) []string {
	record, hasRecord := object.Annotations[v1alpha1.WrittenLabelsAnnotation]
	if !hasRecord {
		return slices.DeleteFunc(slices.Collect(maps.Keys(object.Labels)), func(key string) bool {
			return !isTracking(key)
		})
	}
	return strings.Split(record, ",")
}

// updateMetadata replaces what the operator has written in an object's metadata with what it wants now.
func updateMetadata(object, wanted *metav1.ObjectMeta) {
	replace := func(present map[string]string, written []string, wanted map[string]string) map[string]string {
		updated := without(present, func(key string) bool { return slices.Contains(written, key) })
		maps.Copy(updated, wanted)
		return updated
	}
	object.Labels = replace(object.Labels, writtenLabels(object), wanted.Labels)
	object.Annotations = replace(object.Annotations, writtenAnnotations(object.Annotations), wanted.Annotations)
	object.OwnerReferences = wanted.OwnerReferences
}

// Updated returns an existing Service as it should be. It keeps what the API server has allocated, and
// the labels and annotations that others have added. It also keeps a selector, as earlier releases set
// one, because that may go only once the EndpointSlices are in place.
func (d *Derived) Updated(existing *corev1.Service) *corev1.Service {
	wanted := d.Service.DeepCopy()
	updated := existing.DeepCopy()
	updateMetadata(&updated.ObjectMeta, &wanted.ObjectMeta)
	wanted.Spec.Selector = updated.Spec.Selector
	updated.Spec = wanted.Spec

	spec := &updated.Spec
	if spec.Type != corev1.ServiceTypeExternalName && existing.Spec.Type != corev1.ServiceTypeExternalName {
		spec.ClusterIP = existing.Spec.ClusterIP
		spec.ClusterIPs = existing.Spec.ClusterIPs
		spec.IPFamilies = existing.Spec.IPFamilies
		spec.IPFamilyPolicy = existing.Spec.IPFamilyPolicy
	}
	if spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		spec.HealthCheckNodePort = existing.Spec.HealthCheckNodePort
	}
	return updated
}

// UpdatedSlice returns an existing EndpointSlice as it should be.
func UpdatedSlice(existing, wanted *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	updated := existing.DeepCopy()
	updateMetadata(&updated.ObjectMeta, &wanted.ObjectMeta)
	updated.Endpoints = wanted.Endpoints
	updated.Ports = wanted.Ports
	return updated
}
