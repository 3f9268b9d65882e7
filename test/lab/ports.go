package lab

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/mooring-eip/mooring/internal/nft"
	"github.com/mooring-eip/mooring/test/lab/netns"
	"github.com/mooring-eip/mooring/test/sim"
)

// ports is the VPC's side of the instances' interfaces. It plugs in those that are
// attached after launch, delivers their secondary IPs and enforces their groups.
type ports struct {
	vpc *netns.Namespace

	mu        sync.Mutex
	instances map[sim.InstanceID]*netns.Namespace
	// launched holds the interfaces that instances came with, and plugged the others.
	launched map[string]bool
	plugged  map[string]sim.Interface
	// delivered holds the IPs that are routed to each interface, but for those that an instance came with.
	delivered map[string][]netip.Addr
	last      []sim.Port
}

func newPorts(vpc *netns.Namespace) *ports {
	return &ports{
		vpc: vpc, instances: map[sim.InstanceID]*netns.Namespace{},
		launched: map[string]bool{}, plugged: map[string]sim.Interface{}, delivered: map[string][]netip.Addr{},
	}
}

// portOf names the VPC's end of an interface's cable.
func portOf(eni sim.Interface) string { return fmt.Sprintf("eni%x", eni.PrivateIP.AsSlice()) }

// launch connects the interfaces that an instance starts with, and configures them
// as its image would.
func (p *ports) launch(instance sim.Instance, in *netns.Namespace) {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.instances[instance.ID] = in
	for device, eni := range instance.Interfaces {
		link := fmt.Sprint("eth", device)
		p.launched[eni.ID] = true
		p.plug(eni, netns.End{In: in, Name: link, Address: netip.PrefixFrom(eni.PrivateIP, eni.Subnet.Range.Bits())})
		in.Sysctl("ipv4/conf/"+link+"/arp_announce", "2")
	}
}

func (p *ports) plug(eni sim.Interface, end netns.End) {
	port := portOf(eni)
	end.MAC = eni.MAC
	netns.Connect(end, netns.End{In: p.vpc, Name: port, Address: netns.Host(eni.Subnet.Gateway())})
	// The port's only routes are to the interface's own IPs, so a strict reverse
	// path filter is exactly EC2's source check.
	p.vpc.Sysctl("ipv4/conf/"+port+"/rp_filter", "1")
	// The VPC answers ARP for the whole subnet.
	p.vpc.Sysctl("ipv4/conf/"+port+"/proxy_arp", "1")
	p.vpc.Sysctl("ipv4/neigh/"+port+"/proxy_delay", "0")
}

func (p *ports) rewire(all []sim.Port) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if reflect.DeepEqual(all, p.last) {
		return nil
	}
	p.last = all
	errs := []error{replaceTable(p.vpc, "groups", groupsTable(all))}

	for id, eni := range p.plugged {
		if !slices.ContainsFunc(all, func(port sim.Port) bool { return port.ID == id && port.Attachment.ID == eni.Attachment.ID }) {
			errs = append(errs, p.vpc.Netlink.LinkDel(p.vpc.Link(portOf(eni))))
			delete(p.plugged, id)
			delete(p.delivered, id)
		}
	}
	for _, port := range all {
		switch in := p.instances[port.Attachment.Instance]; {
		case in == nil:
		case p.launched[port.ID]:
			errs = append(errs, p.deliver(port.Interface, port.SecondaryIPs))
		default:
			p.hotPlug(port.Interface, in)
			errs = append(errs, p.deliver(port.Interface, port.IPs()))
		}
	}
	return errors.Join(errs...)
}

// hotPlug leaves the new link down, with no address and a strict reverse path
// filter, as EKS's images do.
func (p *ports) hotPlug(eni sim.Interface, in *netns.Namespace) {
	if _, plugged := p.plugged[eni.ID]; plugged {
		return
	}
	p.plugged[eni.ID] = eni
	link := fmt.Sprint("eth", eni.Attachment.Device)
	p.plug(eni, netns.End{In: in, Name: link})
	in.Sysctl("ipv4/conf/"+link+"/rp_filter", "1")
}

