package assign

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/internal/plan/health"
)

// This file ranks the nodes that have passed a selection's filter.

// candidate is a node that has passed the filter, with its score.
type candidate struct {
	node *nodeInfo
	// hasAddress is true if the node is healthy and the address is on it already, as
	// after a restore from a backup.
	hasAddress bool
	// fit is true if the node is healthy and has room for the address.
	fit bool
	// able is true if the node is fit, or would be with the slot of another's standby.
	able bool
	// rules is how many rules the node's security group would need with the address, and
	// crowded is true if other addresses would take that over the default quota. It only
	// ranks the node, because the quota may have been raised.
	rules   int
	crowded bool
	// isStandby is true if the node is the address's standby.
	isStandby bool
	load      int
}

// score returns the nodes as candidates, with the best first. The address and the holder may be nil.
func (s *nodeSelection) score(
	object *v1alpha1.ExternalIP, address *model.Record, holder *nodeInfo, nodes []*nodeInfo, policy failoverPolicy,
) []candidate {
	ownRules := eni.CountRules(object)
	candidates := make([]candidate, len(nodes))
	for i, node := range nodes {
		isThere := address != nil && address.Association.Instance == node.Instance
		c := candidate{
			node:       node,
			hasAddress: isThere && node.fitness == health.Healthy,
			rules:      s.rulesOn(node, object, ownRules),
			isStandby:  node.Name == model.Standby(object),
			load:       s.load[node.Name],
		}
		c.crowded = c.rules > max(ownRules, eni.DefaultRuleQuota)
		takesFirewall := model.IsSecondary(object) || s.view.whyNoFirewall(node.Object(), object.Spec.Firewall) == nil
		if takesFirewall && policy.acceptsSuccessor(node, holder) {
			c.fit, c.able = s.hasRoom(node, object)
		}
		candidates[i] = c
	}

	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			model.TrueFirst(a.hasAddress, b.hasAddress),
			model.TrueFirst(a.able, b.able),
			model.FalseFirst(a.crowded, b.crowded),
			model.TrueFirst(a.fit, b.fit),
			cmp.Compare(a.node.fitness, b.node.fitness),
			model.TrueFirst(a.isStandby, b.isStandby),
			cmp.Compare(a.load, b.load),
			model.OldestFirst(&a.node.ObjectMeta, &b.node.ObjectMeta),
		)
	})
	return candidates
}

// hasRoom reports whether a node has room for the address as things stand, and whether it
// has if need be. A node that is short of slots may still have one for this address, or one
// that it keeps only in case another address fails over.
func (s *nodeSelection) hasRoom(node *nodeInfo, object *v1alpha1.ExternalIP) (now, ifNeedBe bool) {
	if !model.IsSecondary(object) || !s.view.input.ShortOfSlots[node.Instance] {
		return true, true
	}
	slots := eni.AllotSlots(s.view.snapshot, node.Instance, node.Name)
	now = slots.Has(object.Name)
	return now, now || slots.HasStandbySlot()
}

// rulesOn returns how many rules a node's holders need together with an object that needs some
// of its own. The rules of standbys do not count, because they give way.
func (s *nodeSelection) rulesOn(node *nodeInfo, object *v1alpha1.ExternalIP, ownRules int) int {
	holders := s.secondaries[node.Name]
	if !model.IsSecondary(object) || len(holders) == 0 || ownRules == 0 {
		return ownRules
	}
	return eni.CountRules(append(slices.Clip(holders), object)...)
}

// isCrowdedOut reports whether an address does not serve because EC2 has refused its rules on its
// holder, and a candidate has more room. Each such move lowers a count, so they come to an end.
func (s *nodeSelection) isCrowdedOut(holder *nodeInfo, best candidate) bool {
	member := holder.member
	if !model.StatusIsCurrent(member) || model.ReadyBlocker(member) != model.OutOfRules {
		return false
	}
	return best.rules < s.rulesOn(holder, member, eni.CountRules(member))
}

// chooseStandby picks a standby from candidates that are in order of score. A new standby
// is in another zone than the holder, if it can be. The present one stays unless another
// would do better, because preparing a node takes a while.
func chooseStandby(holder *corev1.Node, candidates []candidate) *nodeInfo {
	best := candidates[0]
	holderZone := model.ZoneOf(holder)
	for _, c := range candidates {
		if c.fit && c.crowded == best.crowded && model.ZoneOf(c.node.Object()) != holderZone {
			best = c
			break
		}
	}
	for _, c := range candidates {
		isGood := (c.fit || agentIsRestarting(c.node)) && (!c.crowded || best.crowded)
		if c.isStandby && (isGood || !best.fit) {
			return c.node
		}
	}
	return best.node
}

// agentIsRestarting reports whether all that is wrong with a node is that its agent has been away
// for a moment. A standby stays through that, because a restart must change nothing in EC2.
func agentIsRestarting(node *nodeInfo) bool {
	return node.fitness == health.Starting && !health.AgentMissing(node.Lease) && !model.NotReady(node.Object())
}
