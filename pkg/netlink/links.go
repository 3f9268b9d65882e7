package netlink

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// links is the node's links, sorted by index.
type links []netlink.Link

func (k *Kernel) listLinks() (links, error) {
	found, err := dump(k.handle.LinkList)
	if err != nil {
		return nil, fmt.Errorf("listing links: %w", err)
	}
	slices.SortFunc(found, byIndex)
	return found, nil
}

func byIndex(a, b netlink.Link) int { return a.Attrs().Index - b.Attrs().Index }

// byMAC returns the first link that has the MAC address, or nil. A VLAN link shares its parent's
// address, but always has a higher index.
func (l links) byMAC(mac net.HardwareAddr) netlink.Link {
	if len(mac) == 0 {
		return nil
	}
	for _, link := range l {
		if bytes.Equal(link.Attrs().HardwareAddr, mac) {
			return link
		}
	}
	return nil
}

// linkChanges holds the changes to links in three groups, which ApplySecondaries orders among the
// changes to routing and filtering.
type linkChanges struct {
	// withdraw removes the IPs that are not wanted, and stops the links that are no longer dedicated.
	withdraw []change
	// setUp prepares the dedicated links, and brings them up.
	setUp []change
	// giveUp removes the alias from the links that have been stopped.
	giveUp []change
}

// planLinks gives each dedicated link its IPs and brings it up. A link that is no longer dedicated goes
// back to how it was when it was plugged in. The recorded addresses are those that the kernel has now.
func (k *Kernel) planLinks(want Secondaries, present links, recorded []Secondary) (linkChanges, error) {
	var changes linkChanges
	dedicated := want.dedicatedLinks(present)
	for _, link := range present {
		attrs := link.Attrs()
		isDedicated := slices.Contains(dedicated, link)
		if !isDedicated && attrs.Alias != ownName {
			continue
		}
		have, err := k.ipsOf(link, recorded)
		if err != nil {
			return linkChanges{}, err
		}

		wantIPs := localIPs(want.Addresses, attrs.HardwareAddr)
		for _, ip := range without(have.own, wantIPs) {
			changes.withdraw = append(changes.withdraw, change{
				description: "removing " + ip.String(),
				apply:       func() error { return k.handle.AddrDel(link, encodeAddress(ip, "")) },
				alreadyDone: unix.EADDRNOTAVAIL,
			})
		}
		if isDedicated {
			setUp := k.planSetUp(link, have.lacking(wantIPs), present.byMAC(want.PrimaryMAC))
			changes.setUp = append(changes.setUp, setUp...)
			continue
		}
		changes.withdraw = append(changes.withdraw, change{
			description: "taking down " + attrs.Name,
			apply:       func() error { return k.handle.LinkSetDown(link) },
			alreadyDone: unix.ENODEV,
		})
		changes.giveUp = append(changes.giveUp, change{
			description: "giving up " + attrs.Name,
			apply:       func() error { return k.handle.LinkSetAlias(link, "") },
			alreadyDone: unix.ENODEV,
		})
	}
	return changes, nil
}

// planSetUp returns the changes that a dedicated link still needs. The primary link may be nil.
func (k *Kernel) planSetUp(link netlink.Link, missingIPs []netip.Addr, primary netlink.Link) []change {
	var changes []change
	attrs := link.Attrs()
	if attrs.Alias != ownName {
		changes = append(changes, change{
			description: "marking " + attrs.Name,
			apply:       func() error { return k.handle.LinkSetAlias(link, ownName) },
		})
	}
	if !filtersLoosely(attrs.Name) {
		changes = append(changes, change{
			description: "setting rp_filter on " + attrs.Name,
			apply:       func() error { return filterLoosely(attrs.Index) },
		})
	}
	// Peers in the VPC are offered the primary link's segment size, so this link must take packets as large.
	if primary != nil && attrs.MTU < primary.Attrs().MTU {
		changes = append(changes, change{
			description: "setting the MTU of " + attrs.Name,
			apply:       func() error { return k.handle.LinkSetMTU(link, primary.Attrs().MTU) },
		})
	}
	for _, ip := range missingIPs {
		changes = append(changes, change{
			description: "adding " + ip.String(),
			apply:       func() error { return k.handle.AddrAdd(link, encodeAddress(ip, ownName)) },
			alreadyDone: unix.EEXIST,
		})
	}
	if attrs.Flags&net.FlagUp == 0 {
		changes = append(changes, change{
			description: "bringing up " + attrs.Name,
			apply:       func() error { return k.handle.LinkSetUp(link) },
		})
	}
	return changes
}

// looseFilter is the rp_filter value for loose mode. A strict reverse path filter would drop what
// arrives on a dedicated link, because the route back uses another link until the reply is marked.
// The kernel takes the higher of the link's value and that of "all", so loose mode always wins.
const looseFilter = 2

func filtersLoosely(link string) bool {
	path := "/proc/sys/net/ipv4/conf/" + link + "/rp_filter"
	value, err := os.ReadFile(path) //nolint:gosec // The kernel gave the name.
	return err == nil && string(value) == fmt.Sprintln(looseFilter)
}

// filterLoosely goes through netlink, since a container's /proc/sys is read-only.
func filterLoosely(index int) error {
	const devconfRPFilter = 8 // IPV4_DEVCONF_RP_FILTER

	link := nl.NewIfInfomsg(unix.AF_UNSPEC)
	link.Index = int32(index) //nolint:gosec // The kernel's field has 32 bits.
	families := nl.NewRtAttr(unix.IFLA_AF_SPEC, nil)
	ipv4Settings := families.AddRtAttr(unix.AF_INET, nil).AddRtAttr(unix.IFLA_INET_CONF, nil)
	ipv4Settings.AddRtAttr(devconfRPFilter, nl.Uint32Attr(looseFilter))

	request := nl.NewNetlinkRequest(unix.RTM_SETLINK, unix.NLM_F_ACK)
	request.AddData(link)
	request.AddData(families)
	_, err := request.Execute(unix.NETLINK_ROUTE, 0)
	return err
}
