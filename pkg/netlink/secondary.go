package netlink

import (
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/mooring-eip/mooring/internal/nft"
	"github.com/mooring-eip/mooring/internal/unroutable"
)

// Secondaries is all of a node's Secondary addresses. The zero value is a node
// as it was before Mooring.
type Secondaries struct {
	// Gateway is the VPC's router in the dedicated interfaces' subnet.
	Gateway netip.Addr
	// PrimaryMAC identifies the link whose MTU the dedicated ones get.
	PrimaryMAC net.HardwareAddr
	// VPC holds the VPC's ranges. A pod goes on reaching those from its own IP.
	VPC []netip.Prefix
	// Internal holds more such ranges, for networks that are joined to the VPC and have public numbers.
	Internal  []netip.Prefix
	Addresses []Secondary
	// Dedicated names dedicated interfaces that are attached, and need not name those of the addresses. The link
	// of one that has no address stays up, with no IP, and admits nothing. A link that is down would make
	// the EKS node monitoring agent report the node as broken.
	Dedicated []net.HardwareAddr
}

// Secondary is an address on its own private IP of a dedicated interface.
type Secondary struct {
	// PublicIP is only recorded, for Kernel.Secondaries to give back.
	PublicIP  netip.Addr
	PrivateIP netip.Addr
	Interface Interface
	Recipient Recipient
	// Pod counts if the recipient is ToPod.
	Pod Pod
	// Ingress is all that may begin a connection to the address.
	Ingress []Opening
}

// Interface is a dedicated interface. Until its link appears, and if it goes, a
// pod's traffic is refused rather than sent from another address.
type Interface struct {
	MAC       net.HardwareAddr
	PrimaryIP netip.Addr
	// Number is from 1 to 63, and is unique on the node.
	Number uint8
}

// Recipient is who gets an address's traffic.
type Recipient string

// The recipients.
const (
	// ToNobody drops the traffic.
	ToNobody Recipient = "nobody"
	// ToNode makes the private IP one of the node's own.
	ToNode Recipient = "node"
	// ToPod translates between the private IP and a pod's.
	ToPod Recipient = "pod"
	// ToService leaves the translation to kube-proxy, and drops what it does not take.
	ToService Recipient = "service"
)

// Pod is a pod's IP and the index of the node's link to it. Both must match, as
// the next pod may get the same IP.
type Pod struct {
	IP   netip.Addr
	Link int
}

// Opening admits a protocol from a range.
type Opening struct {
	// Protocol is an IP protocol's number, or 0 for any.
	Protocol uint8
	// FirstPort is 0 for a protocol that has no ports.
	FirstPort, LastPort uint16
	From                netip.Prefix
}

// internalRanges returns the destinations that a pod reaches from its own IP, and not from its address.
func (s Secondaries) internalRanges() prefixes {
	return slices.Concat(unroutable.Ranges, s.VPC, s.Internal)
}

// interfaces returns each dedicated interface once, in the order of the addresses.
func (s Secondaries) interfaces() (interfaces []Interface) {
	for _, address := range s.Addresses {
		sameNumber := func(i Interface) bool { return i.Number == address.Interface.Number }
		if !slices.ContainsFunc(interfaces, sameNumber) {
			interfaces = append(interfaces, address.Interface)
		}
	}
	return interfaces
}

// dedicatedLinks returns the links of all dedicated interfaces, with or without an address.
func (s Secondaries) dedicatedLinks(present links) (dedicated links) {
	macs := slices.Clone(s.Dedicated)
	for _, i := range s.interfaces() {
		macs = append(macs, i.MAC)
	}
	for _, mac := range macs {
		link := present.byMAC(mac)
		// Filtering the primary link would cut the node off.
		if link != nil && !slices.Equal(mac, s.PrimaryMAC) && !slices.Contains(dedicated, link) {
			dedicated = append(dedicated, link)
		}
	}
	slices.SortFunc(dedicated, byIndex)
	return dedicated
}

// localIPs returns the IPs that the addresses need on the link that has the MAC address. If there are any,
// the interface's primary IP is among them, because a link with no IP receives nothing.
func localIPs(addresses []Secondary, mac net.HardwareAddr) (ips []netip.Addr) {
	for _, address := range addresses {
		if !slices.Equal(address.Interface.MAC, mac) {
			continue
		}
		if len(ips) == 0 {
			ips = append(ips, address.Interface.PrimaryIP)
		}
		if address.Recipient == ToNode {
			ips = append(ips, address.PrivateIP)
		}
	}
	return ips
}

func (i Interface) table() int { return primaryTable + int(i.Number) }

func (i Interface) mark() nft.Mark { return nft.Mark{Value: uint32(i.Number), Mask: numberMask} }

