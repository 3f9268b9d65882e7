package scenarios

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
)

// The light lab has no kube-proxy, so these look at what it would be told. The full
// lab sends the packets.

var fromPool = lab.FromPool("p")

func waitUntilCaptured(l *lab.Lab, service string, ip netip.Addr, endpoints ...netip.Addr) {
	l.WaitForDerived("Service/default/"+service, fmt.Sprintf("LoadBalancer [%s] %v", l.Cloud.Address(ip).Association.PrivateIP, endpoints))
}

func openings(l *lab.Lab) (rules []string) {
	for _, group := range l.OwnGroups() {
		for _, rule := range group.Ingress {
			rules = append(rules, fmt.Sprintf("%s %d-%d %s", rule.Protocol, rule.FromPort, rule.ToPort, rule.Peer))
		}
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}

func TestServiceGetsAnAddressAndGivesItBack(t *testing.T) {
	l := parallel(t)
	pool, _ := withPodPool(l)
	l.AddNode("excluded", lab.Label(corev1.LabelNodeExcludeBalancers, ""))
	others := []lab.Service{l.Expose("theirs", fromPool, lab.OfClass("example.com/lb")), l.Expose("classless", fromPool, lab.OfClass(""))}
	s1 := l.Expose("s1", fromPool, func(s *corev1.Service) {
		s.Spec.LoadBalancerSourceRanges, s.Spec.SessionAffinity = []string{"198.51.100.0/24", "2001:db8::/32"}, corev1.ServiceAffinityClientIP
		s.Spec.Ports[0].Port = lab.NamePort
	})
	s1.WaitFor(v1alpha1.ReasonNoMatchingNode)
	n1 := l.AddNode("n1")
	ip := s1.WaitReady()

	waitUntilCaptured(l, "s1", ip)
	derived, _ := l.DerivedOf("Service/default/s1")
	l.Check(
		l.IsInSlotOn(ip, n1),
		lab.Equal("the openings", strings.Join(openings(l), ", "), "tcp 8080-8080 198.51.100.0/24, udp 5060-5060 198.51.100.0/24"),
		lab.Equal("the derived affinity", derived[0].Spec.SessionAffinity, corev1.ServiceAffinityClientIP),
		lab.Not(l.Reaches(ip, n1), "the Service's opening reaches the node's own server"),
	)

	// Its endpoints are copied without a selector too.
	pod := n1.RunPod("backend")
	s1.Edit(func(s *corev1.Service) { s.Spec.Selector = nil })
	l.SetEndpoints(discoveryv1.LabelServiceName, "s1", pod)
	waitUntilCaptured(l, "s1", ip, pod.IP)

	// A derived Service that is edited is put back, and one that is disowned is replaced.
	l.Service(derived[0].Name).Edit(func(s *corev1.Service) { s.Annotations = nil })
	waitUntilCaptured(l, "s1", ip, pod.IP)

	s1.Edit(func(s *corev1.Service) { s.Spec.Ports[1].Protocol = corev1.ProtocolSCTP })
	s1.WaitFor(v1alpha1.ReasonInvalidRequest, "SCTP")
	l.Check(s1.Shows(ip))

	// One that a tenant keeps from being deleted captures nothing.
	l.Service(derived[0].Name).Edit(func(s *corev1.Service) { s.Finalizers = []string{"example.com/keep"} })
	s1.Edit(lab.OfServiceType(corev1.ServiceTypeNodePort), func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = nil })
	l.WaitForDerived("Service/default/s1", "LoadBalancer [] []")
	pool.WaitForCounts(1, 0, 1, 0)
	l.Eventually(func() error {
		return errors.Join(s1.Shows(), l.IsFree(ip), lab.Equal("the conditions", len(s1.Object().Status.Conditions), 0))
	})

	// The next holder gets the pool's openings, not the Service's.
	n1.RunPod("next", claiming).WaitUntilItHas(ip)
	for _, other := range others {
		for _, request := range l.Requests("operator") {
			l.Check(lab.Expect(!strings.Contains(request.URI, "/services/"+other.Name), "the operator asked for %s", request.URI))
		}
	}
}

