package claim

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/problem"
)

// A Service asks with its load balancer class, and the operator chooses a node for its
// address. Its claim ends when it is deleted, or stops being a LoadBalancer of that class.
func init() {
	Register(Kind{
		Name:               v1alpha1.ClaimService,
		GroupVersionKind:   corev1.SchemeGroupVersion.WithKind("Service"),
		NewObject:          func() Object { return &corev1.Service{} },
		NewList:            func() List { return &corev1.ServiceList{} },
		Namespaced:         true,
		Read:               ReadAs(ServiceClaimant),
		Attachment:         v1alpha1.AttachmentSecondary,
		NodeChoice:         ChosenByOperator,
		ExcludingNodeLabel: corev1.LabelNodeExcludeBalancers,
		MayUseRoutedPool:   true,
		HasOwnFirewall:     true,
		WhyNoNode:          whyServiceHasNoNode,
	})
}

// ServiceKey returns the key of a Service's claim.
func ServiceKey(namespace, name string) Key {
	return Key{Kind: v1alpha1.ClaimService, Namespace: namespace, Name: name}
}

func whyServiceHasNoNode(key Key) *v1alpha1.Problem {
	return problem.New(v1alpha1.ReasonNoMatchingNode,
		"no healthy node may serve %s: it needs one that the pool selects, that is not excluded from load balancers, "+
			"and under externalTrafficPolicy: Local, that has a ready endpoint; "+
			"or the Service asks for another address", key.Describe())
}

// ServiceServed reports whether a Service is Mooring's to serve.
func ServiceServed(service *corev1.Service) bool {
	return HasLoadBalancerClass(service, v1alpha1.LoadBalancerClass)
}

// HasLoadBalancerClass reports whether a Service is a LoadBalancer of the class.
func HasLoadBalancerClass(service *corev1.Service, class string) bool {
	spec := &service.Spec
	hasClass := spec.LoadBalancerClass != nil && *spec.LoadBalancerClass == class
	return hasClass && spec.Type == corev1.ServiceTypeLoadBalancer
}

// ServiceClaimant reads a Service's request. It reports false for a Service that is not
// Mooring's to serve, or is being deleted.
func ServiceClaimant(service *corev1.Service) (Claimant, bool) {
	if !ServiceServed(service) || service.DeletionTimestamp != nil {
		return Claimant{}, false
	}

	claimant := Claimant{
		Key:       ServiceKey(service.Namespace, service.Name),
		UID:       service.UID,
		Created:   service.CreationTimestamp.Unix(),
		Asks:      true,
		Request:   cmp.Or(service.Annotations[v1alpha1.RequestAnnotation], "true"),
		Shown:     ShownIP(service),
		Last:      service.Annotations[v1alpha1.LastAddressAnnotation],
		Local:     service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal,
		NotRouted: checkRoutedSourceRanges(service),
		Doubt: findMisspeltKey(service.Annotations,
			v1alpha1.AddressAnnotation,
			v1alpha1.MirrorAnnotation,
			v1alpha1.WrittenIPAnnotation,
			v1alpha1.LastAddressAnnotation),
	}
	claimant.Firewall, claimant.NotElastic = firewallFor(service)
	claimant.nameAddress("spec.loadBalancerIP", service.Spec.LoadBalancerIP)
	claimant.nameAddress("the annotation "+v1alpha1.AddressAnnotation, service.Annotations[v1alpha1.AddressAnnotation])

	_, asks := claimant.Pool()
	families := service.Spec.IPFamilies
	policy := service.Spec.IPFamilyPolicy
	switch {
	case !asks:
		claimant.Mistake = invalidRequest(
			"the annotation %s is false, so the Service gets no address; remove it, or name a pool",
			v1alpha1.RequestAnnotation)
	case len(families) > 0 && !slices.Contains(families, corev1.IPv4Protocol):
		claimant.Mistake = invalidRequest("Mooring's addresses are IPv4, and the Service's ipFamilies leave that out")
	case policy != nil && *policy == corev1.IPFamilyPolicyRequireDualStack:
		claimant.Shortfall = problem.New(v1alpha1.ReasonIPv4Only,
			"the Service requires dual stack, and Mooring gives it an IPv4 address alone; "+
				"clients that have only IPv6 need another load balancer")
	}
	return claimant, true
}

