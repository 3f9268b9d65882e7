package lab

import (
	"crypto/sha1" //nolint:gosec // The CNI names links by it.
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mooring-eip/mooring/internal/nft"
	"github.com/mooring-eip/mooring/test/lab/netns"
	"github.com/mooring-eip/mooring/test/sim"
)

// This file stands in for the Amazon VPC CNI in the light lab. Each node's pods have a range of the VPC, as
// under prefix delegation. Its lower half is on the primary interface. Its upper half is on a secondary
// interface, which is attached when a pod first needs it.

// The CNI's own numbers.
const (
	cniMark       = 0x80
	cniMangleHook = -150
	cniMarkHook   = -90
	cniSNATHook   = 100
	toPodRule     = 512
	cniMarkRule   = 1024
	fromPodRule   = 1536
	unmanagedTag  = "node.k8s.amazonaws.com/no_manage"
)

// ipamInterval stands for the 30 and 60 s of the CNI's own loops.
const ipamInterval = 500 * time.Millisecond

func (n *Node) podRange() netip.Prefix {
	return netip.MustParsePrefix(fmt.Sprintf("10.0.%d.0/24", 100+n.number))
}

// secondaryPodRange is the half of podRange that is on the secondary interface.
func (n *Node) secondaryPodRange() netip.Prefix {
	return netip.MustParsePrefix(fmt.Sprintf("10.0.%d.128/25", 100+n.number))
}

// InstallCNI starts the CNI, unless it runs. A node's first pod does that too.
func (n *Node) InstallCNI() {
	l := n.lab
	l.t.Helper()
	if n.hasCNI {
		return
	}
	n.hasCNI = true
	l.vpc.AddRoute(n.podRange(), portOf(n.Primary()), n.Primary().PrivateIP, 0)
	n.Net.Sysctl("ipv4/ip_forward", "1")
	n.Net.Sysctl("ipv4/conf/eth0/rp_filter", "2")

	n.addRule(toPodRule, func(r *netlink.Rule) { r.Dst = netns.IPNet(n.podRange()) })
	n.addRule(cniMarkRule, func(r *netlink.Rule) { r.Mark, r.Mask = cniMark, new(uint32(cniMark)) })
	n.RestartCNI()

	// What leaves the VPC is marked, routed by the main table and translated to
	// the node's primary IP, whatever its source.
	mark, leaving := nft.Mark{Value: cniMark, Mask: cniMark}, nft.Destination.NotIn(sim.VPCRange)
	local := netip.PrefixFrom(loopback, 8).Masked()
	must(l.t, replaceTable(n.Net, "aws-cni", nft.Table{
		// So is what calls one of the primary link's own IPs, as for a NodePort.
		"primary": {Hook: nft.Prerouting, Priority: cniMangleHook, Rules: []nft.Rule{
			nft.NewRule(nft.InBy("eth0"), nft.Destination.Is(n.Primary().PrivateIP), mark.SetOnConnection()),
		}},
		"mark": {Hook: nft.Prerouting, Priority: cniMarkHook, Rules: []nft.Rule{
			nft.NewRule(nft.First, nft.Source.In(n.podRange()), leaving, mark.SetOnConnection()),
			nft.NewRule(mark.OnConnection(), mark.SetOnPacket()),
		}},
		"snat": {Hook: nft.PostroutingNAT, Priority: cniSNATHook, Rules: []nft.Rule{
			nft.NewRule(leaving, nft.Destination.NotIn(local), nft.RandomSourceNAT(n.Primary().PrivateIP)),
		}},
	}))

	managed := map[string]bool{}
	go wait.Until(func() { n.manageInterfaces(managed) }, ipamInterval, l.ctx.Done())
}

func (n *Node) addRule(priority int, set func(*netlink.Rule)) {
	n.lab.t.Helper()
	rule := netlink.NewRule()
	rule.Priority, rule.Table = priority, unix.RT_TABLE_MAIN
	set(rule)
	must(n.lab.t, n.Net.Netlink.RuleAdd(rule))
}

// RestartCNI deletes every rule whose source is a pod, at any priority, and adds
// back the CNI's own.
func (n *Node) RestartCNI() {
	n.lab.t.Helper()
	rules, err := n.Net.Netlink.RuleList(unix.AF_INET)
	must(n.lab.t, err)
	for _, rule := range rules {
		if rule.Src != nil && netns.IPNet(n.podRange()).Contains(rule.Src.IP) {
			must(n.lab.t, n.Net.Netlink.RuleDel(&rule))
		}
	}
	if n.podTable != 0 {
		n.addRule(fromPodRule, func(r *netlink.Rule) { r.Src, r.Table = netns.IPNet(n.secondaryPodRange()), n.podTable })
	}
}

