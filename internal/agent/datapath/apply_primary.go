package datapath

import (
	"net/netip"

	"github.com/mooring-eip/mooring/pkg/netlink"
)

func (r *Router) reconcilePrimary() (changed bool, err error) {
	object := r.desired.Primary
	if object == nil {
		return r.removePrimary()
	}

	r.installed.Primary = publicIPOf(object)
	eni := r.desired.Metadata.Instance.Primary
	want := &netlink.Primary{
		MAC:       eni.MAC,
		PrivateIP: eni.PrivateIP,
		Gateway:   eni.Gateway(),
		PublicIP:  r.installed.Primary,
	}

	result := Result{Routed: true}
	if object.Spec.Suspend {
		result.Routed, err = r.kernel.HasPrimary(want)
	} else {
		changed, err = r.kernel.ApplyPrimary(want)
	}
	if err != nil {
		result = failedResult(err)
	}
	r.results[object.Name] = result
	return changed, err
}

// removePrimary removes the routes for a Primary address once metadata shows that it has left. An
// object can vanish while its address stays associated, as when the CRD is removed.
func (r *Router) removePrimary() (changed bool, err error) {
	metadata := r.desired.Metadata
	mayStillBeAssociated := metadata.Stale || metadata.PublicIP == r.installed.Primary
	if r.installed.Primary.IsValid() && mayStillBeAssociated {
		return false, nil
	}
	r.installed.Primary = netip.Addr{}
	return r.kernel.ApplyPrimary(nil)
}
