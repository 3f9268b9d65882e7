package scenarios

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/sim"
)

var claiming = lab.Claiming("p")

// withPodPool starts an operator, and a pool that every pod may use.
func withPodPool(l *lab.Lab, with ...lab.ProgramOption) (lab.Pool, *lab.Program) {
	return l.ApplyPool("p", "allocate: {}, "+lab.PodPool), l.StartOperator(with...)
}

func TestPodsAddressWorksBothWays(t *testing.T) {
	l := parallel(t)
	withPodPool(l)
	n1, n2 := l.AddNode("n1", lab.Labelled), l.AddNode("n2")
	own := n1.WaitForAddress()
	neighbour, remote := n1.RunPod("neighbour", n1.OnSecondaryInterface()), n2.RunPod("remote", n2.OnSecondaryInterface())

	// A stream that began before the address came must not keep its old way.
	sip := n1.RunPod("sip", lab.Gated)
	sip.WaitForGate(v1alpha1.ReasonAllocating)
	l.Eventually(func() error { return l.Leaves(sip.Net, own) })
	l.Check(lab.Not(sip.Phone.Calls(l.Partner.IP, "partner", own), "the CNI keeps source ports"))
	sip.Edit(claiming)
	ip := sip.WaitForAddress()
	sip.WaitForGate(v1alpha1.ReasonSucceeded)
	l.Eventually(func() error { return l.Leaves(sip.Net, ip) })

	l.Check(
		sip.Phone.Calls(l.Partner.IP, "partner", ip),
		sip.Has(ip),
		lab.Pings(l.Outside(), ip), lab.Pings(sip.Net, l.Partner.IP),
		// Inside the VPC nothing is translated, and other pods are as they were.
		sip.Phone.Calls(neighbour.IP, "neighbour", sip.IP), sip.Phone.Calls(remote.IP, "remote", sip.IP), remote.Phone.Calls(sip.IP, "sip", remote.IP),
		sip.Phone.Calls(n2.Primary().PrivateIP, "n2", sip.IP),
		l.Leaves(neighbour.Net, own), l.Reaches(own, n1),
	)
	// A second peer sends first, and sees the same port.
	l.Check(l.Stranger.Calls(ip, "sip", l.Stranger.IP), sip.Phone.Calls(l.Stranger.IP, "stranger", ip))

	l.NarrowTheWayOut(1200)
	n1.Narrow(sip, 1100)
	l.Check(l.Transfers(ip))

	// Without the annotation it is an ordinary pod again, on its old stream too.
	sip.Edit(func(pod *corev1.Pod) { delete(pod.Annotations, v1alpha1.RequestAnnotation) })
	l.ExternalIP("p-0").WaitReserved()
	l.Eventually(func() error {
		_ = sip.Phone.Calls(l.Partner.IP, "partner", own)
		callers := l.Partner.Callers()
		return errors.Join(lab.Equal("the source", callers[len(callers)-1].Addr(), own), lab.Equal("the annotation", sip.Published(), netip.Addr{}))
	})
	sip.WaitForGate(v1alpha1.ReasonAllocating)
}

func TestReplicasKeepTheirAddresses(t *testing.T) {
	l := parallel(t)
	pool, _ := withPodPool(l)
	n1, n2 := l.AddNode("n1"), l.AddNode("n2")
	deleteSet := l.AddStatefulSet("sip")
	run := func(node *lab.Node, ordinal int) *lab.Pod {
		options := []lab.PodOption{claiming, lab.OwnedBy("StatefulSet", "sip")}
		if ordinal == 1 {
			options = append(options, node.OnSecondaryInterface())
		}
		return node.RunPod(fmt.Sprint("sip-", ordinal), options...)
	}
	zero := run(n1, 0)
	a := zero.WaitForAddress()
	one := run(n2, 1)
	b := one.WaitForAddress()
	zero.WaitUntilItHas(a)
	one.WaitUntilItHas(b)

	zero.Delete()
	one.Delete()
	l.ExternalIP("p-0").WaitFor(v1alpha1.ReasonReserved, "kept for pod default/sip-0")
	other := n1.RunPod("other", claiming)
	c := other.WaitForAddress()
	one, zero = run(n1, 1), run(n2, 0)
	zero.WaitUntilItHas(a)
	one.WaitUntilItHas(b)
	other.WaitUntilItHas(c)

	// Scaled down, the replica's address goes neither to a namesake nor to another.
	one.Delete()
	impostor := n1.RunPod("sip-1", claiming)
	l.WaitForEvent("sip-1", v1alpha1.ReasonAddressClaimed, `StatefulSet "sip"`)
	impostor.Delete()
	other.EditStatus(func(status *corev1.PodStatus) { status.Phase = corev1.PodSucceeded })
	pool.WaitForCounts(3, 2, 1, 0)
	n2.RunPod("next", claiming).WaitUntilItHas(c)
	run(n1, 1).WaitUntilItHas(b)

	zero.Delete()
	deleteSet()
	pool.WaitForCounts(3, 2, 1, 0)
	l.ExternalIP("p-0").WaitReserved()
	l.Check(l.HasAddresses(3), l.NeverShared())
}

