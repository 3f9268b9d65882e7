package assign

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/health"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// A node or a pod cannot choose another node, so it may be unable to use any address. That shows
// only once it has a member, and is then noted in the node's lease. Such a claimant keeps an empty
// member, which says why and tries again, for as long as nobody else needs the room.

// whyUnusable returns why a node is known to be unable to take an address of an attachment, or nil.
// The node may be nil.
func (v *clusterView) whyUnusable(node *corev1.Node, attachment v1alpha1.Attachment) *v1alpha1.Problem {
	if node == nil {
		return nil
	}
	instance := model.InstanceOf(node)
	why := v.input.Leases[instance].UnfitBecause

	switch blocker := model.BlockerOf(why.Reason); {
	case blocker == model.NodeUnsupported:
		return problem.New(why.Reason, "node %q cannot take an address, and is tried again within %v: %s",
			node.Name, health.PassOverFor, why.Message)
	case blocker == model.NodeHasForeignAddress && attachment == v1alpha1.AttachmentPrimary:
		if v.hasForeignAddress(instance) {
			return &why
		}
	}
	return nil
}

func (v *clusterView) hasForeignAddress(instance eip.InstanceID) bool {
	return slices.ContainsFunc(v.addressesOn(instance), func(address *model.Record) bool {
		return v.snapshot.AssociatedOutsideSlots(*address) && !v.snapshot.Referenced(*address)
	})
}

// obstacleToUse returns what keeps a node or a pod from using the member that it has claimed. It
// returns NotBlocked if nothing does, or if the claimant is entitled to the address all the same.
func (v *clusterView) obstacleToUse(member *v1alpha1.ExternalIP) model.Blocker {
	kind := claim.KeyOf(member).Traits()
	isPinned := kind.NodeChoice == claim.ClaimantIsNode || kind.NodeChoice == claim.FollowsClaimant
	node := v.node(member.Spec.NodeName)
	// An address that is being handed over still serves on its last node.
	if !isPinned || node == nil || member.Status.NodeName == node.Name || isHandingOver(member) {
		return model.NotBlocked
	}
	if member.Spec.ClaimRef.StatefulSet != "" && model.MayHaveServedClaim(member) {
		return model.NotBlocked
	}

	blocker := model.PlacementBlocker(member)
	isUnsuitable := blocker.NodeUnsuitable() && v.whyUnusable(node, kind.Attachment) != nil
	isFull := blocker == model.NodeFull && v.isShortOfSlots(node) && model.IsSecondary(member)
	if isUnsuitable || isFull {
		return blocker
	}
	return model.NotBlocked
}

func (v *clusterView) isShortOfSlots(node *corev1.Node) bool {
	return node != nil && len(v.input.ShortOfSlots) > 0 && v.input.ShortOfSlots[model.InstanceOf(node)]
}

// holdsInVain reports whether a member has an address that could never work on its claimant's node.
// Its claim ends at once. An obstacle that may pass ends one only when somebody else needs the address.
func (v *clusterView) holdsInVain(member *v1alpha1.ExternalIP) bool {
	return model.PlacementBlocker(member) == model.NodeUnsupported &&
		!v.snapshot.IsEmpty(member) && v.obstacleToUse(member) == model.NodeUnsupported
}

func endUnusableClaim(snapshot model.Snapshot, member *v1alpha1.ExternalIP) Step {
	return endClaim(snapshot, member, fmt.Sprintf("node %q cannot take it", member.Spec.NodeName))
}

// makeRoom ends the claim of someone who cannot use it, for the sake of a claimant that could. It
// reports whether there was such a claim. An empty member goes only if the pool has no other room.
func (c *poolCycle) makeRoom(borderGroup string, own *v1alpha1.ExternalIP) bool {
	isFull := c.roomForClaims(own) <= 0 || (own == nil && !c.mayGrow())
	for _, member := range c.unused {
		if member == own || !c.mayChange(member) {
			continue
		}
		wouldHelp := c.movableTo(member, borderGroup) || (isFull && c.view.snapshot.IsEmpty(member))
		if wouldHelp {
			c.addStep(endUnusableClaim(c.view.snapshot, member))
			return true
		}
	}
	return false
}

// claimsThatYield returns the workloads whose title to an address counts for nothing, because their
// node has no slot for it and somebody else waits. They would otherwise take back what makeRoom frees.
func (c *poolCycle) claimsThatYield() map[claim.Key]bool {
	couldUseAnyAddress := func(pending *pendingClaim) bool {
		return len(pending.Addresses) == 0 && !c.view.isShortOfSlots(pending.node)
	}
	if len(c.waitingNodes) == 0 && !slices.ContainsFunc(c.pendingClaims, couldUseAnyAddress) {
		return nil
	}

	yielding := map[claim.Key]bool{}
	for _, pending := range c.pendingClaims {
		if !c.view.isShortOfSlots(pending.node) {
			continue
		}
		hasItInASlot := func(address model.Record) bool {
			return address.Is(pending.KnownIP()) && address.Association.Instance == model.InstanceOf(pending.node)
		}
		yielding[pending.Key] = c.view.snapshot.Addresses.Find(hasItInASlot) == nil
	}
	return yielding
}