func TestServiceAsksForOneAddress(t *testing.T) {
	l := parallel(t)
	a, b, closed, stray := l.Cloud.Allocate(nil), l.Cloud.Allocate(nil), l.Cloud.Allocate(nil), l.Cloud.Allocate(nil)
	l.StartOperator()
	l.AddNode("n1")
	pool := l.ApplyPool("p", fmt.Sprintf("existing: {addresses: [%s, %s]}, namespaceSelector: {}", a.IP, b.IP))
	l.ApplyPool("closed", fmt.Sprintf("existing: {addresses: [%s]}", closed.IP)).WaitForCounts(1, 0, 1, 0)
	pool.WaitForCounts(2, 0, 2, 0)

	l.Kubectl("create", "service", "clusterip", "web", "--tcp=443")
	l.Kubectl("expose", "service", "web", "--name=s1", "--type=LoadBalancer", "--load-balancer-ip="+b.IP.String(),
		`--overrides={"spec":{"loadBalancerClass":"mooring.dev/external-ip"}}`)
	s1 := l.Service("s1")
	s1.WaitUntilItShows(b.IP)

	s2 := l.Expose("s2", lab.Wanting(b.IP.String()))
	for _, c := range []struct {
		change lab.ServiceOption
		reason v1alpha1.Reason
		text   string
	}{
		{lab.Wanting(b.IP.String()), v1alpha1.ReasonAddressClaimed, "is taken"},
		{lab.Wanting(stray.IP.String()), v1alpha1.ReasonAddressNotFound, "in no pool"},
		{lab.Wanting(closed.IP.String()), v1alpha1.ReasonNamespaceNotSelected, "open to the namespace"},
		{lab.Wanting("203.0.113"), v1alpha1.ReasonInvalidRequest, "such as 203.0.113.10"},
		{lab.Wanting("203.0.113.010"), v1alpha1.ReasonInvalidRequest, "leading zeros"},
		{lab.Wanting("2001:db8::1"), v1alpha1.ReasonInvalidRequest, "IPv6"},
		{func(s *corev1.Service) { lab.Wanting(a.IP.String())(s); s.Spec.LoadBalancerIP = b.IP.String() }, v1alpha1.ReasonInvalidRequest, "disagree"},
		{func(s *corev1.Service) { lab.FromPool("closed")(s); s.Spec.LoadBalancerIP = "" }, v1alpha1.ReasonInvalidRequest, "make them agree"},
	} {
		s2.Edit(c.change)
		s2.WaitFor(c.reason, c.text)
		l.WaitForEvent("s2", c.reason, c.text)
		l.Check(s2.Shows())
	}
	s2.Edit(fromPool, lab.Wanting(" "+strings.ToUpper(a.ID)+"\n"))
	s2.WaitUntilItShows(a.IP)

	// A mistake leaves it pending, and its address is kept for it.
	s2.Edit(lab.Wanting("oops"))
	s2.WaitFor(v1alpha1.ReasonInvalidRequest)
	s3 := l.Expose("s3", fromPool)
	s3.WaitFor(v1alpha1.ReasonPoolExhausted)
	l.Check(s2.Shows())
	s3.Delete()

	// The two swap.
	s2.Edit(lab.Wanting(b.IP.String() + "/32"))
	s1.Edit(func(s *corev1.Service) { s.Spec.LoadBalancerIP = a.IP.String() })
	s1.WaitUntilItShows(a.IP)
	s2.WaitUntilItShows(b.IP)
	waitUntilCaptured(l, "s1", a.IP)
	waitUntilCaptured(l, "s2", b.IP)

	l.ApplyPool("p", fmt.Sprintf("existing: {addresses: [%s]}, namespaceSelector: {}", b.IP))
	l.WaitForEvent("s1", v1alpha1.ReasonOutsidePool, a.IP.String())
	l.Check(s1.Shows(a.IP), l.NeverShared())
}

func TestPendingServiceIsToldOfAMisspeltKey(t *testing.T) {
	l := parallel(t)
	withPodPool(l)

	s1 := l.Expose("s1", func(s *corev1.Service) { s.Annotations = map[string]string{"mooring.dev/externalip": "p"} })

	s1.WaitFor(v1alpha1.ReasonNamespaceNotSelected, `no annotation "mooring.dev/externalip"`)
	l.WaitForEvent("s1", v1alpha1.ReasonNamespaceNotSelected, `no annotation "mooring.dev/externalip"`)
}