func TestNewPodWithTheOldIPInheritsNothing(t *testing.T) {
	l := parallel(t)
	_, operator := withPodPool(l, lab.NoElection)
	n1 := l.AddNode("n1")
	own := l.Cloud.PublicIP(n1.Instance.ID)
	old := n1.RunPod("old", claiming)
	ip := old.WaitForAddress()
	old.WaitUntilItHas(ip)

	// Kubernetes still shows the old pod, and nobody is there to act.
	operator.Kill()
	n1.Agent.Kill()
	old.Unplug()
	fresh := n1.RunPod("fresh", lab.WithIP(old.IP))
	inheritsNothing := func() error {
		heard := len(l.Partner.Callers())
		_ = fresh.Phone.Calls(l.Partner.IP, "partner", ip)
		return errors.Join(
			lab.Expect(!slices.ContainsFunc(l.Partner.Callers()[heard:], func(from netip.AddrPort) bool { return from.Addr() == ip }), "the new pod called from the address"),
			lab.Not(l.Partner.Calls(ip, "fresh", l.Partner.IP), "the old stream reaches the new pod"),
			lab.Not(l.Answers(ip, lab.NamePort, "fresh"), "the new pod answers"),
			lab.Equal("the calls that it got", len(fresh.Phone.Callers()), 0),
			l.Leaves(fresh.Net, own),
		)
	}
	l.Check(inheritsNothing())

	n1.Agent.Start()
	l.Eventually(func() error {
		return lab.Expect(!l.ExternalIP("p-0").Object().Status.Agent.Routed, "the agent has not noticed")
	})
	l.Check(inheritsNothing())

	operator.Start()
	l.ExternalIP("p-0").WaitFor(v1alpha1.ReasonWaitingForPod)
	l.Check(inheritsNothing())

	// The old pod's own new sandbox is another matter.
	fresh.Delete()
	old.Plug()
	old.WaitUntilItHas(ip)
}

func TestPodsAddressSurvivesTheNode(t *testing.T) {
	l := parallel(t)
	withPodPool(l)
	n1 := l.AddNode("n1")
	sip := n1.RunPod("sip", claiming)
	ip := sip.WaitForAddress()
	sip.WaitUntilItHas(ip)
	stream, noWrites := l.OpenStream(ip), l.NoMore(writes)

	// The CNI grows its pool, restarts and shrinks it, and the agent restarts.
	theirs := l.Cloud.AddInterface(n1.Instance.ID, 3, nil)
	l.Eventually(func() error {
		return lab.Equal("the IPs that the CNI has left", len(l.Cloud.InterfacesOf(n1.Instance.ID)[1].SecondaryIPs), 0)
	})
	n1.RestartCNI()
	l.Cloud.DeleteInterface(theirs.ID)
	n1.Agent.Kill()
	n1.Agent.Start()
	n1.Agent.WaitForLog("instance metadata", 4)
	l.Check(sip.Has(ip), stream.Close(), l.ExternalIP("p-0").NeverWithdrawn())

	n1.DropTable("mooring")
	sip.WaitUntilItHas(ip)

	// While its way is broken, the pod does not leave from the node's address.
	rule := netlink.NewRule()
	rule.Family, rule.Priority = netlink.FAMILY_V4, 700
	for _, damage := range []func() error{
		func() error { return n1.Net.Netlink.LinkSetDown(n1.Net.Link("eth2")) },
		func() error { return n1.Net.Netlink.RuleDel(rule) },
	} {
		n1.Agent.Kill()
		l.Check(damage())
		_, err := l.SeenAs(sip.Net)
		l.Check(lab.Not(err, "the pod gets out"))
		n1.Agent.Start()
		sip.WaitUntilItHas(ip)
	}
	l.Check(noWrites())
}

