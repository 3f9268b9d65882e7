package scenarios

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/lab/netns"
	"github.com/mooring-eip/mooring/test/sim"
)

// These tests are about the other programs on a node.

// hasIdleLink checks that the node has one dedicated link, which is up and has no IP.
func hasIdleLink(node *lab.Node) error {
	links := node.DedicatedLinks()
	if len(links) != 1 {
		return lab.Equal("the number of dedicated links", len(links), 1)
	}
	const running = net.FlagUp | net.FlagRunning
	addresses, err := node.Net.Netlink.AddrList(links[0], netlink.FAMILY_V4)
	return errors.Join(err, lab.Equal("the link's flags", links[0].Attrs().Flags&running, running), lab.Equal("its IPs", len(addresses), 0))
}

// The EKS node monitoring agent reports a node as broken if one of its links is down.
func TestDedicatedLinkIsUpForAsLongAsItIsAttached(t *testing.T) {
	l := parallel(t)
	l.StartOperator()
	holder := l.AddNode("holder", edge)
	web := l.Create("web", floating(time.Hour))
	ip := web.WaitReady()
	standby := l.AddNode("standby", edge)
	untouched := standby.Net.State()
	standby.WaitUntilPrepared()
	l.Eventually(func() error { return hasIdleLink(standby) })

	// The link admits nothing, not even to an IP that the node has, although its group is open.
	eni := l.Cloud.InterfacesOf(standby.Instance.ID)[1]
	standby.Net.AddAddress("lo", netns.Host(eni.SecondaryIPs[0]))
	l.Cloud.SetGroups(eni.ID, sim.NodeGroup)
	_ = holder.Phone.Calls(eni.SecondaryIPs[0], "standby", netip.Addr{})
	l.Check(lab.Equal("the calls that the standby has got", len(standby.Phone.Callers()), 0))
	l.Check(standby.Net.Netlink.AddrDel(standby.Net.Link("lo"), &netlink.Addr{IPNet: netns.IPNet(netns.Host(eni.SecondaryIPs[0]))}))

	standby.Agent.Kill()
	standby.DownDedicatedLinks()
	standby.Agent.Start()
	l.Eventually(func() error { return hasIdleLink(standby) })

	// The link that loses its last address stays up too.
	holder.SetLabel("role", "retired")
	l.Eventually(serves(l, ip, standby))
	holder.SetLabel("role", "edge")
	l.Eventually(func() error { return hasIdleLink(holder) })

	web.Delete()
	l.WaitUntilClean()
	l.Eventually(func() error { return lab.Equal("the standby's state", standby.Net.State(), untouched) })
}

// amazon-ec2-net-utils gives a link every one of its interface's IPs.
func TestIPsThatAnotherProgramAddsAreLeftAndReported(t *testing.T) {
	l := parallel(t)
	withPodPool(l)
	n1 := l.AddNode("n1")
	sip := n1.RunPod("sip", claiming)
	ip := sip.WaitForAddress()
	sip.WaitUntilItHas(ip)

	slot := l.Cloud.Address(ip).Association.PrivateIP
	n1.Net.AddAddress(n1.DedicatedLinks()[0].Attrs().Name, netns.Host(slot))
	state := n1.Net.State()

	n1.Agent.WaitForLog("amazon-ec2-net-utils", 1)
	waitForDiagnosis(l, "n1", 0, "WARN node/n1 another program", slot.String())
	l.Consistently(repairLimit, func() error { return errors.Join(sip.Has(ip), lab.Equal("the node's state", n1.Net.State(), state)) })
	l.Check(
		lab.Expect(!strings.Contains(n1.Agent.Log(), "Repaired"), "the agent has logged a repair"),
		lab.Equal("the number of warnings in the log", strings.Count(n1.Agent.Log(), "amazon-ec2-net-utils"), 1),
	)
}

func TestServiceIsNotReadyWithoutASuitableKubeProxy(t *testing.T) {
	l := parallel(t)
	withPodPool(l)
	n1 := l.AddNode("n1", lab.Proxy(lab.NoProxy))
	shop := l.Expose("shop", fromPool, lab.OnNamePort)
	shop.WaitFor(v1alpha1.ReasonNoServiceProxy, "no kube-proxy answers", "--kube-proxy-address")
	n1.SetProxyMode(lab.IPVS)
	shop.WaitFor(v1alpha1.ReasonNoServiceProxy, `"ipvs" mode`)

	// Other addresses need no kube-proxy.
	sip := n1.RunPod("sip", claiming)
	sip.WaitUntilItHas(sip.WaitForAddress())
	l.Check(l.ExternalIP("p-0").Says(v1alpha1.ReasonNoServiceProxy))

	noAssociations := l.NoMore(sim.Match{Action: sim.AssociateAddress, Writes: true})
	n1.SetProxyMode(lab.IPTables)
	n1.ServeServices()
	ip := shop.WaitReady()
	l.Eventually(func() error { return n1.ServesService(ip) })

	// A new agent takes nothing from a Service that something else may be serving.
	n1.Agent.Kill()
	n1.SetProxyMode(lab.NoProxy)
	n1.Agent.Start()
	waitForDiagnosis(l, "n1", 0, "WARN node/n1 no kube-proxy answers")
	l.Check(l.ExternalIP("p-0").NeverWithdrawn(), n1.ServesService(ip), noAssociations())
}

func TestRoutedAddressReachesAPodOnASecondaryInterface(t *testing.T) {
	l := parallel(t)
	l.StartOperator()
	n1, client := l.AddNode("n1"), l.AddOutsider("client")
	n1.ProxyServicesTo(n1.RunPod("backend", n1.OnSecondaryInterface()))
	hasRule := func() error {
		return lab.Expect(strings.Contains(n1.Net.State(), "mooring-routed"), "the node has no rule for routed addresses")
	}
	l.Check(lab.Not(hasRule(), "a cluster with no routed pool has the rule"))

	l.ApplyPool("p", routedOver("172.30.0.0/24"))
	wiki := l.Expose("wiki", fromPool, lab.OnNamePort)
	ip := wiki.WaitReady()
	l.Deliver(ip, n1)
	answers := func() error { return l.AnswersTo(client.Net, netip.AddrPortFrom(ip, lab.NamePort), "backend") }
	l.Eventually(answers)

	n1.Agent.Kill()
	l.Check(answers())
	n1.DropTable("mooring-routed")
	l.Check(lab.Not(answers(), "the pod answers without the agent's rule"))
	n1.Agent.Start()
	l.Eventually(answers)

	wiki.Delete()
	l.Kubectl("delete", "externalippool", "p")
	l.Eventually(func() error { return lab.Not(hasRule(), "the rule outlives the pool") })
}

func TestPodKeepsItsAddressOutOfInternalRanges(t *testing.T) {
	l := parallel(t)
	withPodPool(l)
	n1 := l.AddNode("n1", lab.AgentOptions(lab.Flags("--internal-cidrs="+netns.Host(l.Stranger.IP).String())))
	sip := n1.RunPod("sip", claiming)
	ip := sip.WaitForAddress()
	sip.WaitUntilItHas(ip)

	// The call is left to the CNI, whose stand-in sends it from the node's own IP.
	l.Check(sip.Phone.Calls(l.Stranger.IP, "stranger", netip.Addr{}))
	l.Check(lab.Equal("the source that the internal network saw", l.Stranger.Callers()[0].Addr(), l.Cloud.PublicIP(n1.Instance.ID)))
}
