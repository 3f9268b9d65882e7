package claim

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
)

// Claimant is a workload that asks for an address, or that seems to mean to. It holds
// all that an assignment goes by, so a change to any other part of the workload needs
// no new assignment.
type Claimant struct {
	Key Key
	UID types.UID
	// Created is the workload's creation time in Unix seconds. The oldest is served first.
	Created int64

	// Asks is true if the workload has a request, and Request is its value as it was
	// typed: true, false or a pool's name.
	Asks    bool
	Request string
	// Mistake is what is wrong with the request, whichever pool it names.
	Mistake *v1alpha1.Problem
	// Doubt is something that may be a mistake. It is worth an event, and holds nothing up.
	Doubt *v1alpha1.Problem
	// Shortfall is a part of the request that the address does not meet. It too is only worth an event.
	Shortfall *v1alpha1.Problem

	// NodeName is the node that the workload runs on, if its address follows it.
	NodeName string
	// Leaving is true if such a workload is being deleted, and may still be running.
	Leaving bool
	// StatefulSet is the StatefulSet that the workload is a replica of, if any. The
	// claim then outlasts the workload.
	StatefulSet string
	// IPv6Only is true for a pod that has its IPs, and none of them is IPv4.
	IPv6Only bool
	// HasOwnGroups is true for a pod that has security groups of its own.
	HasOwnGroups bool

	// Addresses holds the IPs and allocation IDs that the workload names. If it names
	// any, it gets no other address.
	Addresses []string
	// Shown is the address that the workload's status shows.
	Shown string
	// Last is the address that the workload's annotation says it was last given.
	Last string

	// Local is true if the address must be on a node with a ready endpoint.
	Local bool
	// Firewall opens the workload's ports, if its kind has its own firewall.
	Firewall *v1alpha1.Firewall
	// NotElastic says why an Elastic IP cannot serve the workload as it asks.
	NotElastic *v1alpha1.Problem
	// NotRouted says why an address from a routed pool cannot.
	NotRouted *v1alpha1.Problem
}

// Unsupported returns why a routed address, or else an Elastic IP, cannot serve the
// claimant as it asks. It returns nil if that sort of address can.
func (c Claimant) Unsupported(routed bool) *v1alpha1.Problem {
	if routed {
		return c.NotRouted
	}
	return c.NotElastic
}

// Pool returns the name of the pool that the claimant asks, if it asks any.
func (c Claimant) Pool() (name string, asks bool) {
	name, asks = parseRequest(c.Request)
	return name, asks && c.Asks
}

// NamesPool reports whether the request is a pool's name. If it is only "true", a
// named address may come from any pool.
func (c Claimant) NamesPool() bool {
	return !isTrue(c.Request)
}

// NamedAddress returns the first address that the claimant names, or "".
func (c Claimant) NamedAddress() string {
	if len(c.Addresses) == 0 {
		return ""
	}
	return c.Addresses[0]
}

// KnownIP returns the IP that the claimant shows, or else the one that it was last given, or "".
func (c Claimant) KnownIP() string {
	return cmp.Or(c.Shown, c.Last)
}

// Accepts reports whether a member's address satisfies the claimant's request. That
// is so if the request is well formed, and names no other address.
func (c Claimant) Accepts(member *v1alpha1.ExternalIP) bool {
	if c.Mistake != nil {
		return false
	}
	for _, address := range c.Addresses {
		if !MemberHas(member, address) {
			return false
		}
	}
	return true
}

// Holds reports whether the claimant may use a member that is bound to its key. The
// member may be nil. A claimant that asks for another address must not use this one,
// even while it keeps its claim.
func (c Claimant) Holds(member *v1alpha1.ExternalIP) bool {
	if member == nil || model.PublicIP(member) == "" {
		return false
	}
	return member.Spec.ClaimRef.UID == c.UID && c.Accepts(member)
}

// MemberHas reports whether a member's address is the given IP or allocation ID.
func MemberHas(member *v1alpha1.ExternalIP, ipOrID string) bool {
	return ipOrID == member.Status.PublicIPAddress || ipOrID == model.Reference(member)
}