func TestPodsRequestIsRefusedWithTheCause(t *testing.T) {
	l := parallel(t)
	l.StartOperator()
	pool := l.ApplyPool("p", "allocate: {}, maxAddresses: 1, namespaceSelector: {matchLabels: {voice: 'yes'}}, nodeSelector: {matchLabels: {role: edge}}")
	l.ApplyPool("nodes", "allocate: {}")
	n1, n2 := l.AddNode("n1", edge), l.AddNode("n2")
	voice := lab.In("voice")
	l.AddNamespace("voice")
	l.Kubectl("label", "namespace", "voice", "voice=yes")

	for name, c := range map[string]struct {
		with   []lab.PodOption
		reason v1alpha1.Reason
		text   string
	}{
		"closed":      {[]lab.PodOption{claiming}, v1alpha1.ReasonNamespaceNotSelected, `"default"`},
		"nodes-only":  {[]lab.PodOption{voice, lab.Claiming("nodes")}, v1alpha1.ReasonNamespaceNotSelected, "namespaceSelector"},
		"no-default":  {[]lab.PodOption{voice, lab.Claiming("True")}, v1alpha1.ReasonNamespaceNotSelected, `pool "default"`},
		"wrong-value": {[]lab.PodOption{voice, lab.Claiming("ture")}, v1alpha1.ReasonPoolNotFound, "true, false or a pool's name"},
		"wrong-key":   {[]lab.PodOption{voice, lab.Annotation("moring.dev/external-ip", "p")}, v1alpha1.ReasonInvalidRequest, "annotation mooring.dev/external-ip"},
		"host": {
			[]lab.PodOption{voice, claiming, func(pod *corev1.Pod) { pod.Spec.HostNetwork = true }}, v1alpha1.ReasonInvalidRequest, "hostNetwork",
		},
	} {
		n1.RunPod(name, c.with...)
		l.WaitForEvent(name, c.reason, c.text)
	}
	n2.RunPod("elsewhere", voice, claiming)
	l.WaitForEvent("elsewhere", v1alpha1.ReasonNodeNotSelected, `"n2"`)
	forger := n1.RunPod("forger", lab.Annotation(v1alpha1.PublicIPAnnotation, "203.0.113.10"))
	l.Eventually(func() error { return lab.Equal("the forged annotation", forger.Published(), netip.Addr{}) })
	l.Check(l.Called(writes, 0))

	holder := n1.RunPod("holder", voice, lab.Claiming(" p\n"))
	ip := holder.WaitForAddress()
	n1.RunPod("second", voice, claiming)
	l.WaitForEvent("second", v1alpha1.ReasonPoolExhausted, "raise maxAddresses")
	pool.WaitForCounts(1, 1, 0, 1)

	// Neither a typing mistake nor closing the pool takes the address away.
	holder.Edit(lab.Claiming("pp"))
	l.WaitForEvent("holder", v1alpha1.ReasonPoolNotFound)
	l.Kubectl("label", "namespace", "voice", "voice-")
	pool.WaitFor(v1alpha1.ReasonOutsidePool, "pod voice/holder")
	l.Check(l.Leaves(holder.Net, ip), l.ExternalIP("p-0").NeverWithdrawn())
}

func TestPodOnADeadNodeGivesWayToItsReplacement(t *testing.T) {
	l := parallel(t)
	l.ApplyPool("p", fmt.Sprintf("allocate: {}, maxAddresses: 1, failoverAfter: %v, %s", failoverAfter, lab.PodPool))
	l.StartOperator()
	n1, n2 := l.AddNode("n1"), l.AddNode("n2")
	old := n1.RunPod("old", claiming, lab.Gated)
	ip := old.WaitForAddress()
	replacement := n2.RunPod("replacement", claiming)
	n1.WaitUntilProbed()

	n1.PowerOff()
	old.WaitForGate(v1alpha1.ReasonNodeDead)
	l.Check(l.IsInSlotOn(ip, n1))
	l.Kubectl("delete", "pod", "old", "--wait=false") // No kubelet will finish this.

	replacement.WaitUntilItHas(ip)
}

func TestOneAddressGoesBetweenANodeAndAPod(t *testing.T) {
	l := parallel(t)
	withPodPool(l)
	n1, n2 := l.AddNode("n1", asking), l.AddNode("n2")
	ip := n1.WaitForAddress()

	detach := l.Cloud.HoldNext(disassociations)
	n1.Unlabel()
	l.Await(detach.Hit())
	pod := n2.RunPod("pod", claiming)
	l.Consistently(time.Second, func() error { return l.HasAddresses(1) })
	detach.Clear()
	pod.WaitUntilItHas(ip)

	pod.Delete()
	l.Eventually(func() error { return lab.Expect(l.ExternalIP("p-0").Object().Spec.ClaimRef == nil, "the claim stands") })
	n2.Ask("p")
	l.WaitForTraffic(ip, n2)
	l.Check(l.IsOn(ip, n2), l.HasAddresses(1))
}

func TestTwoOperatorsRaceOverPods(t *testing.T) {
	const count = 4
	l := parallel(t)
	l.ApplyPool("p", fmt.Sprintf("allocate: {}, maxAddresses: %d, %s", count, lab.PodPool))
	l.Cloud.Set(func(s *sim.Settings) { s.WriteLatency = 100 * time.Millisecond })
	l.StartOperator(lab.NoElection)
	l.StartOperator(lab.NoElection).WaitForTerm(1)
	nodes := []*lab.Node{l.AddNode("n1"), l.AddNode("n2")}

	var pods []*lab.Pod
	for i := range 3 * count {
		if pods = append(pods, nodes[i%3%2].RunPod(fmt.Sprint("pod", i), claiming)); len(pods) > count {
			pods[0].WaitForAddress()
			pods[0].Delete()
			pods = pods[1:]
		}
	}
	for _, pod := range pods {
		pod.WaitUntilItHas(pod.WaitForAddress())
	}
	l.Check(l.HasAddresses(count), l.NeverShared())

	for _, pod := range pods {
		pod.Delete()
	}
	l.WaitUntilClean()
}
