package assign

import (
	"cmp"
	"slices"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/health"
	"github.com/mooring-eip/mooring/internal/problem"
)

// This file is the part of a pool's cycle that serves nodes.

// classifyNode counts a node that asks the pool as a holder, as waiting, as leaving or as refused.
func (c *poolCycle) classifyNode(node *nodeInfo) {
	if c.view.isSettledMember(node.member) {
		c.holders = append(c.holders, node)
		return
	}

	whyLeaving := cmp.Or(health.FailureReason(node.Node), health.DisruptionReason(node.Node))
	whyUnusable := c.view.whyUnusable(node.Object(), v1alpha1.AttachmentPrimary)
	whyNoFirewall := c.checkFirewallOn(node)
	switch {
	case c.pool.source.Routed():
		c.result.UnschedulableNodes[node.Name] = routedPoolCannotServe(c.pool)
		c.discardMemberOfNode(node)
	case !c.pool.allowsNode(node.Object()):
		c.result.UnschedulableNodes[node.Name] = problem.New(v1alpha1.ReasonNodeNotSelected,
			"the nodeSelector of pool %q does not select node %q", c.pool.Name, node.Name)
		c.discardMemberOfNode(node)
	case whyLeaving != "":
		c.result.UnschedulableNodes[node.Name] = problem.New(v1alpha1.ReasonNodeLeaving,
			"node %q %s, so it is given no address", node.Name, whyLeaving)
		c.leavingNodes = append(c.leavingNodes, node)
	case whyNoFirewall != nil:
		c.result.UnschedulableNodes[node.Name] = whyNoFirewall
		c.discardMemberOfNode(node)
		if whyUnusable == nil {
			c.lastResorts = append(c.lastResorts, node)
		}
	case whyUnusable != nil:
		c.result.UnschedulableNodes[node.Name] = whyUnusable
	default:
		c.waitingNodes = append(c.waitingNodes, node)
	}

	// A dead node is still probed, so that its return is noticed.
	if health.Failed(node.Node) {
		c.watch.add(node, defaultFailoverAfter)
	}
}

// watchNodes has the holders and their successors probed. A holder with no successor is probed
// too. It is then known whether a probe gets through to it, and if it dies, that is known before
// its replacement joins.
func (c *poolCycle) watchNodes() {
	successors := slices.DeleteFunc(slices.Clone(c.waitingNodes), c.getsNewAddress)
	for _, holder := range c.holders {
		couldSucceed := func(node *nodeInfo) bool { return c.couldInherit(node, holder) }
		if health.Disrupted(holder.Node) && slices.ContainsFunc(c.waitingNodes, couldSucceed) {
			c.result.Draining = append(c.result.Draining, holder.Name)
		}
		c.watch.addHolder(holder, slices.ContainsFunc(successors, couldSucceed))
	}
	for _, node := range successors {
		c.watch.add(node, failoverAfter(c.pool.Spec.FailoverAfter))
	}
}

// getsNewAddress reports whether only EC2's pace stands between a waiting node and a new address.
// Such a node is no successor, because a scale-up is no reason to probe every holder often.
func (c *poolCycle) getsNewAddress(node *nodeInfo) bool {
	if c.view.keepsFailing(serving(node.key())) {
		return false
	}
	if node.member != nil {
		blocker := model.ReadyBlocker(node.member)
		return blocker == model.NotReported || blocker == model.Allocating
	}
	roomForAll := c.limit-c.size >= len(c.waitingNodes)
	return roomForAll && c.pool.source.AllocatesIn(node.BorderGroup())
}

// followNewInstances updates the claim of each holder that has come back on another instance.
func (c *poolCycle) followNewInstances() {
	for _, holder := range c.holders {
		member := holder.member
		if c.mayChange(member) && member.Spec.ClaimRef.InstanceID != string(holder.Instance) {
			c.addStep(Step{Verb: Bind, Before: member, After: boundToNode(member, holder)})
		}
	}
}

// discardMemberOfNode deletes a node's empty member, if it has one.
func (c *poolCycle) discardMemberOfNode(node *nodeInfo) {
	c.discard(node.member)
	node.member = nil
}

// bindNode gives a member that exists to a node, in place of any empty member that the node has. The
// step needs only its verb and its other details.
func (c *poolCycle) bindNode(node *nodeInfo, member *v1alpha1.ExternalIP, step Step) {
	if own := node.member; own != nil && step.Verb == FailOver {
		c.addStep(Step{Verb: Discard, Before: own, Failover: member.Name})
	}
	c.discardMemberOfNode(node)
	step.Before = member
	step.After = boundToNode(member, node)
	c.addStep(step)
}

