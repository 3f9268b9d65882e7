package netlink

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// linkIPs is the IPv4 addresses of a dedicated link.
type linkIPs struct {
	// own holds those that Mooring has added.
	own []netip.Addr
	// foreign holds those that another program has added, which are left alone.
	foreign []netip.Prefix
}

// ipsOf tells Mooring's IPs by their label. Format 1 gave them none, so an IP also counts as Mooring's if
// one of the recorded addresses needs it on the link.
func (k *Kernel) ipsOf(link netlink.Link, recorded []Secondary) (linkIPs, error) {
	found, err := dump(func() ([]netlink.Addr, error) { return k.handle.AddrList(link, unix.AF_INET) })
	if err != nil {
		return linkIPs{}, fmt.Errorf("listing the addresses of %s: %w", link.Attrs().Name, err)
	}
	needed := localIPs(recorded, link.Attrs().HardwareAddr)

	var ips linkIPs
	for _, address := range found {
		prefix := decodePrefix(address.IPNet)
		isOwn := prefix.IsSingleIP() && (address.Label == ownName || slices.Contains(needed, prefix.Addr()))
		if isOwn {
			ips.own = append(ips.own, prefix.Addr())
		} else {
			ips.foreign = append(ips.foreign, prefix)
		}
	}
	return ips, nil
}

// lacking returns the wanted IPs that the link does not have, each with a prefix of its own.
func (l linkIPs) lacking(wanted []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(without(wanted, l.own), func(ip netip.Addr) bool {
		return slices.Contains(l.foreign, host(ip))
	})
}

// ForeignIPs returns the IPs that other programs have given to dedicated links, by the link's name. The
// addresses are those that the kernel is set up for. A program that does so may also reset the link at any time.
func (k *Kernel) ForeignIPs(addresses []Secondary) (map[string][]netip.Prefix, error) {
	present, err := k.listLinks()
	if err != nil {
		return nil, err
	}
	foreign := map[string][]netip.Prefix{}
	for _, link := range present {
		if link.Attrs().Alias != ownName {
			continue
		}
		ips, err := k.ipsOf(link, addresses)
		if err != nil {
			return nil, err
		}
		if len(ips.foreign) > 0 {
			foreign[link.Attrs().Name] = ips.foreign
		}
	}
	return foreign, nil
}

// without returns the IPs that are not excluded.
func without(ips, excluded []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(ips), func(ip netip.Addr) bool { return slices.Contains(excluded, ip) })
}

// encodeAddress takes an empty label for an address that is to be removed, whatever its label.
func encodeAddress(ip netip.Addr, label string) *netlink.Addr {
	return &netlink.Addr{IPNet: encodePrefix(host(ip)), Label: label}
}