// rule sends marked packets to the interface's table. It matches a mark and not the pod's IP, because
// the VPC CNI deletes every rule for a pod's IP when it restarts.
func (i Interface) rule() rule {
	return rule{
		priority: secondaryPriority,
		mark:     uint32(i.Number),
		mask:     numberMask,
		table:    i.table(),
	}
}

func (i Interface) defaultRoute(gateway netip.Addr, link int) route {
	return route{
		table:       i.table(),
		destination: everywhere,
		gateway:     gateway,
		link:        link,
	}
}

// unreachableRoute takes over from the default route, which the kernel removes when its link goes down.
// An empty table would fall through to the main one, and traffic would leave from the node's own address.
func (i Interface) unreachableRoute() route {
	return route{
		table:       i.table(),
		destination: everywhere,
		metric:      1,
		unreachable: true,
	}
}

// secondaryRouting is the routes and rules of all dedicated interfaces.
type secondaryRouting struct {
	rules             []rule
	unreachableRoutes []route
	// defaultRoutes covers only the interfaces that have a link.
	defaultRoutes []route
}

func (s Secondaries) routing(present links) secondaryRouting {
	var routing secondaryRouting
	for _, i := range s.interfaces() {
		routing.rules = append(routing.rules, i.rule())
		routing.unreachableRoutes = append(routing.unreachableRoutes, i.unreachableRoute())
		if link := present.byMAC(i.MAC); link != nil {
			routing.defaultRoutes = append(routing.defaultRoutes, i.defaultRoute(s.Gateway, link.Attrs().Index))
		}
	}
	return routing
}

var secondaryScope = scope{
	hasTable:    func(table int) bool { return table > primaryTable && table <= primaryTable+numberMask },
	hasPriority: func(priority int) bool { return priority == secondaryPriority },
}

// ApplySecondaries sets the node up for exactly these addresses, and reports
// whether that took any change. It needs CAP_NET_ADMIN if there are or were any.
func (k *Kernel) ApplySecondaries(want Secondaries) (changed bool, err error) {
	present, err := k.listLinks()
	if err != nil {
		return false, err
	}
	found, err := k.readRouting(secondaryScope)
	if err != nil {
		return false, err
	}
	table := want.table(present)
	chains := slices.Collect(maps.Keys(table))
	if len(table) == 0 {
		chains = []string{recordsChain}
	}
	outline, nftErr := nft.Read(ownName, chains...)
	recorded := recordsIn(outline)
	linkChanges, err := k.planLinks(want, present, recorded)
	if err != nil {
		return false, err
	}

	// A node that never had a dedicated link need not have nftables, so the error does not count there.
	hasLeftovers := len(found.rules) > 0 || len(linkChanges.giveUp) > 0 || outline != nil
	if len(table) == 0 && !hasLeftovers {
		return applyAll(found.prune(nil, nil))
	}
	if nftErr != nil {
		return false, nftErr
	}
	var replaceTable []change
	if !table.Matches(outline) {
		k.formerAddresses = append(k.formerAddresses, recorded...)
		replaceTable = append(replaceTable, change{
			description: "setting nftables",
			apply:       func() error { return nft.Replace(ownName, table) },
		})
	}

	// The rules and the unreachable routes come before the table, so that a mark leads somewhere as soon
	// as it is set. A link goes down before the table changes, or up after it, so that it is never up
	// without its filter. An IP goes before the record that says whose it is.
	routing := want.routing(present)
	changed, err = applyAll(slices.Concat(
		linkChanges.withdraw,
		found.addRoutes(routing.unreachableRoutes),
		found.addRules(routing.rules),
		replaceTable,
		linkChanges.setUp,
		found.addRoutes(routing.defaultRoutes),
	))
	if changed {
		// A connection that began while any part was missing has gone the wrong way.
		k.conntrackClean = false
	}
	if err != nil {
		return changed, err
	}

	// The stale connections go before the old rules do, because those rules say which marks were Mooring's.
	if err := k.cleanConntrack(want, found.rules); err != nil {
		return changed, err
	}
	routes := slices.Concat(routing.unreachableRoutes, routing.defaultRoutes)
	pruned, err := applyAll(slices.Concat(found.prune(routes, routing.rules), linkChanges.giveUp))
	return changed || pruned, err
}

// cleanConntrack deletes the tracked connections that contradict the addresses, if there can be any.
func (k *Kernel) cleanConntrack(want Secondaries, formerRules map[rule]bool) error {
	if k.conntrackClean {
		return nil
	}
	filter := newStaleFilter(want, k.formerAddresses, formerRules)
	if err := deleteConnections(filter.isStale); err != nil {
		return err
	}
	k.conntrackClean = true
	k.formerAddresses = nil
	return nil
}