func TestRestartsChangeNoServicesAddress(t *testing.T) {
	l := parallel(t)
	l.ApplyPool("p", "allocate: {}, maxAddresses: 2, namespaceSelector: {}")
	operator := l.StartOperator(lab.NoElection, lab.ReleaseBuild)
	l.AddNode("n1")
	s1 := l.Expose("s1", fromPool)
	a := s1.WaitReady()
	s2 := l.Expose("s2", fromPool)
	b := s2.WaitReady()
	s3 := l.Expose("s3", fromPool)
	s3.WaitFor(v1alpha1.ReasonPoolExhausted)
	waitUntilCaptured(l, "s2", b)
	versions := func() (all string) {
		for _, service := range l.Services() {
			all += service.ResourceVersion + " "
		}
		return all
	}
	before, noWrites := versions(), l.NoMore(writes)

	for restart := range 20 {
		operator.Kill()
		operator.Start()
		operator.WaitForTerm(restart + 2)
	}
	l.Consistently(moment, func() error { return errors.Join(noWrites(), lab.Equal("the Services' versions", versions(), before)) })

	// After a reinstall each takes back what it shows, whoever else asks for it.
	s3.Edit(lab.Wanting(a.String()))
	l.Kubectl("delete", "crd", "externalips.mooring.dev")
	operator.Kill()
	l.Install()
	operator.Start()
	l.Eventually(func() error { return lab.Equal("the number of objects", len(l.ExternalIPs()), 2) })
	for _, object := range l.ExternalIPs() {
		l.ExternalIP(object.Name).WaitReady()
	}
	s1.WaitUntilItShows(a)
	s2.WaitUntilItShows(b)
	l.Check(noWrites())

	// s1 goes unseen.
	operator.Kill()
	s1.Delete()
	operator.Start()
	s3.WaitUntilItShows(a)
	l.WaitForDerived("Service/default/s1", "[]")
	l.Check(s2.Shows(b))
}

func TestLocalServiceFollowsItsEndpoints(t *testing.T) {
	l := parallel(t)
	l.ApplyPool("p", fmt.Sprint("allocate: {}, namespaceSelector: {}, failoverAfter: ", failoverAfter))
	l.StartOperator()
	n1, n2, n3 := l.AddNode("n1"), l.AddNode("n2"), l.AddNode("n3")
	s1 := l.Expose("s1", fromPool, lab.Local)
	s1.WaitFor(v1alpha1.ReasonNoMatchingNode, "ready endpoint")
	onN1, onN2, onN3 := n1.RunPod("a"), n2.RunPod("b"), n3.RunPod("c")
	isOn := func(ip netip.Addr, node *lab.Node, endpoints ...netip.Addr) {
		l.Eventually(func() error { return l.IsInSlotOn(ip, node) })
		waitUntilCaptured(l, "s1", ip, endpoints...)
	}

	l.SetEndpoints(discoveryv1.LabelServiceName, "s1", onN2)
	ip := s1.WaitReady()
	isOn(ip, n2, onN2.IP)

	// With no endpoint to go to, the address stays and the Service says that it is down.
	l.SetEndpoints(discoveryv1.LabelServiceName, "s1")
	s1.WaitFor(v1alpha1.ReasonNoMatchingNode, `"n2"`, "no ready endpoint")
	l.Check(s1.Shows(ip), l.IsInSlotOn(ip, n2))

	// A cordoned node will do, if it has the only endpoint.
	n3.Cordon()
	l.SetEndpoints(discoveryv1.LabelServiceName, "s1", onN3)
	isOn(ip, n3, onN3.IP)
	s1.WaitReady()

	l.SetEndpoints(discoveryv1.LabelServiceName, "s1", onN3, onN1)
	n1.WaitUntilPrepared()
	n3.WaitUntilProbed()
	n3.PowerOff()
	isOn(ip, n1, onN1.IP, onN3.IP)
	l.Check(s1.Shows(ip), lab.Equal("the address events", len(l.Events("s1", v1alpha1.ReasonAllocated)), 1))
}
