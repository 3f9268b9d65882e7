//go:build e2e

package e2e

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/sim"
)

// checkSecondaries needs two nodes that run no workload.
func checkSecondaries(t *testing.T, l *lab.Lab, n1, n2 *lab.Node) {
	t.Helper()
	waitForNoPods(l)
	states, addresses := []string{stateOf(n1), stateOf(n2)}, len(l.Cloud.Addresses())

	checkReplicas(t, l, n1, n2)
	// The floating address's holder is cut off, and must not take the leader with it.
	if leads(l, n1) {
		checkFloating(t, l, n2, n1)
	} else {
		checkFloating(t, l, n1, n2)
	}

	t.Log("After everything is deleted, only the pool's addresses are left")
	l.Kubectl("delete", "externalip", "vpn")
	l.WaitUntilClean()
	l.Eventually(func() error {
		return errors.Join(lab.Equal("the state of n1", stateOf(n1), states[0]), lab.Equal("the state of n2", stateOf(n2), states[1]))
	})
	l.Check(l.HasAddresses(addresses+2), l.IsFree(l.ExternalIP("voice-0").IP()), l.IsFree(l.ExternalIP("voice-1").IP()))
}

// stateOf returns a node's network state without the links to pods. The CNI leaves those to go with the pod's
// namespace, which the lab keeps open.
func stateOf(node *lab.Node) string {
	lines := strings.Split(node.Net.State(), "\n")
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "link eni") }), "\n")
}

func leads(l *lab.Lab, node *lab.Node) bool {
	return strings.HasPrefix(l.Kubectl("-n", lab.Namespace, "get", "lease", "mooring-operator", "-o=jsonpath={.spec.holderIdentity}"), node.Name+"_")
}

func waitForNoPods(l *lab.Lab) {
	l.Eventually(func() error { return lab.Equal("the pods", l.Kubectl("get", "pods", "-o=name"), "") })
}

func checkReplicas(t *testing.T, l *lab.Lab, n1, n2 *lab.Node) {
	t.Helper()
	const port = 8081
	replicas := func(on *lab.Node) (pods [2]*lab.Pod, ips [2]netip.Addr) {
		for i, name := range []string{"sip-0", "sip-1"} {
			pods[i] = l.RunningPod(name)
			ips[i] = pods[i].Published()
			l.Kubectl("wait", "--for=condition=Ready", "pod", name)
			// The example's server answers with the address that it was started with.
			l.Eventually(func() error { return l.Answers(ips[i], port, ips[i].String()) })
			l.Check(l.IsInSlotOn(ips[i], on), l.Partner.Calls(ips[i], name, l.Partner.IP), pods[i].Phone.Calls(l.Stranger.IP, "stranger", ips[i]))
		}
		return pods, ips
	}

	t.Log("Two pods on one node serve the same port on two addresses")
	l.Kubectl("cordon", n2.Name)
	l.ApplyExample("statefulset.yaml")
	_, before := replicas(n1)

	t.Log("Each replica keeps its address on another node")
	l.Kubectl("uncordon", n2.Name)
	l.Kubectl("cordon", n1.Name)
	// kubectl can take the next pod of the same name for the old one, and then waits for ever.
	l.Kubectl("delete", "pods", "sip-1", "sip-0", "--wait=false")
	pods, after := replicas(n2)
	l.Check(lab.Equal("the replicas' addresses", after, before))
	l.Kubectl("uncordon", n1.Name)

	t.Log("The cluster is as it was to them, and a large transfer survives a narrow path")
	l.ApplyPool("voice", "allocate: {}, maxAddresses: 2, "+lab.PodPool)
	pods[0].WaitUntilItHas(after[0])
	l.Kubectl("expose", "pod", "sip-1", "--protocol=UDP", "--port=5060")
	clusterIP := netip.MustParseAddr(l.Kubectl("get", "service", "sip-1", "-o=jsonpath={.spec.clusterIP}"))
	l.Eventually(func() error { return pods[0].Phone.Calls(clusterIP, "sip-1", pods[0].IP) })
	l.NarrowTheWayOut(1200)
	n2.Narrow(pods[0], 1100)
	l.Check(l.Transfers(after[0]))
	l.NarrowTheWayOut(0)

	l.Kubectl("delete", "statefulset/sip", "service/sip-1")
	waitForNoPods(l)
}

func checkFloating(t *testing.T, l *lab.Lab, holder, successor *lab.Node) {
	t.Helper()
	l.Cloud.Set(func(s *sim.Settings) { s.ReadLatency, s.WriteLatency = 80*time.Millisecond, 300*time.Millisecond })
	holder.SetLabel("role", "gateway")
	l.ApplyExample("floating.yaml")
	vpn := l.ExternalIP("vpn")
	vpn.Edit(func(spec *lab.Spec) { spec.Firewall, spec.ReclaimPolicy = lab.Open(lab.NamePort), "Release" })
	ip := vpn.WaitReady()

	// The limit is for the median of three, since one can meet a stall of the machine.
	// Two that agree settle it.
	const limit = 5 * time.Second
	for met, missed := 0, 0; met < 2; {
		if failOverAndBack(t, l, ip, holder, successor) <= limit {
			met++
		} else {
			missed++
		}
		l.Check(lab.Expect(missed < 2, "two failovers took over %v", limit))
	}
	l.Cloud.Set(func(s *sim.Settings) { s.ReadLatency, s.WriteLatency = 0, 0 })
}

// failOverAndBack returns how long the failover took.
func failOverAndBack(t *testing.T, l *lab.Lab, ip netip.Addr, holder, successor *lab.Node) time.Duration {
	t.Helper()
	successor.SetLabel("role", "gateway")
	successor.WaitUntilPrepared()
	holder.WaitUntilProbed()
	l.Eventually(func() error { return l.Reaches(ip, holder) })
	holders, successors := l.Cloud.PublicIP(holder.Instance.ID), l.Cloud.PublicIP(successor.Instance.ID)
	stream := l.OpenStream(successors)

	start, heal := time.Now(), holder.Cut()
	l.WaitForFirstAnswer(ip, successor)
	took := time.Since(start).Round(10 * time.Millisecond)
	t.Logf("A floating address failed over in %v", took)
	heal()
	l.WaitForTraffic(holders, holder)

	t.Log("It goes back, and neither node's own connection loses a packet")
	other := l.OpenStream(holders)
	successor.SetLabel("role", "other")
	l.Eventually(func() error { return l.Reaches(ip, holder) })
	l.Check(stream.Close(), other.Close())
	return took
}
