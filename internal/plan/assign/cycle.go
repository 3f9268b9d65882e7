package assign

import (
	"cmp"
	"math"
	"slices"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
)

// poolCycle is one pool's part of a decision. It gives the pool's addresses to the nodes and
// workloads that wait, and works out the pool's status.
type poolCycle struct {
	view    *clusterView
	result  *Result
	watch   *watchList
	factory *memberFactory
	pool    *poolInfo

	// reviews are the steps that the earlier phases have decided on for the pool's members.
	reviews []Step
	// steps are the cycle's own. The first titleSteps of them tidy up, or follow from a title to an address.
	steps      []Step
	titleSteps int
	// allocations counts the members that the cycle wants created for claimants.
	allocations int

	// members are the pool's members before any step, in order of name.
	members []*v1alpha1.ExternalIP
	// unclaimed are those of them that have no claim, lapsing those whose claim is about to end, and unused
	// those that their claimant cannot use. Each claimant that waits goes through these, and not through all.
	unclaimed []*v1alpha1.ExternalIP
	lapsing   []*v1alpha1.ExternalIP
	unused    []*v1alpha1.ExternalIP
	// spokenFor holds the names of the members that already have a step, or are set aside for
	// someone. No other step may use them.
	spokenFor map[string]bool
	// awaitedLapses holds the names of the lapsing members that somebody waits for.
	awaitedLapses map[string]bool
	// size and claims count the members and their claims, as they will be after the steps so far.
	size   int
	claims int
	// limit is the pool's maxAddresses.
	limit int

	// holders are the nodes that have an address from the pool.
	holders []*nodeInfo
	// troubledHolders is nil until holdersThatMayLeave has been called.
	troubledHolders *[]*nodeInfo
	// waitingNodes may be given any address.
	waitingNodes []*nodeInfo
	// lastResorts cannot have the pool's firewall, and may be given only an address that has served.
	lastResorts []*nodeInfo
	// leavingNodes may be given only an address that is on their instance already.
	leavingNodes []*nodeInfo
	// pendingClaims are the workloads that wait. Nodes are served before them.
	pendingClaims []*pendingClaim

	// handoverUnderWay is true while an address is on its way from one node to another.
	handoverUnderWay bool
	// stalledHandover is what a handover has waited too long for. Such a handover does not
	// count as under way.
	stalledHandover *v1alpha1.Problem
	// exhaustionRemedy is nil until remedyForExhaustion has been called.
	exhaustionRemedy *string
}

// awaited is what a claimant waits for, when the address that it is to get is not free yet.
type awaited int

const (
	awaitsNothing awaited = iota
	// awaitsSpare means that a spare must first leave its last node, or get its status.
	awaitsSpare
	// awaitsLapse means that the address is kept for a moment, in case its claimant comes back.
	awaitsLapse
	// awaitsMember means that the cycle has decided to create a member for the claimant.
	awaitsMember
)

// run serves the nodes and workloads that ask the pool. The objects are those that name the pool.
func (c *poolCycle) run(objects []*v1alpha1.ExternalIP, nodes []*nodeInfo, workloads []*pendingClaim) {
	c.pendingClaims = workloads
	c.awaitedLapses = map[string]bool{}
	c.limit = math.MaxInt
	if c.pool.Spec.MaxAddresses != nil {
		c.limit = int(*c.pool.Spec.MaxAddresses)
	}
	c.readMembers(objects)
	for _, node := range nodes {
		c.classifyNode(node)
	}

	c.pool.source.serve(c)

	// Claims are made in rounds, and each round must see the members as the one before leaves them. An
	// address that has just been freed is then given out, where otherwise the pool would grow.
	switch {
	case c.waitsFor(c.reviews):
		c.commitFirst(0, nodes, workloads)
	case c.waitsFor(c.steps[:c.titleSteps]):
		c.commitFirst(c.titleSteps, nodes, workloads)
	default:
		c.result.Steps = append(c.result.Steps, c.steps...)
		c.reportStatus()
	}
}