// deliver routes some IPs to an interface, in place of those that it had. The VPC knows where each IP is,
// and never asks by ARP.
func (p *ports) deliver(eni sim.Interface, ips []netip.Addr) error {
	before := p.delivered[eni.ID]
	if slices.Equal(before, ips) {
		return nil
	}
	p.delivered[eni.ID] = ips

	index := p.vpc.Link(portOf(eni)).Attrs().Index
	route := func(ip netip.Addr) *netlink.Route {
		return &netlink.Route{Dst: netns.IPNet(netns.Host(ip)), LinkIndex: index, Scope: netlink.SCOPE_LINK}
	}
	var errs []error
	for _, ip := range ips {
		errs = append(errs, p.vpc.Netlink.RouteReplace(route(ip)),
			p.vpc.Netlink.NeighSet(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: ip.AsSlice(), HardwareAddr: eni.MAC}))
	}
	for _, ip := range before {
		if !slices.Contains(ips, ip) {
			errs = append(errs, p.vpc.Netlink.RouteDel(route(ip)))
		}
	}
	return errors.Join(errs...)
}

// delivers reports whether an interface that was attached after launch is plugged in and has its routes.
func (p *ports) delivers(eni sim.Interface) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.delivered[eni.ID]) > 0
}

var protocolNumbers = map[string]uint8{"tcp": unix.IPPROTO_TCP, "udp": unix.IPPROTO_UDP, "icmp": unix.IPPROTO_ICMP}

func untracked(rule sim.Rule) bool {
	return rule.Protocol != "icmp" && rule.Peer == netns.Everywhere.String()
}

// groupsTable enforces the security groups, which track connections. It ignores a
// rule whose peer is a group.
//
// A flow that is open to all addresses both ways is not tracked, so "fragmentation
// needed" about it takes a rule. Here one such rule makes that so for the whole interface.
func groupsTable(all []sim.Port) nft.Table {
	leaving, arriving := &nft.Chain{Hook: nft.Forward}, &nft.Chain{Hook: nft.Forward}
	reporting := &nft.Chain{Hook: nft.Reroute} // What the VPC itself sends.
	table := nft.Table{"leaving": leaving, "arriving": arriving, "reporting": reporting}
	for _, port := range all {
		if name := portOf(port.Interface); port.Egress && slices.ContainsFunc(port.Ingress, untracked) {
			for _, chain := range []*nft.Chain{arriving, reporting} {
				chain.Add(nft.OutBy(name), nft.ICMP(3, 4), nft.Jump(name))
			}
		}
	}
	leaving.Add(nft.Known, nft.Accept)
	arriving.Add(nft.Known, nft.Accept)

	for _, port := range all {
		name := portOf(port.Interface)
		if !port.Egress {
			leaving.Add(nft.InBy(name), nft.Drop)
		}
		table[name] = ingressChain(port.Ingress)
		arriving.Add(nft.OutBy(name), nft.Jump(name))
	}
	return table
}

// ingressChain accepts what the rules admit, and drops the rest.
func ingressChain(rules []sim.Rule) *nft.Chain {
	chain := &nft.Chain{}
	for _, rule := range rules {
		from, err := netip.ParsePrefix(rule.Peer)
		if err != nil || !from.Addr().Is4() {
			continue
		}
		clauses := []nft.Clause{nft.Source.In(from)}
		if number, ok := protocolNumbers[rule.Protocol]; ok {
			clauses = append(clauses, nft.Protocol(number))
		}
		if rule.Protocol == "tcp" || rule.Protocol == "udp" {
			clauses = append(clauses, nft.ToPorts(uint16(rule.FromPort), uint16(rule.ToPort)))
		}
		if rule.Protocol == "icmp" && rule.FromPort >= 0 {
			clauses = append(clauses, nft.ICMP(uint8(rule.FromPort), uint8(rule.ToPort)))
		}
		chain.Add(append(clauses, nft.Accept)...)
	}
	chain.Add(nft.Drop)
	return chain
}