// createForNode gives a new member to a node, in place of any empty member that the node has.
func (c *poolCycle) createForNode(node *nodeInfo, member *v1alpha1.ExternalIP) {
	c.discardMemberOfNode(node)
	c.addStep(Step{Verb: Grow, After: boundToNode(member, node)})
}

// letNodesKeepTheirAddresses gives each node the pool's address that is on its instance already,
// as after a reinstall or a migration. Even a node that is leaving keeps what it has.
func (c *poolCycle) letNodesKeepTheirAddresses() {
	c.waitingNodes = serveEach(c.waitingNodes, c.keepOwnAddress)
	for _, node := range c.leavingNodes {
		kept := c.keepOwnAddress(node)
		if kept {
			delete(c.result.UnschedulableNodes, node.Name)
		} else {
			c.discardMemberOfNode(node)
		}
	}
}

// keepOwnAddress does that for one node, and reports whether it found such an address. The pool's
// limit does not apply, because applying it would take an address from its holder.
func (c *poolCycle) keepOwnAddress(node *nodeInfo) bool {
	snapshot := c.view.snapshot
	for _, record := range c.view.addressesOn(node.Instance) {
		address := *record
		if snapshot.OnDedicatedInterface(address.Association) || !model.PoolAdmits(c.pool.ExternalIPPool, address) {
			continue
		}

		if spare := c.unclaimedMemberFor(address); spare != nil && canAttachAs(spare, v1alpha1.AttachmentPrimary) {
			c.bindNode(node, spare, Step{Verb: Bind})
			return true
		}
		if c.mayAdopt(address) {
			c.createForNode(node, c.factory.adoptingMember(c.pool, address))
			return true
		}
		if c.pool.source.Allocates() && address.Tags[model.TagPool] == c.pool.Name && snapshot.Retained(address) {
			// An empty member looks for a retained address on its node before it allocates.
			if node.member == nil {
				c.createForNode(node, c.factory.emptyMember(c.pool))
			}
			return true
		}
	}
	return false
}

// unclaimedMemberFor returns the member that stands for an address, if it may be given out.
func (c *poolCycle) unclaimedMemberFor(address model.Record) *v1alpha1.ExternalIP {
	i := slices.IndexFunc(c.members, func(member *v1alpha1.ExternalIP) bool { return model.RefersTo(member, address) })
	if i < 0 || c.members[i].Spec.ClaimRef != nil || c.movableAddress(c.members[i]) == nil {
		return nil
	}
	return c.members[i]
}

// serveNode gives a waiting node a spare. Failing that, it gives it the address of a holder that is
// dead or leaving, or has it wait for one that is about to come free. Failing that too, it has a new
// address allocated. It reports whether the node now has an address that exists.
func (c *poolCycle) serveNode(node *nodeInfo) bool {
	room := c.roomForClaims(node.member)
	if _, setAside := c.view.failureToServe(node.key(), node.member); setAside {
		return room >= 0 && c.inherit(node, holderDead)
	}

	borderGroup := node.BorderGroup()
	if spare := c.bestSpare(node.key(), borderGroup); spare != nil && room > 0 {
		if ready := c.reserveSpare(spare, v1alpha1.AttachmentPrimary); !ready {
			node.awaits = awaitsSpare
			return false
		}
		c.bindNode(node, spare, Step{Verb: Bind, Paced: true})
		return true
	}

	// Taking another's place adds no claim, so a pool that is exactly full allows it.
	if room < 0 {
		return false
	}
	if inherited := c.inherit(node, holderMarked); inherited {
		return true
	}
	if node.fitness < health.Troubled {
		node.awaits = c.awaitAnothersAddress(borderGroup, node.member)
	}

	mayAllocate := node.member == nil && room > 0 && c.pool.source.AllocatesIn(borderGroup)
	if mayAllocate && node.awaits == awaitsNothing && !c.awaitsVerdict(node) {
		node.awaits = c.allocateFor(func(member *v1alpha1.ExternalIP) *v1alpha1.ExternalIP {
			return boundToNode(member, node)
		})
	}
	return false
}

// failoverPolicy returns when the pool's holders give up their addresses. WhenMarked takes an
// address from a node whose pods still run, so it applies to one node at a time. A notice has a
// deadline, and so does not wait for a handover that has stalled.
func (c *poolCycle) failoverPolicy() failoverPolicy {
	mayLeaveEarly := c.pool.Spec.Handover == v1alpha1.HandoverWhenMarked && !c.handoverUnderWay
	return failoverPolicy{
		acceptsStartingNode: true,
		leaveOnNotice:       mayLeaveEarly,
		leaveWhenMarked:     mayLeaveEarly && c.stalledHandover == nil,
	}
}

