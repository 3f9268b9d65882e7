package scenarios

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/sim"
)

const (
	karpenterLabel = "karpenter.sh/nodepool"
	firewalledPool = "allocate: {}, firewall: {ingress: [{protocol: UDP, port: 5060, cidrs: [0.0.0.0/0]}]}"
)

var ofKarpenter = lab.Label(karpenterLabel, "default")

func isInGroups(l *lab.Lab, node *lab.Node, want ...string) error {
	return lab.Equal("the groups of "+node.Name, fmt.Sprint(l.Cloud.InterfacesOf(node.Instance.ID)[0].Groups), fmt.Sprint(want))
}

func TestKarpentersNodeJoinsNoGroup(t *testing.T) {
	l := parallel(t)
	l.ApplyPool("p", firewalledPool)
	l.StartOperator()
	asks := l.AddNode("asks", ofKarpenter, lab.Label(v1alpha1.RequestLabel, "p"))
	l.WaitForEvent("asks", v1alpha1.ReasonSecurityGroupDrift, "EC2NodeClass", "Secondary")
	l.Check(l.HasAddresses(0))

	named := l.AddNode("named", ofKarpenter)
	sip := l.Create("sip", lab.Spec{NodeName: "named", Firewall: lab.Open(443)})
	sip.WaitFor(v1alpha1.ReasonSecurityGroupDrift)
	l.Check(isInGroups(l, named, sim.NodeGroup), l.HasMade(0, 0, 0))

	// Both remedies work.
	l.Create("secondary", secondaryOn("named")).WaitReady()
	sip.Edit(func(spec *lab.Spec) { spec.Firewall = nil })
	sip.WaitReady()
	l.ApplyPool("p", "allocate: {}")
	l.WaitForTraffic(asks.WaitForAddress(), asks)
	l.Check(isInGroups(l, named, sim.NodeGroup), isInGroups(l, asks, sim.NodeGroup))
}

func TestLoneUntaggedGroupGetsNoCompany(t *testing.T) {
	l := parallel(t)
	l.EnforceIAM()
	l.Cloud.SetGroupTags(sim.NodeGroup, nil)
	l.ApplyPool("p", firewalledPool)
	l.StartOperator()
	asks := l.AddNode("asks", lab.Label(v1alpha1.RequestLabel, "p"))
	l.WaitForEvent("asks", v1alpha1.ReasonClusterTagMissing, sim.NodeGroup, "kubernetes.io/cluster/")
	l.Check(l.HasAddresses(0))

	named := l.AddNode("named")
	sip := l.Create("sip", lab.Spec{NodeName: "named", Firewall: lab.Open(443)})
	sip.WaitFor(v1alpha1.ReasonClusterTagMissing, sim.NodeGroup)
	l.Check(isInGroups(l, named, sim.NodeGroup))

	l.Cloud.SetGroupTags(sim.NodeGroup, map[string]string{"kubernetes.io/cluster/production": "shared"})
	sip.WaitReady()
	ip := asks.WaitForAddress()
	l.Eventually(func() error { return l.Partner.Calls(ip, "asks", l.Partner.IP) })
}

func TestFloatingFirewallPassesOverNodesThatMayJoinNoGroup(t *testing.T) {
	l := parallel(t)
	l.AddNode("karpenter", ofKarpenter)
	l.Cloud.SetGroups(l.AddNode("untagged").Primary().ID, l.Cloud.AddGroup(sim.Rule{Protocol: "-1", Peer: sim.VPCRange.String()}))
	plain := l.AddNode("plain")
	l.StartOperator()

	ip := l.Create("web", lab.Spec{NodeSelector: &metav1.LabelSelector{}, Firewall: lab.Open(443)}).WaitReady()

	l.Check(l.IsOn(ip, plain), l.Called(associations, 1))
}

// An earlier release put such nodes into its groups.
func TestGroupThatANodeIsInAlreadyStays(t *testing.T) {
	l := parallel(t)
	l.ApplyPool("p", firewalledPool)
	operator := l.StartOperator(lab.NoElection)
	n1, n2 := l.AddNode("n1", lab.Label(v1alpha1.RequestLabel, "p")), l.AddNode("n2")
	first := n1.WaitForAddress()
	sip := l.Create("sip", lab.Spec{NodeName: "n2", Firewall: phonesFrom(l.Partner.IP)})
	second := sip.WaitReady()

	operator.Stop()
	l.Kubectl("label", "node", "n1", karpenterLabel+"=default")
	l.Cloud.SetGroupTags(sim.NodeGroup, nil)
	noWrites := l.NoMore(writes)
	operator.Start()

	l.WaitForEvent(n1.Name, v1alpha1.ReasonSecurityGroupDrift, "stays")
	l.WaitForEvent(n2.Name, v1alpha1.ReasonClusterTagMissing, "stays")
	waitForDiagnosis(l, "", 0, "WARN node/n1 SecurityGroupDrift", "WARN node/n2 ClusterTagMissing")
	l.Check(noWrites(), sip.NeverWithdrawn(), l.Partner.Calls(first, "n1", l.Partner.IP), l.Partner.Calls(second, "n2", l.Partner.IP))
}

func TestAddressThatHasServedStillGoesToKarpentersNextNode(t *testing.T) {
	l := parallel(t)
	l.ApplyPool("p", firewalledPool)
	l.StartOperator()
	first := l.AddNode("first", asking)
	ip := first.WaitForAddress()
	second := l.AddNode("second", ofKarpenter, asking)
	l.WaitForEvent("second", v1alpha1.ReasonSecurityGroupDrift)

	first.Terminate()
	first.Deregister()
	l.Eventually(func() error { return l.Leaves(second.Net, ip) })
	l.ExternalIP("p-0").WaitFor(v1alpha1.ReasonSecurityGroupDrift)

	l.AddNode("third", ofKarpenter, asking)
	l.WaitForEvent("third", v1alpha1.ReasonSecurityGroupDrift)
	l.Consistently(moment, func() error { return l.IsOn(ip, second) })
	l.Check(isInGroups(l, second, sim.NodeGroup), l.HasAddresses(1))
}
