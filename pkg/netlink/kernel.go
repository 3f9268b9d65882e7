package netlink

import (
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// These values must not change, because a later version recognises by them what an earlier one set up.
const (
	// protocol marks Mooring's rules and routes. No routing daemon has it
	// registered.
	protocol = 109

	// primaryTable is clear of the tables of the VPC CNI (1 to 4195, and 10000
	// up), Cilium (up to 2005) and amazon-ec2-net-utils (10000 up). A dedicated
	// interface's table is this plus its number.
	primaryTable = 7100

	// Mooring's rules come after the VPC CNI's rule for traffic to pods (512), and before the CNI's
	// rule for its own mark (1024). A pod's packet has both the CNI's mark and Mooring's, so the rule
	// for Secondary addresses comes first. A Primary address has two pairs of rules, which take
	// sourcePriority, markPriority and the number after each.
	secondaryPriority = 700
	sourcePriority    = 710
	markPriority      = 720

	// numberMask is the bits of a mark that hold a dedicated interface's number.
	// They are clear of the VPC CNI's, kube-proxy's and Calico's. They are clear of Cilium's only
	// while it has no cluster ID, which it keeps in the low byte.
	numberMask = 0x3f

	// ownName is the name of the Secondary addresses' nftables table, the dedicated links' alias,
	// and the label of the IPs that Mooring gives those links.
	ownName = "mooring"
	// routedTable is the name of the nftables table for routed addresses.
	routedTable = "mooring-routed"
)

// Kernel is the network state of one namespace. It must be used from a thread
// in that namespace, and by one goroutine at a time.
type Kernel struct {
	handle *netlink.Handle
	// conntrackClean is true while no tracked connection can contradict the Secondary addresses. It
	// starts as false, because an earlier process may have died before it deleted the stale ones.
	conntrackClean bool
	// formerAddresses holds the addresses that the kernel has had since conntrackClean was last true.
	formerAddresses []Secondary
}

// Open connects to the calling thread's network namespace.
func Open() (*Kernel, error) {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("opening netlink: %w", err)
	}
	return &Kernel{handle: handle}, nil
}

// Close ends the connection and leaves the kernel's state as it is.
func (k *Kernel) Close() { k.handle.Close() }

// change is one planned call to the kernel.
type change struct {
	description string
	apply       func() error
	// alreadyDone is the error, if there is one, which means that the change was not needed.
	alreadyDone error
}

// applyAll applies changes in order, and stops at the first failure.
func applyAll(changes []change) (changed bool, err error) {
	for _, c := range changes {
		err := c.apply()
		if err != nil && !errors.Is(err, c.alreadyDone) {
			return changed, fmt.Errorf("%s: %w", c.description, err)
		}
		changed = true
	}
	return changed, nil
}

// dump repeats a listing that a concurrent change interrupted.
func dump[T any](list func() ([]T, error)) (items []T, err error) {
	const attempts = 5
	for range attempts {
		items, err = list()
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return items, err
}