// waitsFor reports whether the next round must wait for any of some steps. It waits for none that keeps failing.
func (c *poolCycle) waitsFor(steps []Step) bool {
	return slices.ContainsFunc(steps, func(step Step) bool { return !c.view.keepsFailing(step.ID()) })
}

// commitFirst adds only the first few of the cycle's steps to the result, and its failovers, which wait for nothing.
func (c *poolCycle) commitFirst(count int, nodes []*nodeInfo, workloads []*pendingClaim) {
	for i, step := range c.steps {
		if i < count || step.Failover != "" {
			c.result.Steps = append(c.result.Steps, step)
		}
	}
	for _, node := range nodes {
		c.result.Undecided[claim.NodeKey(node.Name)] = true
	}
	for _, pending := range workloads {
		c.result.Undecided[pending.Key] = true
	}
}

func (c *poolCycle) readMembers(objects []*v1alpha1.ExternalIP) {
	for _, member := range objects {
		if model.IsDeleting(member) || model.IsLostSpare(member) {
			continue
		}
		c.members = append(c.members, member)
		c.count(member, +1)
		if !isHandingOver(member) {
			continue
		}
		if stall := c.view.stalledOn(member); stall != nil {
			c.stalledHandover = cmp.Or(c.stalledHandover, stall)
		} else {
			c.handoverUnderWay = true
		}
	}
	slices.SortFunc(c.members, func(a, b *v1alpha1.ExternalIP) int { return cmp.Compare(a.Name, b.Name) })

	for _, member := range c.members {
		if member.Spec.ClaimRef == nil {
			c.unclaimed = append(c.unclaimed, member)
		}
		if c.view.lapsing[member.Name] {
			c.lapsing = append(c.lapsing, member)
		}
		if !model.IsReady(member) && c.view.obstacleToUse(member) != model.NotBlocked {
			c.unused = append(c.unused, member)
		}
	}
}

// serveElasticIPs is the cycle of a pool of Elastic IPs.
func (c *poolCycle) serveElasticIPs() {
	c.watchNodes()
	c.followNewInstances()
	c.discardUselessMembers()

	// Whoever has a title to one particular address gets it first, so that nobody else is
	// given an address that is in use.
	c.letNodesKeepTheirAddresses()
	c.giveWorkloadsTheirAddresses()
	c.adoptExistingAddresses()
	c.titleSteps = len(c.steps)

	c.waitingNodes = serveEach(c.waitingNodes, c.serveNode)
	c.replaceTakenAddresses()
	c.pendingClaims = serveEach(c.pendingClaims, c.serveWorkload)
	c.serveLastResorts()
	c.addSpares()
	c.releaseIdleSpares()
	c.updateMembers()
}

// serveEach calls serve for each of those that wait, in order. It returns those for which
// serve reported false, which still wait.
func serveEach[T any](waiting []T, serve func(T) (served bool)) []T {
	var remaining []T
	for _, next := range waiting {
		served := serve(next)
		if !served {
			remaining = append(remaining, next)
		}
	}
	return remaining
}

// addStep adds a step to the cycle, and assumes its effect for the rest of the cycle.
func (c *poolCycle) addStep(step Step) {
	step = c.view.finish(step)
	c.steps = append(c.steps, step)
	c.spokenFor[step.Object().Name] = true
	if _, hasFailed := c.view.input.Failures[step.ID()]; hasFailed && step.MakesRoom() {
		return // It is tried by itself, so nothing may rest on it.
	}
	if step.Before != nil {
		c.count(step.Before, -1)
	}
	if step.After != nil {
		c.count(step.After, +1)
	}
}

func (c *poolCycle) count(member *v1alpha1.ExternalIP, change int) {
	c.size += change
	if member.Spec.ClaimRef != nil {
		c.claims += change
	}
}

// discard deletes an empty member. It does nothing for nil, or for one that has a step already.
func (c *poolCycle) discard(member *v1alpha1.ExternalIP) {
	if member != nil && !c.spokenFor[member.Name] {
		c.addStep(Step{Verb: Discard, Before: member})
	}
}

