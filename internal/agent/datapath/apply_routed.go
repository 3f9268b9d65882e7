package datapath

import "github.com/mooring-eip/mooring/pkg/netlink"

// reconcileRouted follows the briefing. Until there is one, the kernel keeps what an earlier process has left.
func (r *Router) reconcileRouted() (changed bool, err error) {
	switch {
	case r.desired.hasRoutedAddresses():
		r.noRouted = false
		changed, err = r.kernel.ApplyRouted(&netlink.Routed{MAC: r.desired.Metadata.Instance.Primary.MAC})
		r.installed.Routed = r.installed.Routed || err == nil
		return changed, err
	case r.desired.Briefing == nil || r.noRouted:
		return false, nil
	}

	changed, err = r.kernel.ApplyRouted(nil)
	if err != nil && r.installed.Routed {
		return changed, err
	}
	// A node that never had the rule need not have nftables, so an error does not count there.
	r.installed.Routed = false
	r.noRouted = true
	return changed, nil
}
