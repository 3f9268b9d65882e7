package datapath

import (
	"net"
	"slices"

	"github.com/mooring-eip/mooring/pkg/netlink"
)

func (r *Router) reconcileSecondaries() (changed bool, err error) {
	objects := r.desired.Secondaries
	expectsLinks := len(objects) > 0 || len(r.desired.briefedInterfaces()) > 0
	if expectsLinks {
		r.noSecondaries = false
	}
	if r.noSecondaries {
		return false, nil
	}
	// The rules depend on the VPC's ranges. Until metadata gives those, the kernel keeps what it has.
	hasAddresses := len(objects) > 0 || len(r.installed.Secondaries) > 0
	if hasAddresses && len(r.desired.Metadata.VPCRanges) == 0 {
		return false, nil
	}

	planned, changed, err := r.applySecondaries()
	if err != nil {
		// An attempt fails if a link disappears in the middle of it. Try again at once, so that the
		// node's other addresses do not lose their Ready condition for that.
		planned, changed, err = r.applySecondaries()
	}
	if err != nil {
		for _, object := range objects {
			r.results[object.Name] = failedResult(err)
		}
		return changed, err
	}

	for _, object := range objects {
		r.results[object.Name] = planned.results[object.Name]
	}
	r.installed.Secondaries = planned.addresses
	r.installed.Dedicated = planned.dedicated
	r.noSecondaries = !expectsLinks && len(planned.addresses) == 0 && len(planned.dedicated) == 0
	r.checkServiceProxy()
	r.checkForeignIPs()
	return changed, nil
}

// applySecondaries makes one attempt to look at the links, plan a layout and apply it.
func (r *Router) applySecondaries() (planned layout, changed bool, err error) {
	links, err := r.kernel.Survey()
	if err != nil {
		return layout{}, false, err
	}
	metadata := r.desired.Metadata
	planned = planLayout(r.desired.Secondaries, r.installed.Secondaries, links, metadata)
	planned.dedicated = dedicatedLinks(planned.addresses, r.desired.briefedInterfaces(), links)

	want := netlink.Secondaries{
		VPC:       metadata.VPCRanges,
		Internal:  r.internal,
		Addresses: planned.addresses,
		Dedicated: planned.dedicated,
	}
	if metadata.Instance != nil {
		want.PrimaryMAC = metadata.Instance.Primary.MAC
		// Dedicated interfaces are in the primary interface's subnet, and so share its gateway.
		want.Gateway = metadata.Instance.Primary.Gateway()
	}
	changed, err = r.kernel.ApplySecondaries(want)
	return planned, changed, err
}

// dedicatedLinks returns the sorted MAC addresses of the links to keep up. A link that has once been set up stays so
// until its interface is detached, so that it does not go down between its last address and a briefing.
func dedicatedLinks(
	addresses []netlink.Secondary, briefed []net.HardwareAddr, links netlink.Survey,
) []net.HardwareAddr {
	macs := slices.Concat(briefed, links.Dedicated())
	for _, address := range addresses {
		macs = append(macs, address.Interface.MAC)
	}
	macs = slices.DeleteFunc(macs, func(mac net.HardwareAddr) bool { return !links.Has(mac) })
	slices.SortFunc(macs, slices.Compare)
	return slices.CompactFunc(macs, slices.Equal)
}