// mayGrow reports whether the pool's limit allows another member.
func (c *poolCycle) mayGrow() bool {
	return c.size < c.limit
}

// roomForClaims returns how many more claims the pool's limit allows. It is negative if the limit
// has been lowered below what is claimed. A claimant may have an empty member of its own, whose
// claim does not count against it.
func (c *poolCycle) roomForClaims(ownEmptyMember *v1alpha1.ExternalIP) int {
	claims := c.claims
	if ownEmptyMember != nil && claims > 0 {
		claims--
	}
	return c.limit - claims
}

// mayChange reports whether a member may be given a step.
func (c *poolCycle) mayChange(member *v1alpha1.ExternalIP) bool {
	return !member.Spec.Suspend && !c.spokenFor[member.Name]
}

// movableAddress returns a member's address if the member may be given to someone else, and
// otherwise nil.
func (c *poolCycle) movableAddress(member *v1alpha1.ExternalIP) *model.Record {
	if !c.mayChange(member) {
		return nil
	}
	address := c.view.snapshot.AddressOf(member)
	if address == nil || !model.PoolAdmits(c.pool.ExternalIPPool, *address) {
		return nil
	}
	return address
}

// movableTo reports whether a member may be given to someone in a border group.
func (c *poolCycle) movableTo(member *v1alpha1.ExternalIP, borderGroup string) bool {
	address := c.movableAddress(member)
	return address != nil && model.SameIfKnown(address.BorderGroup, borderGroup)
}

// discardUselessMembers deletes the members that will never have an address.
func (c *poolCycle) discardUselessMembers() {
	// The pool may have allocated when these members were made.
	allocates := c.pool.source.Allocates()
	if !allocates {
		for _, node := range slices.Concat(c.waitingNodes, c.leavingNodes) {
			c.discardMemberOfNode(node)
		}
		for _, pending := range c.pendingClaims {
			c.discardMemberOfWorkload(pending)
		}
	}

	for _, member := range c.members {
		// Two pools that select the same address can both make a member for it, and one loses.
		lostRace := model.ReadyBlocker(member) == model.AddressOfAnotherObject && member.Status.AddressID == ""
		emptySpare := member.Spec.ClaimRef == nil && c.view.snapshot.IsEmpty(member)
		surplus := emptySpare && (!allocates || c.size > c.limit)
		if (lostRace || surplus) && c.mayChange(member) {
			c.discard(member)
		}
	}
}

// adoptExistingAddresses makes a member for each address that the pool may adopt and has room
// for. Free addresses come first.
func (c *poolCycle) adoptExistingAddresses() {
	if c.pool.source.Allocates() {
		return
	}
	snapshot := c.view.snapshot
	var addresses []model.Record
	for _, address := range snapshot.Addresses {
		// A retained address may still serve on a node. As a spare, it would be taken off that
		// node, because Mooring allocated it. It is adopted once the node asks for it or is gone.
		stillServes := snapshot.AllocatedHere(address) && snapshot.AssociatedOutsideSlots(address)
		if !stillServes && c.mayAdopt(address) {
			addresses = append(addresses, address)
		}
	}
	slices.SortFunc(addresses, func(a, b model.Record) int {
		return cmp.Or(model.FalseFirst(a.Association.Exists(), b.Association.Exists()), a.IP.Compare(b.IP))
	})
	for _, address := range addresses {
		if c.mayGrow() {
			c.addStep(Step{Verb: Grow, After: c.factory.adoptingMember(c.pool, address)})
		}
	}
}

func (c *poolCycle) mayAdopt(address model.Record) bool {
	return !c.factory.adopted[address.ID] && c.pool.source.MayAdopt(c.view.snapshot, address)
}

// updateMembers brings up to date each member that has no other step.
func (c *poolCycle) updateMembers() {
	settings := poolSettings(c.pool.ExternalIPPool)
	for _, member := range c.members {
		if isOutdated(member, settings) && c.mayChange(member) && !member.Spec.Routed {
			c.addStep(Step{Verb: Configure, Before: member, After: upToDate(member, c.pool.ExternalIPPool)})
		}
	}
}
