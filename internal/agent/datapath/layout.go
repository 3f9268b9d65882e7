package datapath

import (
	"net"
	"slices"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/agent/imds"
	"github.com/mooring-eip/mooring/pkg/netlink"
)

// layout is what the kernel should have for all of the node's Secondary addresses.
type layout struct {
	// addresses is sorted by private IP.
	addresses []netlink.Secondary
	// dedicated holds the MAC addresses of the links to keep up.
	dedicated []net.HardwareAddr
	// results holds what each object reports once the kernel has the addresses, by the object's name.
	results map[string]Result
}

// planLayout decides the layout from the objects, and from what the kernel has now.
func planLayout(
	objects []*v1alpha1.ExternalIP, installed []netlink.Secondary, links nodeLinks, metadata imds.Snapshot,
) layout {
	var addresses []netlink.Secondary
	results := map[string]Result{}
	for _, object := range objects {
		address, result := planAddress(object, installed, links)
		results[object.Name] = result
		if address != nil {
			addresses = append(addresses, *address)
		}
	}

	// An object can vanish while its address stays associated, as when the CRD is removed. The
	// address must go on working then.
	for _, old := range installed {
		superseded := slices.ContainsFunc(addresses, func(planned netlink.Secondary) bool {
			return conflicts(planned, old)
		})
		if !superseded && mayStillBeAssociated(old, links, metadata) {
			addresses = append(addresses, old)
		}
	}

	addresses = withoutReplacedInterfaces(addresses, links)
	slices.SortFunc(addresses, func(a, b netlink.Secondary) int { return a.PrivateIP.Compare(b.PrivateIP) })
	return layout{
		addresses: addresses,
		results:   results,
	}
}

// planAddress returns what the kernel should have for one object, or nil for nothing.
func planAddress(
	object *v1alpha1.ExternalIP, installed []netlink.Secondary, links nodeLinks,
) (*netlink.Secondary, Result) {
	address, result := secondaryFor(object, links)
	current := findSecondary(installed, address.PublicIP)

	// A suspended address keeps what it has, and is routed only if that leads to the right place.
	if object.Spec.Suspend {
		leadsAsPlaced := current != nil && current.Pod == address.Pod
		result.Routed = result.Routed && leadsAsPlaced
		return current, result
	}

	isMalformed := !address.PrivateIP.IsValid()
	if isMalformed {
		return nil, result
	}
	waitsForPod := address.Recipient == netlink.ToNobody
	if waitsForPod && current != nil && alreadyLeadsToPod(*current, object.Status.Placement.Pod, links) {
		address.Recipient = netlink.ToPod
		address.Pod = current.Pod
	}
	return &address, result
}

// alreadyLeadsToPod reports whether the kernel leads to the placement's pod by a link that was
// confirmed under an earlier placement. After a restore from a backup, the new placement has no link
// yet. Keeping the path until the operator confirms it again cuts no connection.
func alreadyLeadsToPod(current netlink.Secondary, placed *v1alpha1.PodEndpoint, links nodeLinks) bool {
	awaitsConfirmation := placed != nil && placed.Link == ""
	if !awaitsConfirmation {
		return false
	}
	leadsToSameIP := current.Recipient == netlink.ToPod && current.Pod.IP.String() == placed.IPAddress
	if !leadsToSameIP {
		return false
	}
	link, found := links.LinkTo(current.Pod.IP)
	return found && link.Index == current.Pod.Link
}

// conflicts reports whether the kernel cannot have an installed address beside a planned one.
func conflicts(planned, old netlink.Secondary) bool {
	sameIP := planned.PublicIP == old.PublicIP || planned.PrivateIP == old.PrivateIP
	samePod := old.Recipient == netlink.ToPod && planned.Pod.IP == old.Pod.IP

	// An interface has one number, and a number stands for one interface.
	sameInterface := slices.Equal(planned.Interface.MAC, old.Interface.MAC)
	sameNumber := planned.Interface.Number == old.Interface.Number
	numbersDisagree := sameInterface != sameNumber

	return sameIP || samePod || numbersDisagree
}

// mayStillBeAssociated reports whether nothing proves that an installed address has left the node.
func mayStillBeAssociated(address netlink.Secondary, links nodeLinks, metadata imds.Snapshot) bool {
	if !links.Has(address.Interface.MAC) {
		return false
	}
	view := metadata.ViewOfSecondary(address.Interface.MAC, address.PublicIP)
	return view.Stale || view.PublicIP.IsValid()
}

// withoutReplacedInterfaces drops the addresses of an interface that has no link, if an interface that
// has one uses the same number. The number selects a routing table, which the two cannot share.
func withoutReplacedInterfaces(addresses []netlink.Secondary, links nodeLinks) []netlink.Secondary {
	numberInUse := map[uint8]bool{}
	for _, address := range addresses {
		if links.Has(address.Interface.MAC) {
			numberInUse[address.Interface.Number] = true
		}
	}
	return slices.DeleteFunc(addresses, func(address netlink.Secondary) bool {
		return !links.Has(address.Interface.MAC) && numberInUse[address.Interface.Number]
	})
}