// inherit gives a node the address of the holder that has the most urgent cause to give it up, if that
// is at least as urgent as the given one. It reports whether there was such a holder.
func (c *poolCycle) inherit(node *nodeInfo, leastCause moveCause) bool {
	if c.view.isSetAside(failoverTo(node.key())) {
		return false
	}
	policy := c.failoverPolicy()
	var chosen *nodeInfo
	mostUrgent := noCause
	for _, holder := range c.holdersThatMayLeave() {
		if !policy.acceptsSuccessor(node, holder) {
			continue
		}
		if c.view.isAnothersTrouble(holder.member, node.key()) && c.getsNewAddress(node) {
			continue
		}
		cause := policy.causeToMove(c.view, holder)
		// A holder that is only slow to start keeps its address, unless that denies a node that is up.
		if cause == holderNotServing && (node.fitness == health.Starting || c.getsNewAddress(node)) {
			continue
		}
		// A node that cannot have the firewall would serve no better.
		if cause == holderNotServing && slices.Contains(c.lastResorts, node) {
			continue
		}
		if cause >= leastCause && cause > mostUrgent && c.couldInherit(node, holder) {
			chosen = holder
			mostUrgent = cause
		}
	}
	if chosen == nil {
		return false
	}
	c.bindNode(node, chosen.member, Step{Verb: mostUrgent.verb(), Why: mostUrgent.explain(chosen, node)})
	c.handoverUnderWay = true
	return true
}

// holdersThatMayLeave returns the few holders that something is wrong with. It is worked out once in a
// cycle, so that each node of a scale-up need not go through all the others.
func (c *poolCycle) holdersThatMayLeave() []*nodeInfo {
	if c.troubledHolders == nil {
		eager := failoverPolicy{leaveWhenMarked: true}
		c.troubledHolders = new(slices.DeleteFunc(slices.Clone(c.holders), func(holder *nodeInfo) bool {
			return eager.causeToMove(c.view, holder) == noCause && !model.Unreachable(holder.Object())
		}))
	}
	return *c.troubledHolders
}

// couldInherit reports whether a holder's address may go to a node, and would work there.
func (c *poolCycle) couldInherit(node, holder *nodeInfo) bool {
	return c.movableTo(holder.member, node.BorderGroup()) && !c.takenByOutsider(holder.member)
}

// awaitsVerdict reports whether a node should wait, and not have the pool grow. It should while
// Kubernetes has just lost touch with a holder, whose address the node would get if it is dead.
func (c *poolCycle) awaitsVerdict(node *nodeInfo) bool {
	for _, holder := range c.holdersThatMayLeave() {
		if !model.Unreachable(holder.Object()) || !c.couldInherit(node, holder) {
			continue
		}
		verdictTime := failoverAfter(holder.member.Spec.FailoverAfter) + 2*health.ReconnectTime
		if !c.view.clock.hasLasted(unreachableFact(holder.Name), verdictTime) {
			return true
		}
	}
	return false
}

// takenByOutsider reports whether something outside the cluster has a claimed member's address.
func (c *poolCycle) takenByOutsider(member *v1alpha1.ExternalIP) bool {
	return model.PlacementBlocker(member) == model.AddressHeldElsewhere && c.view.heldElsewhere(member)
}

// replaceTakenAddresses gives a spare to each holder whose address an outsider has taken. Nothing is
// allocated for that, because the address may come back, and a new one is on no partner's allow-list.
func (c *poolCycle) replaceTakenAddresses() {
	for _, holder := range c.holders {
		member := holder.member
		_, setAside := c.view.failureToServe(holder.key(), member)
		if !c.takenByOutsider(member) || !c.mayChange(member) || c.claims > c.limit || setAside {
			continue
		}
		if health.Failed(holder.Node) || health.Disrupted(holder.Node) || !c.pool.allowsNode(holder.Object()) {
			continue
		}
		spare := c.bestSpare(holder.key(), holder.BorderGroup())
		if spare == nil {
			continue
		}
		ready := c.reserveSpare(spare, v1alpha1.AttachmentPrimary)
		if ready {
			c.addStep(Step{Verb: Unbind, Before: member, After: unbound(member)})
			c.addStep(Step{Verb: Bind, Before: spare, After: boundToNode(spare, holder)})
		}
	}
}
