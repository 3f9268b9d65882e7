package lab

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/mooring-eip/mooring/internal/nft"
	"github.com/mooring-eip/mooring/test/sim"
)

// block has the VPC drop packets, and returns the function that ends that.
func (l *Lab) block(rules ...nft.Rule) (heal func()) {
	l.t.Helper()
	l.faults++
	table := fmt.Sprint("fault", l.faults)
	set := func(rules []nft.Rule) {
		must(l.t, replaceTable(l.vpc, table, nft.Table{"arriving": {Hook: nft.Prerouting, Rules: rules}}))
	}
	set(rules)
	return func() { set(nil) }
}

// Cut drops every packet to and from the node. Its programs run on.
func (n *Node) Cut() (heal func()) {
	n.lab.t.Helper()
	return n.lab.block(n.cutRules()...)
}

func (n *Node) cutRules() (rules []nft.Rule) {
	for _, eni := range n.lab.Cloud.InterfacesOf(n.Instance.ID) {
		rules = append(rules, nft.NewRule(nft.InBy(portOf(eni)), nft.Drop))
		for _, ip := range eni.IPs() {
			rules = append(rules, nft.NewRule(nft.Destination.Is(ip), nft.Drop))
		}
	}
	if !n.lab.options.unwired { // Such a lab has more nodes than there are ranges.
		rules = append(rules, nft.NewRule(nft.Destination.In(n.podRange()), nft.Drop))
	}
	return rules
}

// CutFrom drops what the node sends to some others. Each of them still reaches the API server and EC2.
func (n *Node) CutFrom(others ...*Node) (heal func()) {
	n.lab.t.Helper()
	var rules []nft.Rule
	for _, other := range others {
		rules = append(rules, nft.NewRule(nft.InBy(portOf(n.Primary())), nft.Destination.Is(other.Primary().PrivateIP), nft.Drop))
	}
	return n.lab.block(rules...)
}

// CutFromAPIServer drops the node's connections to the API server, and nothing else.
func (n *Node) CutFromAPIServer() (heal func()) {
	n.lab.t.Helper()
	return n.lab.block(nft.NewRule(nft.InBy(portOf(n.Primary())), nft.Protocol(unix.IPPROTO_TCP), nft.ToPorts(apiPort, apiPort), nft.Drop))
}

// probePort is the operator's default.
const probePort = 9754

// BlockProbes drops the operator's probes of the node, as a security group would.
func (n *Node) BlockProbes() (heal func()) {
	n.lab.t.Helper()
	return n.lab.blockProbes(netip.PrefixFrom(n.Primary().PrivateIP, 32))
}

// BlockProbes partitions the operator from every node, but not from the API server.
func (l *Lab) BlockProbes() (heal func()) {
	l.t.Helper()
	return l.blockProbes(sim.VPCRange)
}

func (l *Lab) blockProbes(to netip.Prefix) (heal func()) {
	return l.block(nft.NewRule(nft.Destination.In(to), nft.Protocol(unix.IPPROTO_TCP), nft.ToPorts(probePort, probePort), nft.Drop))
}

// PowerOff stops the node's network and its programs, with no warning. EC2 and
// Kubernetes notice nothing. What it returns brings back the network and the agent.
func (n *Node) PowerOff() (powerOn func()) {
	n.lab.t.Helper()
	return n.lab.PowerOff(n)
}

// PowerOff does that to several nodes at the same moment.
func (l *Lab) PowerOff(nodes ...*Node) (powerOn func()) {
	l.t.Helper()
	var rules []nft.Rule
	for _, node := range nodes {
		rules = append(rules, node.cutRules()...)
	}
	heal := l.block(rules...)
	for _, node := range nodes {
		for _, process := range node.processes {
			process.Kill()
		}
	}
	return func() {
		heal()
		for _, node := range nodes {
			if node.Agent != nil && !node.Agent.Running() {
				node.Agent.Start()
			}
		}
	}
}

// LoseZone takes the power from those of the nodes that are in a zone, and disrupts that zone in EC2.
func (l *Lab) LoseZone(zone string, nodes []*Node) (restore func()) {
	l.t.Helper()
	lost := slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n.Primary().Subnet.Zone != zone })
	restoreEC2 := l.Cloud.DisruptZone(zone)
	powerOn := l.PowerOff(lost...)
	return func() {
		restoreEC2()
		powerOn()
	}
}

// ShutDown stops the agent in good order, and then the node.
func (n *Node) ShutDown() (powerOn func()) {
	n.lab.t.Helper()
	n.Agent.Stop()
	return n.PowerOff()
}

// StopInstance shuts the node down as EC2 does when its instance is stopped.
func (n *Node) StopInstance() (start func()) {
	n.lab.t.Helper()
	powerOn := n.ShutDown()
	n.lab.Cloud.SetState(n.Instance.ID, sim.Stopped)
	return func() {
		n.lab.Cloud.SetState(n.Instance.ID, sim.Running)
		powerOn()
	}
}

// DownDedicatedLinks lowers the links of the interfaces that were attached after launch.
func (n *Node) DownDedicatedLinks() {
	n.lab.t.Helper()
	for _, link := range n.DedicatedLinks() {
		// The interface may have been detached since the links were listed.
		if err := n.Net.Netlink.LinkSetDown(link); !errors.Is(err, unix.ENODEV) {
			must(n.lab.t, err)
		}
	}
}

// Terminate ends the instance, and leaves the Node.
func (n *Node) Terminate() {
	n.lab.t.Helper()
	n.PowerOff()
	n.lab.Cloud.SetState(n.Instance.ID, sim.Terminated)
	if n.stopProxy != nil {
		n.stopProxy()
	}
}
