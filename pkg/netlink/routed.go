package netlink

import (
	"fmt"
	"net"

	"github.com/mooring-eip/mooring/internal/nft"
)

// Routed makes the replies to routed addresses leave by the interface that the network delivers them to.
//
// The VPC CNI sends a pod's replies by the interface that has the pod's IP, where EC2's source check drops
// one that comes from a routed address. It makes an exception for connections that have its mark, and gives
// that mark only to those that called one of the primary link's own IPs. Routed gives it to every connection
// that arrives on that link and is translated by kube-proxy.
type Routed struct {
	// MAC identifies the primary link.
	MAC net.HardwareAddr
}

func (r *Routed) table(present links) (nft.Table, error) {
	link := present.byMAC(r.MAC)
	if link == nil {
		return nil, fmt.Errorf("no link has the MAC address %s", r.MAC)
	}
	mark := nft.Mark{Value: cniMark, Mask: cniMark}
	chain := &nft.Chain{Hook: nft.Prerouting, Priority: markingPriority}
	chain.Add(indexOf(link).In(), nft.First, nft.Diverted, mark.SetOnConnection())
	return nft.Table{markingChain: chain}, nil
}

// ApplyRouted sets the node up for routed addresses, or with nil for none. It reports whether that took any
// change, and needs CAP_NET_ADMIN.
func (k *Kernel) ApplyRouted(want *Routed) (changed bool, err error) {
	var table nft.Table
	if want != nil {
		present, err := k.listLinks()
		if err != nil {
			return false, err
		}
		table, err = want.table(present)
		if err != nil {
			return false, err
		}
	}
	outline, err := nft.Read(routedTable, markingChain)
	if err != nil || table.Matches(outline) {
		return false, err
	}
	return true, nft.Replace(routedTable, table)
}
