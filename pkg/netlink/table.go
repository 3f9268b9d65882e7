package netlink

import (
	"maps"

	"github.com/vishvananda/netlink"

	"github.com/mooring-eip/mooring/internal/nft"
)

// The chains' priorities. Connection tracking is at -200, kube-proxy's DNAT at
// -100, and the CNI's marking at -90 and its SNAT at 100.
const (
	// admitPriority comes before any DNAT, so that a rule sees the address that was called.
	admitPriority = -120
	// dnatPriority comes before kube-proxy's, because the first NAT chain to translate a connection wins.
	dnatPriority = -110
	// markingPriority comes after kube-proxy's DNAT, so that a rule can tell a Service's traffic apart.
	markingPriority = -85
	// snatPriority comes before the CNI's SNAT.
	snatPriority = 90
)

// The chains' names.
const (
	// admitChain filters what arrives on a dedicated link.
	admitChain = "admit"
	// dnatChain translates an address's private IP to its pod's IP.
	dnatChain = "dnat"
	// markingChain marks the connections and the packets that enter the node.
	markingChain = "marking"
	// podsChain marks the connections that pods begin to the internet. markingChain jumps to it.
	podsChain = "pods"
	// outputChain marks the node's own connections and packets.
	outputChain = "output"
	// forwardChain drops a pod's packets that are on the wrong link.
	forwardChain = "forward"
	// snatChain translates the source to an address's private IP.
	snatChain = "snat"
)

// table returns the nftables table for the addresses.
//
// A connection through a dedicated interface carries that interface's number in
// its mark. Each of its packets that is on its way out gets the same mark, and
// with it the interface's routing table.
func (s Secondaries) table(present links) nft.Table {
	dedicated := s.dedicatedLinks(present)
	if len(s.Addresses) == 0 && len(dedicated) == 0 {
		return nil
	}
	t := nft.Table{
		admitChain:   {Hook: nft.Prerouting, Priority: admitPriority},
		recordsChain: {},
	}
	if len(s.Addresses) > 0 {
		s.addAddressRules(t, present)
	}
	for _, link := range dedicated {
		// What no opening has admitted is dropped.
		t[admitChain].Add(indexOf(link).In(), nft.Drop)
	}
	return t
}

// addAddressRules adds all that the addresses need.
func (s Secondaries) addAddressRules(t nft.Table, present links) {
	maps.Copy(t, nft.Table{
		dnatChain:    {Hook: nft.PreroutingNAT, Priority: dnatPriority},
		markingChain: {Hook: nft.Prerouting, Priority: markingPriority},
		outputChain:  {Hook: nft.Reroute},
		forwardChain: {Hook: nft.Forward},
		snatChain:    {Hook: nft.PostroutingNAT, Priority: snatPriority},
		podsChain:    {},
	})

	// Each step appends to the chains, so the order of the steps is the order of the rules.
	for _, i := range s.interfaces() {
		if link, exists := i.linkIn(present); exists {
			s.addArrivalRules(t, i, link)
		}
	}
	s.addJumpToPods(t)
	for _, address := range s.Addresses {
		address.addRecord(t)
		address.addMarks(t)
		if link, exists := address.Interface.linkIn(present); exists {
			address.addPath(t, link)
		}
	}
	for _, i := range s.interfaces() {
		i.addPacketMarks(t)
	}
}

func indexOf(link netlink.Link) nft.Link {
	return nft.Link(link.Attrs().Index) //nolint:gosec // The kernel's field has 32 bits.
}

func (i Interface) linkIn(present links) (link nft.Link, exists bool) {
	found := present.byMAC(i.MAC)
	if found == nil {
		return 0, false
	}
	return indexOf(found), true
}

// addArrivalRules admits the known connections on a dedicated link, and marks the new ones.
func (s Secondaries) addArrivalRules(t nft.Table, i Interface, link nft.Link) {
	t[admitChain].Add(link.In(), nft.Known, nft.Accept)

	for _, address := range s.Addresses {
		// A packet that still has a Service's private IP here was not translated by kube-proxy. If it
		// were let through, its connection would stay untranslated even after kube-proxy caught up.
		if address.Recipient == ToService && address.Interface.Number == i.Number {
			t[markingChain].Add(link.In(), nft.Destination.Is(address.PrivateIP), nft.Drop)
		}
	}
	t[markingChain].Add(link.In(), nft.First, i.mark().SetOnConnection())
	// An arriving packet must not get the mark itself, or it would be routed straight out again.
	t[markingChain].Add(link.In(), nft.Accept)
}

