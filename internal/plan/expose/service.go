package expose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/problem"
)

// In this file, the member is the one that the Service holds. It is nil if there is none.

// DerivedForService returns the Service that leads an Elastic IP to a Service's
// endpoints, or nil if none is needed.
//
// Packets reach the node with the slot's private IP as their destination, so kube-proxy
// must capture that IP. The Service's own status cannot list it without showing it to
// everyone, and so a second Service does.
func DerivedForService(
	service *corev1.Service, member *v1alpha1.ExternalIP, endpointSlices []discoveryv1.EndpointSlice,
) *Derived {
	if member == nil || member.Spec.Routed {
		return nil
	}
	derived := EndpointsForService(service, endpointSlices)

	// In a move, the next private IP is captured before the address arrives there, and the
	// last one until the address has left it.
	var privateIPs []string
	if placement := member.Status.Placement; placement != nil && placement.DedicatedInterface != nil {
		privateIPs = []string{placement.PrivateIPAddress, member.Status.PrivateIPAddress}
	}
	derived.capture(privateIPs...)

	from := service.Spec.DeepCopy()
	spec := &derived.Service.Spec
	spec.PublishNotReadyAddresses = from.PublishNotReadyAddresses
	spec.ExternalTrafficPolicy = from.ExternalTrafficPolicy
	spec.SessionAffinity = from.SessionAffinity
	spec.SessionAffinityConfig = from.SessionAffinityConfig
	spec.TrafficDistribution = from.TrafficDistribution
	for _, text := range claim.SourceRanges(service) {
		spec.LoadBalancerSourceRanges = append(spec.LoadBalancerSourceRanges, strings.TrimSpace(text))
	}
	for _, port := range from.Ports {
		port.NodePort = 0
		spec.Ports = append(spec.Ports, port)
	}
	return derived
}

// EndpointsForService returns the part of DerivedForService that needs no address: the metadata
// and the EndpointSlices.
//
// The derived Service has no selector, and gets copies of the Service's slices instead. Tools such
// as external-dns find a gateway's Services by their selectors, and would publish the private IP.
func EndpointsForService(service *corev1.Service, endpointSlices []discoveryv1.EndpointSlice) *Derived {
	derived := newHidden(service, corev1.SchemeGroupVersion.WithKind("Service"))
	for i := range endpointSlices {
		slice := &endpointSlices[i]
		isLeftOver := KeptForSelector(slice) && len(service.Spec.Selector) == 0
		if slice.AddressType == discoveryv1.AddressTypeIPv4 && !isLeftOver {
			derived.copySlice(slice)
		}
	}
	return derived.recorded()
}

// HasOperatorMarks reports whether the operator has left a condition or an annotation on
// a Service. It must then clean up, even if the Service is not Mooring's any more.
func HasOperatorMarks(service *corev1.Service) bool {
	return meta.FindStatusCondition(service.Status.Conditions, v1alpha1.ServiceConditionReady) != nil ||
		service.Annotations[v1alpha1.WrittenIPAnnotation] != "" ||
		service.Annotations[v1alpha1.LastAddressAnnotation] != ""
}

// WithMirroredIP returns the Service with its address in spec.externalIPs, if it asks for
// that. It takes out any other IP that the operator put there, and leaves the user's own.
func WithMirroredIP(service *corev1.Service, member *v1alpha1.ExternalIP) *corev1.Service {
	service = service.DeepCopy()
	wanted := ipToMirror(service, member)
	written := service.Annotations[v1alpha1.WrittenIPAnnotation]
	if written != wanted {
		isWritten := func(ip string) bool { return ip == written }
		service.Spec.ExternalIPs = slices.DeleteFunc(service.Spec.ExternalIPs, isWritten)
		delete(service.Annotations, v1alpha1.WrittenIPAnnotation)
	}
	if wanted != "" && !slices.Contains(service.Spec.ExternalIPs, wanted) {
		service.Spec.ExternalIPs = append(service.Spec.ExternalIPs, wanted)
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, v1alpha1.WrittenIPAnnotation, wanted)
	}
	return service
}

func ipToMirror(service *corev1.Service, member *v1alpha1.ExternalIP) string {
	if member == nil || !claim.AsksForMirror(service) {
		return ""
	}
	// kube-proxy applies no source ranges to spec.externalIPs, and a routed address has no
	// security group that would.
	if member.Spec.Routed && len(claim.SourceRanges(service)) > 0 {
		return ""
	}
	return member.Status.PublicIPAddress
}

// WithLastAddress returns the Service with its address in an annotation. The annotation
// outlasts the member, so that the Service can get the same address back. It is removed
// once the Service is not Mooring's to serve.
func WithLastAddress(service *corev1.Service, member *v1alpha1.ExternalIP) *corev1.Service {
	service = service.DeepCopy()
	if member != nil {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, v1alpha1.LastAddressAnnotation, member.Status.PublicIPAddress)
	} else if !claim.ServiceServed(service) {
		delete(service.Annotations, v1alpha1.LastAddressAnnotation)
	}
	return service
}

// ServiceStatus returns a Service's status. The refusal is what the assignment has to say
// about the Service's claim, and the failure is that of its derived Service.
func ServiceStatus(
	service *corev1.Service, member *v1alpha1.ExternalIP, refusal, failure *v1alpha1.Problem, now time.Time,
) corev1.ServiceStatus {
	status := *service.Status.DeepCopy()
	if !claim.ServiceServed(service) {
		// The API server clears the load balancer status when the Service's type changes.
		// Whatever is there now is another controller's.
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ServiceConditionReady)
		return status
	}

	var obstacle *v1alpha1.Problem
	if member == nil {
		status.LoadBalancer.Ingress = nil
		obstacle = cmp.Or(refusal, problem.New(v1alpha1.ReasonAllocating, "waiting for an address"))
	} else {
		ingress := corev1.LoadBalancerIngress{IP: member.Status.PublicIPAddress, IPMode: new(ipMode(service, member))}
		status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{ingress}
		obstacle = cmp.Or(failure, whyNotServing(member, refusal))
	}
	conditions := model.ConditionSetter{Conditions: &status.Conditions, Generation: service.Generation, Now: now}
	conditions.Set(v1alpha1.ServiceConditionReady, obstacle, "the Service's address is ready")
	return status
}

// ipMode says whether kube-proxy is to capture a pod's calls to the Service's public IP.
// Under the Local policy it must not, because it would drop those calls on a node with no
// endpoint. They then go out through the internet gateway, and come back.
func ipMode(service *corev1.Service, member *v1alpha1.ExternalIP) corev1.LoadBalancerIPMode {
	if service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && !member.Spec.Routed {
		return corev1.LoadBalancerIPModeProxy
	}
	return corev1.LoadBalancerIPModeVIP
}

// whyNotServing returns why a Service's address carries no traffic, or nil.
func whyNotServing(member *v1alpha1.ExternalIP, refusal *v1alpha1.Problem) *v1alpha1.Problem {
	if !model.StatusIsCurrent(member) {
		return problem.New(v1alpha1.ReasonAssociating, "waiting for the ExternalIP %s", member.Name)
	}
	for _, conditionType := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionFirewalled} {
		why := model.ConditionProblem(member, conditionType)
		if why != nil && model.BlockerOf(why.Reason) != model.NotBlocked {
			return why
		}
	}
	// For a Service that has its address, any other refusal is only a warning.
	if refusal != nil && model.BlockerOf(refusal.Reason) == model.NoEligibleNode {
		return refusal
	}
	return nil
}