// attachPodInterface gives the node its secondary interface for pods, unless it has that. The interface has a routing
// table of its own, by which its pods' packets leave.
func (n *Node) attachPodInterface() {
	l := n.lab
	l.t.Helper()
	if n.podTable != 0 {
		return
	}
	eni := l.Cloud.AddInterface(n.Instance.ID, 0, nil)
	var link netlink.Link
	l.Eventually(func() error {
		link = n.linkOf(eni)
		return Expect(link != nil && l.ports.delivers(eni), "interface %s is not plugged in", eni.ID)
	})
	n.podTable = link.Attrs().Index + 1

	l.Check(
		n.Net.Netlink.LinkSetUp(link),
		n.Net.Netlink.AddrAdd(link, &netlink.Addr{IPNet: netns.IPNet(netns.Host(eni.PrivateIP))}),
		n.Net.Netlink.RouteAdd(&netlink.Route{
			Table: n.podTable, Dst: netns.IPNet(netns.Everywhere), Gw: eni.Subnet.Gateway().AsSlice(), LinkIndex: link.Attrs().Index, Flags: unix.RTNH_F_ONLINK,
		}),
	)
	l.vpc.AddRoute(n.secondaryPodRange(), portOf(eni), eni.PrivateIP, 0)
	n.RestartCNI()
}

// OnSecondaryInterface gives the node's next pod an IP of a secondary interface.
func (n *Node) OnSecondaryInterface() PodOption {
	ip := n.nextPodIP().As4()
	ip[3] += 128
	return WithIP(netip.AddrFrom4(ip))
}

// vethName returns what the CNI calls the node's end of a pod's link. The pod is given as <namespace>.<name>.
func vethName(pod string) string {
	return fmt.Sprintf("eni%x", sha1.Sum([]byte(pod)))[:len("eni")+11] //nolint:gosec // It is only a name.
}

// manageInterfaces adopts each interface that lacks the tag when it is first seen.
// Such a one gets the primary interface's groups, and loses its secondary IPs to
// the CNI's pool, which has no use for them.
func (n *Node) manageInterfaces(managed map[string]bool) {
	cloud := n.lab.Cloud
	interfaces := cloud.InterfacesOf(n.Instance.ID)
	for device, eni := range interfaces {
		if _, seen := managed[eni.ID]; !seen {
			managed[eni.ID] = device == 0 || eni.Tags[unmanagedTag] != "true"
		}
		if managed[eni.ID] && len(eni.SecondaryIPs) > 0 {
			cloud.Unassign(eni.ID, eni.SecondaryIPs...)
		}
		if managed[eni.ID] && !slices.Equal(eni.Groups, interfaces[0].Groups) {
			cloud.SetGroups(eni.ID, interfaces[0].Groups...)
		}
	}
}

// wirePod returns a namespace that is wired to the node as a pod's would be, and
// the node's end of its link, which is named after the pod.
func (n *Node) wirePod(name string, ip netip.Addr) (pod *netns.Namespace, link string) {
	n.lab.t.Helper()
	n.InstallCNI()
	if n.secondaryPodRange().Contains(ip) {
		n.attachPodInterface()
	}
	n.links++
	pod, link = netns.New(n.lab.t), vethName(name)
	gateway := n.podRange().Addr().Next()
	netns.Connect(netns.End{In: pod, Name: "eth0", Address: netns.Host(ip)}, netns.End{In: n.Net, Name: link, Address: netns.Host(gateway)})
	pod.AddRoute(netns.Everywhere, "eth0", gateway, 0)
	return pod, link
}

func (n *Node) nextPodIP() netip.Addr {
	ip := n.podRange().Addr().As4()
	ip[3] = byte(10 + n.links)
	return netip.AddrFrom4(ip)
}

// AddPodNetwork returns an ordinary pod's namespace on a light lab's node.
func (n *Node) AddPodNetwork() *netns.Namespace {
	n.lab.t.Helper()
	pod, _ := n.wirePod(fmt.Sprint(n.links), n.nextPodIP())
	return pod
}