// addJumpToPods sends the first packet of each connection to the internet through podsChain.
func (s Secondaries) addJumpToPods(t nft.Table) {
	clauses := []nft.Clause{nft.First, nft.Undiverted}
	for _, prefix := range s.internalRanges() {
		clauses = append(clauses, nft.Destination.NotIn(prefix))
	}
	clauses = append(clauses, nft.Jump(podsChain))
	t[markingChain].Add(clauses...)
}

// addPacketMarks copies a connection's mark to its packets, which selects the interface's routing table.
func (i Interface) addPacketMarks(t nft.Table) {
	t[markingChain].Add(i.mark().OnConnection(), i.mark().SetOnPacket())
	// This covers the node's own ICMP errors too. Otherwise "fragmentation needed" would leave by the
	// wrong link, and large transfers would hang.
	t[outputChain].Add(i.mark().OnConnection(), i.mark().SetOnPacket())
}

func (p Pod) link() nft.Link { return nft.Link(p.Link) } //nolint:gosec // The kernel's field has 32 bits.

// addMarks marks the connections that the recipient begins.
func (a Secondary) addMarks(t nft.Table) {
	mark := a.Interface.mark().SetOnConnection()
	switch a.Recipient {
	case ToPod:
		t[podsChain].Add(a.Pod.link().In(), nft.Source.Is(a.Pod.IP), mark)
	case ToNode:
		t[outputChain].Add(nft.First, nft.Source.Is(a.PrivateIP), mark)
	case ToNobody, ToService:
		// These begin no connections.
	}
}

// addPath adds the rules that carry traffic between the dedicated link and the recipient.
func (a Secondary) addPath(t nft.Table, link nft.Link) {
	if a.Recipient == ToNobody {
		return
	}
	t[admitChain].Add(link.In(), nft.Destination.Is(a.PrivateIP), nft.Jump(a.openingsChain()))

	switch a.Recipient {
	case ToService:
		// kube-proxy translates the traffic.
	case ToNode:
		// Translating the IP to itself changes nothing, but it keeps the CNI from translating it.
		t[snatChain].Add(link.Out(), nft.Source.Is(a.PrivateIP), nft.SourceNAT(a.PrivateIP))
	default:
		a.addPathToPod(t, link)
	}
}

func (a Secondary) addPathToPod(t nft.Table, link nft.Link) {
	t[dnatChain].Add(link.In(), nft.Destination.Is(a.PrivateIP), nft.DestinationNAT(a.Pod.IP))
	t[snatChain].Add(link.Out(), nft.Source.Is(a.Pod.IP), nft.SourceNAT(a.PrivateIP))

	// If something removes the policy rule, a marked packet is routed to another link, and the CNI would
	// send it from the node's address. Drop it instead.
	t[forwardChain].Add(a.Pod.link().In(), a.Interface.mark().OnConnection(), link.NotOut(), nft.Drop)

	// The next pod may get the same IP. While no agent runs to delete the tracked connections, those
	// would serve that pod. It has another link, so drop what does not use this pod's link.
	t[forwardChain].Add(link.In(), nft.Destination.Is(a.Pod.IP), a.Pod.link().NotOut(), nft.Drop)
	t[forwardChain].Add(link.Out(), nft.Source.Is(a.Pod.IP), a.Pod.link().NotIn(), nft.Drop)
}

func (o Opening) clauses() []nft.Clause {
	clauses := []nft.Clause{nft.Source.In(o.From)}
	if o.Protocol != 0 {
		clauses = append(clauses, nft.Protocol(o.Protocol))
	}
	if o.FirstPort != 0 {
		clauses = append(clauses, nft.ToPorts(o.FirstPort, o.LastPort))
	}
	return append(clauses, nft.Accept)
}
