package expose

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/plan/claim"
)

// Derived is a Service that the operator keeps for an owner, with its load balancer status
// and its EndpointSlices. The owner is a LoadBalancer Service, a ServiceImport, or an
// ExternalIP that has spec.publish.
type Derived struct {
	Service corev1.Service
	Slices  []discoveryv1.EndpointSlice

	// ownersAnnotations are those that the objects get if the cluster refuses them without.
	ownersAnnotations map[string]string
}

// KindExternalIP is the kind in the key of a published Service's owner. It is not a kind
// of claim.
const KindExternalIP v1alpha1.ClaimKind = "ExternalIP"

// sliceManager keeps Kubernetes' own controllers away from the operator's EndpointSlices.
const sliceManager = "mooring.dev"

// OwnerOf returns the key of what a Service or an EndpointSlice was made for. It returns
// the zero Key for an object that is not the operator's.
func OwnerOf(object metav1.Object) claim.Key {
	parts := strings.Split(object.GetAnnotations()[v1alpha1.OwnerAnnotation], "/")
	if len(parts) != 3 || parts[2] == "" {
		return claim.Key{}
	}
	owner := claim.Key{Kind: v1alpha1.ClaimKind(parts[0]), Namespace: parts[1], Name: parts[2]}

	var valid bool
	switch owner.Kind {
	case KindExternalIP:
		valid = owner.Namespace == ""
	case v1alpha1.ClaimService, v1alpha1.ClaimServiceImport:
		// Any tenant can write the annotation, so it counts only in the owner's own namespace.
		valid = owner.Namespace == object.GetNamespace()
	default:
		valid = false
	}
	if !valid {
		return claim.Key{}
	}
	return owner
}

// IsDerived reports whether a Service has the load balancer class of the operator's own.
func IsDerived(service *corev1.Service) bool {
	return claim.HasLoadBalancerClass(service, v1alpha1.DerivedClass)
}

// Disowned reports whether a derived Service has lost its owner annotation. Its status
// would go on capturing an IP that may by now be another's.
func Disowned(service *corev1.Service) bool {
	return IsDerived(service) && OwnerOf(service) == claim.Key{}
}

// KeptForSelector reports whether Kubernetes itself keeps an EndpointSlice, for a
// Service's selector.
func KeptForSelector(slice *discoveryv1.EndpointSlice) bool {
	return slice.Labels[discoveryv1.LabelManagedBy] == "endpointslice-controller.k8s.io"
}

// MirrorsEndpoints reports whether Kubernetes keeps an EndpointSlice as the mirror of an Endpoints
// object, which it does for a Service that has no selector.
func MirrorsEndpoints(slice *discoveryv1.EndpointSlice) bool {
	return slice.Labels[discoveryv1.LabelManagedBy] == "endpointslicemirroring-controller.k8s.io"
}

// generateName returns a valid name for a Service or an EndpointSlice. It begins like the
// prefix, and ends in a hash of the unique text. Stored objects have these names, so the
// result must never change.
func generateName(prefix, unique string) string {
	const maxPrefix = 63 - len("-mooring-01234567")
	prefix = strings.ReplaceAll(prefix, ".", "-")
	if beginsWithDigit := prefix[0] <= '9'; beginsWithDigit {
		prefix = "x" + prefix
	}
	prefix = prefix[:min(len(prefix), maxPrefix)]
	prefix = strings.TrimRight(prefix, "-")
	return fmt.Sprintf("%s-mooring-%.4x", prefix, sha256.Sum256([]byte(unique)))
}

// newDerived returns a ClusterIP Service with no ports, in its owner's namespace and under
// a generated name. It spells out the API server's defaults, so that comparing it with the
// stored Service finds no difference.
func newDerived(owner metav1.Object, kind schema.GroupVersionKind) *Derived {
	key := claim.Key{Kind: v1alpha1.ClaimKind(kind.Kind), Namespace: owner.GetNamespace(), Name: owner.GetName()}
	derived := &Derived{Service: corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   key.Namespace,
			Name:        generateName(key.Name, key.String()),
			Annotations: map[string]string{v1alpha1.OwnerAnnotation: key.String()},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: kind.GroupVersion().String(),
				Kind:       kind.Kind,
				Name:       owner.GetName(),
				UID:        owner.GetUID(),
				Controller: new(true),
			}},
		},
		Spec: corev1.ServiceSpec{
			Type:                  corev1.ServiceTypeClusterIP,
			SessionAffinity:       corev1.ServiceAffinityNone,
			InternalTrafficPolicy: new(corev1.ServiceInternalTrafficPolicyCluster),
		},
	}}
	derived.ownersAnnotations = without(owner.GetAnnotations(), func(key string) bool {
		return isTrackingOrInstruction(key) || mayNameRecord(key)
	})
	return derived
}

// newHidden is newDerived for a Service that only kube-proxy is meant to take notice of.
func newHidden(owner metav1.Object, kind schema.GroupVersionKind) *Derived {
	derived := newDerived(owner, kind)
	derived.inheritLabels(owner.GetLabels(), isTrackingOrInstruction)
	derived.Service.Labels[v1alpha1.DerivedLabel] = "true"
	derived.hideFromExternalDNS()
	return derived
}

// capture has kube-proxy take the traffic for some IPs on the Service's ports. It lists
// them in the load balancer status, which the API server allows only on a LoadBalancer.
func (d *Derived) capture(ips ...string) {
	spec := &d.Service.Spec
	spec.Type = corev1.ServiceTypeLoadBalancer
	spec.LoadBalancerClass = new(v1alpha1.DerivedClass)
	spec.AllocateLoadBalancerNodePorts = new(false)
	spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
	spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}

	status := &d.Service.Status.LoadBalancer
	for _, ip := range slices.Compact(ips) {
		if ip != "" {
			ingress := corev1.LoadBalancerIngress{IP: ip, IPMode: new(corev1.LoadBalancerIPModeVIP)}
			status.Ingress = append(status.Ingress, ingress)
		}
	}
}

// copySlice gives the Service a copy of an EndpointSlice. As in Kubernetes' own slices, the
// copy has the Service's labels.
func (d *Derived) copySlice(source *discoveryv1.EndpointSlice) {
	source = source.DeepCopy()
	service := &d.Service
	labels := without(source.Labels, func(key string) bool {
		return isTrackingOrInstruction(key) || key == instanceLabel || key == managedByLabel
	})
	maps.Copy(labels, service.Labels)
	labels[discoveryv1.LabelServiceName] = service.Name
	labels[discoveryv1.LabelManagedBy] = sliceManager

	d.Slices = append(d.Slices, discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       service.Namespace,
			Name:            generateName(service.Name, service.Name+"/"+source.Name),
			Labels:          labels,
			Annotations:     map[string]string{v1alpha1.OwnerAnnotation: service.Annotations[v1alpha1.OwnerAnnotation]},
			OwnerReferences: service.OwnerReferences,
		},
		AddressType: source.AddressType,
		Endpoints:   source.Endpoints,
		Ports:       source.Ports,
	})
}
