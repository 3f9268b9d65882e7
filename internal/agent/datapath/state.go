package datapath

import (
	"net"
	"net/netip"
	"slices"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/agent/imds"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/pkg/netlink"
)

// Desired is what the node should be set up for. Each of its objects has a placement.
type Desired struct {
	// Primary is nil if no Primary address is placed on the node.
	Primary     *v1alpha1.ExternalIP
	Secondaries []*v1alpha1.ExternalIP
	// Metadata must have an instance if there is any object.
	Metadata imds.Snapshot
	// Briefing is nil until the node's lease has been read. Metadata must have an instance if it is not.
	Briefing *presence.Briefing
}

func (d Desired) briefedInterfaces() []net.HardwareAddr {
	if d.Briefing == nil {
		return nil
	}
	return d.Briefing.Interfaces
}

func (d Desired) hasRoutedAddresses() bool { return d.Briefing != nil && d.Briefing.Routed }

// Installed is what the kernel is set up for, whether by this process or by an earlier one.
type Installed struct {
	// Primary is the zero Addr if the kernel is set up for no Primary address.
	Primary     netip.Addr
	Secondaries []netlink.Secondary
	// Dedicated holds the MAC addresses of the dedicated links that are up, with an address or without.
	Dedicated []net.HardwareAddr
	// Routed is true if this process has set the kernel up for routed addresses.
	Routed bool
}

// Has reports whether the kernel is set up for the object's address.
func (i Installed) Has(object *v1alpha1.ExternalIP) bool {
	publicIP := publicIPOf(object)
	if !publicIP.IsValid() {
		return false
	}
	return publicIP == i.Primary || findSecondary(i.Secondaries, publicIP) != nil
}

// Result says how the node is set up for one address. It becomes part of the agent's report.
type Result struct {
	// Routed is true if all that the address needs is in place.
	Routed bool
	// Problem says why it is not. It may be nil for a suspended address, which is left as it is.
	Problem *v1alpha1.Problem
	// Pod is the placement's pod, with the link that its IP leads to now.
	Pod *v1alpha1.PodEndpoint
}

// DedicatedMACs returns the sorted MAC addresses of the interfaces whose metadata the datapath needs.
// Those of installed addresses count too, because an address that has lost its object is removed
// only when metadata shows that it has left the interface.
func DedicatedMACs(desired Desired, installed Installed) []string {
	var macs []string
	for _, object := range desired.Secondaries {
		macs = append(macs, macOf(object).String())
	}
	for _, address := range installed.Secondaries {
		macs = append(macs, address.Interface.MAC.String())
	}
	slices.Sort(macs)
	return slices.Compact(macs)
}

// findSecondary returns the first address that has the public IP, or nil.
func findSecondary(addresses []netlink.Secondary, publicIP netip.Addr) *netlink.Secondary {
	for i := range addresses {
		if addresses[i].PublicIP == publicIP {
			return &addresses[i]
		}
	}
	return nil
}

// publicIPOf returns the object's address, or the zero Addr if that is malformed.
func publicIPOf(object *v1alpha1.ExternalIP) netip.Addr {
	ip, _ := netip.ParseAddr(object.Status.PublicIPAddress)
	return ip
}

// macOf returns the MAC address of a Secondary address's interface, or nil if that is malformed.
func macOf(object *v1alpha1.ExternalIP) net.HardwareAddr {
	mac, _ := net.ParseMAC(object.Status.Placement.DedicatedInterface.MACAddress)
	return mac
}
