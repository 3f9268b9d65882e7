package netlink

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Link identifies a link. An index is not used twice until the node reboots.
type Link struct {
	Name  string
	Index int
}

// Survey is the links that a node has at one moment.
type Survey struct {
	links links
	// hostRoutes holds the index of the link that each route for a single IP leads to.
	hostRoutes map[netip.Addr]int
}

// Survey looks at the node's links.
func (k *Kernel) Survey() (Survey, error) {
	found, err := k.listLinks()
	if err != nil {
		return Survey{}, err
	}
	routes, err := dump(func() ([]netlink.Route, error) { return k.handle.RouteList(nil, unix.AF_INET) })
	if err != nil {
		return Survey{}, fmt.Errorf("listing routes: %w", err)
	}
	survey := Survey{
		links:      found,
		hostRoutes: map[netip.Addr]int{},
	}
	for _, r := range routes {
		destination := decodePrefix(r.Dst)
		if destination.IsSingleIP() && r.Gw == nil {
			survey.hostRoutes[destination.Addr()] = r.LinkIndex
		}
	}
	return survey, nil
}

// Has reports whether a link has the MAC address.
func (s Survey) Has(mac net.HardwareAddr) bool { return s.links.byMAC(mac) != nil }

// LinkTo returns the link that the main table's route for that one IP leads to. The CNI makes such a
// route for each pod.
func (s Survey) LinkTo(ip netip.Addr) (link Link, found bool) {
	for _, candidate := range s.links {
		attrs := candidate.Attrs()
		if attrs.Index == s.hostRoutes[ip] {
			return Link{Name: attrs.Name, Index: attrs.Index}, true
		}
	}
	return Link{}, false
}

// Dedicated returns the MAC addresses of the links that have been set up as dedicated ones.
func (s Survey) Dedicated() (macs []net.HardwareAddr) {
	for _, link := range s.links {
		if link.Attrs().Alias == ownName {
			macs = append(macs, link.Attrs().HardwareAddr)
		}
	}
	return macs
}
