package expose

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/plan/claim"
)

// DerivedForImport returns the Service that serves an import's endpoints, or nil if the
// import is not Mooring's to serve. The member is the one that the import holds, or nil.
// The Service captures the import's predefined IP only while there is such a member.
func DerivedForImport(
	imported *claim.ServiceImport, member *v1alpha1.ExternalIP, endpointSlices []discoveryv1.EndpointSlice,
) *Derived {
	if !claim.ImportServed(imported) {
		return nil
	}
	derived := newHidden(imported, imported.GroupVersionKind())
	if member != nil {
		derived.capture(member.Status.PublicIPAddress)
	}

	from := imported.Spec.DeepCopy()
	spec := &derived.Service.Spec
	spec.SessionAffinity = cmp.Or(from.SessionAffinity, spec.SessionAffinity)
	spec.SessionAffinityConfig = from.SessionAffinityConfig
	spec.InternalTrafficPolicy = cmp.Or(from.InternalTrafficPolicy, spec.InternalTrafficPolicy)
	spec.TrafficDistribution = from.TrafficDistribution
	for _, port := range from.Ports {
		spec.Ports = append(spec.Ports, corev1.ServicePort{
			Name:        port.Name,
			Protocol:    cmp.Or(port.Protocol, corev1.ProtocolTCP),
			AppProtocol: port.AppProtocol,
			Port:        port.Port,
			TargetPort:  intstr.FromInt32(port.Port),
		})
	}
	for i := range endpointSlices {
		if !KeptForSelector(&endpointSlices[i]) {
			derived.copySlice(&endpointSlices[i])
		}
	}
	return derived.recorded()
}

// WithClusterIP returns the import with its derived Service's cluster IP in spec.ips, or
// with none if clusterIP is "". An import that has a predefined IP keeps that.
func WithClusterIP(imported *claim.ServiceImport, clusterIP string) *claim.ServiceImport {
	predefined := claim.HasPredefinedIP(imported)
	imported = imported.DeepCopy()
	delete(imported.Annotations, v1alpha1.WrittenIPAnnotation)
	if predefined {
		return imported
	}

	imported.Spec.IPs = nil
	if clusterIP != "" {
		imported.Spec.IPs = []string{clusterIP}
		metav1.SetMetaDataAnnotation(&imported.ObjectMeta, v1alpha1.WrittenIPAnnotation, clusterIP)
	}
	return imported
}