// ShownIP returns the first IP in a Service's load balancer status, or "".
func ShownIP(service *corev1.Service) string {
	ingress := service.Status.LoadBalancer.Ingress
	if len(ingress) == 0 {
		return ""
	}
	return ingress[0].IP
}

// AsksForMirror reports whether a Service wants its address copied into spec.externalIPs.
func AsksForMirror(service *corev1.Service) bool {
	return isTrue(service.Annotations[v1alpha1.MirrorAnnotation])
}

// SourceRanges returns the sources that a Service admits, as they were typed. They
// come from spec.loadBalancerSourceRanges, or else from the older annotation.
func SourceRanges(service *corev1.Service) []string {
	annotation := strings.TrimSpace(service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey])
	if len(service.Spec.LoadBalancerSourceRanges) == 0 && annotation != "" {
		return strings.Split(annotation, ",")
	}
	return service.Spec.LoadBalancerSourceRanges
}

// checkRoutedSourceRanges returns why kube-proxy would not keep out the wrong sources,
// or nil. A routed address has no security group, and so relies on kube-proxy alone.
func checkRoutedSourceRanges(service *corev1.Service) *v1alpha1.Problem {
	switch {
	case len(SourceRanges(service)) == 0:
		return nil
	case len(service.Spec.LoadBalancerSourceRanges) == 0:
		return invalidRequest("only spec.loadBalancerSourceRanges limits who reaches a routed address; " +
			"move the ranges there from the annotation")
	case AsksForMirror(service):
		return invalidRequest(
			"kube-proxy applies no source ranges to spec.externalIPs; remove the ranges or the annotation %s",
			v1alpha1.MirrorAnnotation)
	default:
		return nil
	}
}

// The CRD's limits on spec.firewall.
const (
	maxRules = 60
	maxCIDRs = 120
)

// firewallFor returns the openings for exactly a Service's ports and sources, or why
// there can be none.
func firewallFor(service *corev1.Service) (*v1alpha1.Firewall, *v1alpha1.Problem) {
	cidrs := sourceCIDRs(service)
	ports := service.Spec.Ports
	if len(ports) > maxRules || len(ports)*len(cidrs) > maxCIDRs {
		return nil, invalidRequest(
			"%d ports from %d source ranges are too many for a firewall, which has at most %d ports and %d pairs",
			len(ports), len(cidrs), maxRules, maxCIDRs)
	}

	firewall := &v1alpha1.Firewall{}
	for _, port := range ports {
		if port.Protocol == corev1.ProtocolSCTP {
			return nil, invalidRequest("port %d is SCTP, and Mooring opens only TCP and UDP for a Service", port.Port)
		}
		if len(cidrs) > 0 {
			rule := v1alpha1.IngressRule{Protocol: v1alpha1.Protocol(port.Protocol), Port: port.Port, CIDRs: cidrs}
			firewall.Ingress = append(firewall.Ingress, rule)
		}
	}
	return firewall, nil
}

// sourceCIDRs returns the IPv4 sources that a Service admits. A Service that lists no
// range admits everyone, and one that lists no IPv4 range admits nobody.
func sourceCIDRs(service *corev1.Service) []v1alpha1.CIDR {
	ranges := SourceRanges(service)
	if len(ranges) == 0 {
		return []v1alpha1.CIDR{"0.0.0.0/0"}
	}
	var cidrs []v1alpha1.CIDR
	for _, text := range ranges {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err == nil && prefix.Addr().Is4() {
			cidrs = append(cidrs, v1alpha1.CIDR(prefix.Masked().String()))
		}
	}
	return cidrs
}

// ReadyNodes returns the names of the nodes that have a ready IPv4 endpoint.
func ReadyNodes(endpointSlices []discoveryv1.EndpointSlice) map[string]bool {
	nodes := map[string]bool{}
	for i := range endpointSlices {
		slice := &endpointSlices[i]
		if slice.AddressType != discoveryv1.AddressTypeIPv4 {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			ready := endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready
			if ready && endpoint.NodeName != nil {
				nodes[*endpoint.NodeName] = true
			}
		}
	}
	return nodes
}
