package assign

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/problem"
)

// claimReview keeps, moves or ends the claims that workloads have.
//
// One rule runs through it. A workload that has had its address is entitled to it: neither
// its own typing mistake nor an edit to the pool takes the address away.
type claimReview struct {
	view      *clusterView
	result    *Result
	watch     *watchList
	selection *nodeSelection
}

// reviewWorkloadClaims reviews the claims of those members that workloads have, and returns the
// members by key.
func (r *claimReview) reviewWorkloadClaims(claimed []*v1alpha1.ExternalIP) map[claim.Key]*v1alpha1.ExternalIP {
	claimants := map[claim.Key]*claim.Claimant{}
	for i := range r.view.input.Claimants {
		claimant := &r.view.input.Claimants[i]
		claimants[claimant.Key] = claimant
	}

	members := map[claim.Key]*v1alpha1.ExternalIP{}
	for _, member := range claimed {
		key := claim.KeyOf(member)
		if !key.IsWorkload() {
			continue
		}
		members[key] = member
		if !member.Spec.Suspend && !r.view.input.UnsyncedKinds[key.Kind] {
			r.review(member, claimants[key])
		}
	}
	return members
}

// review adds the step that one claim needs, if it needs any. The claimant is nil if there is
// no workload of the claim's name.
func (r *claimReview) review(member *v1alpha1.ExternalIP, claimant *claim.Claimant) {
	step := Step{Verb: Follow, Before: member}
	switch {
	case r.view.holdsInVain(member):
		r.result.addStep(r.view, endUnusableClaim(r.view.snapshot, member))
		return
	case claim.KeyOf(member).Traits().NodeChoice == claim.FollowsClaimant:
		step.After = r.reviewFollowingClaim(member, claimant)
	case claimant == nil:
		step.After = unbound(member)
	case member.Status.PublicIPAddress == "" && !r.view.snapshot.IsEmpty(member):
		// The member may have been restored from a backup. Until its status has the IP, it
		// cannot be compared with an address that the claimant names.
		return
	default:
		step = r.reviewUnpinnedClaim(member, *claimant)
	}

	// A replica that has lost its request keeps its claim, but its address would leave the node.
	losesItsRequest := claimant != nil && !claimant.Asks && step.After.Spec.NodeName != member.Spec.NodeName
	if step.After.Spec.ClaimRef == nil || losesItsRequest {
		if r.view.endsForAnAbsence(member, claimant) && r.view.keepsThroughAbsence(member) {
			r.tellOfRefusal(claimant)
			return
		}
	}

	if step.Why == "" {
		step.Why = whyClaimChanges(member, step.After, claimant)
	}
	if step.After.Spec.ClaimRef == nil {
		step = endClaim(r.view.snapshot, member, step.Why)
	} else if equality.Semantic.DeepEqual(step.After, member) {
		return
	}
	r.result.addStep(r.view, step)
	r.selection.assume(step.Object())
}

// tellOfRefusal tells a claimant, which may be nil, if no pool admits its request.
func (r *claimReview) tellOfRefusal(claimant *claim.Claimant) {
	if claimant == nil {
		return
	}
	if _, refusal := poolForWorkload(r.view, *claimant); refusal != nil {
		r.result.UnschedulableClaims[claimant.Key] = refusal
	}
}

// whyClaimChanges says why a workload's address would leave its node. The claimant is nil if there
// is no workload of the claim's name.
func whyClaimChanges(before, after *v1alpha1.ExternalIP, claimant *claim.Claimant) string {
	who := claim.KeyOf(before).Describe()
	switch {
	case claimant == nil || claimant.Leaving:
		return who + " is gone, or no longer uses Mooring"
	case after.Spec.NodeName != "":
		return fmt.Sprintf("%s is now served on node %q", who, after.Spec.NodeName)
	case claimant.UID != before.Spec.ClaimRef.UID:
		return who + " has been replaced"
	default:
		return who + " no longer asks for it, or may not have it there"
	}
}

// reviewFollowingClaim returns the member of a workload that its address follows from node to
// node, such as a pod. The member has no claim if the claim has ended.
func (r *claimReview) reviewFollowingClaim(member *v1alpha1.ExternalIP, claimant *claim.Claimant) *v1alpha1.ExternalIP {
	// A replica's address is reserved for its name while its StatefulSet exists.
	ref := member.Spec.ClaimRef
	reserved := r.view.input.StatefulSets[types.NamespacedName{Namespace: ref.Namespace, Name: ref.StatefulSet}]
	after := unbound(member)
	if reserved {
		after = boundToWorkload(member, claim.Claimant{Key: claim.KeyOf(member), StatefulSet: ref.StatefulSet}, "")
	}

	switch {
	case claimant == nil:
	case reserved && claimant.UID != ref.UID && claimant.StatefulSet != ref.StatefulSet:
		r.result.UnschedulableClaims[claimant.Key] = problem.New(v1alpha1.ReasonAddressClaimed,
			"the address for this name is kept for the StatefulSet %q; give the pod another name", ref.StatefulSet)
	case !reserved && claimant.Leaving && r.isOnDeadNode(member):
		// Nothing will confirm that a pod on a dead node has ended, and its replacement waits
		// for the address. So the pod counts as gone.
	default:
		entitled := reserved || claimant.UID == ref.UID
		after = r.follow(member, *claimant, after, entitled)
	}

	if node := r.view.node(after.Spec.NodeName); node != nil {
		r.watch.add(r.view.nodeInfo(node, nil), failoverAfter(member.Spec.FailoverAfter))
	} else if r.view.snapshot.IsEmpty(member) {
		// There is no address to reserve, and no node to allocate one for.
		return unbound(member)
	}
	return after
}

func (r *claimReview) isOnDeadNode(member *v1alpha1.ExternalIP) bool {
	node := r.view.node(member.Spec.NodeName)
	return node != nil && isDead(r.view.clock, r.view.nodeInfo(node, member))
}

// follow returns the member as a workload's present request leaves it. The idle member is how
// it would be if there were no such workload.
func (r *claimReview) follow(
	member *v1alpha1.ExternalIP, claimant claim.Claimant, idle *v1alpha1.ExternalIP, entitled bool,
) *v1alpha1.ExternalIP {
	pool, refusal := poolForWorkload(r.view, claimant)
	// A refusal by the member's own pool is left out here, because an entitled workload keeps
	// its address. Any other workload hears of it when it asks the pool anew.
	requested, _ := claimant.Pool()
	if refusal != nil && (requested != member.Spec.PoolName || claimant.Mistake != nil) {
		r.result.UnschedulableClaims[claimant.Key] = refusal
	}

	saysFalse := claimant.Asks && pool == nil && refusal == nil
	asksAnotherPool := pool != nil && pool.Name != member.Spec.PoolName
	if saysFalse || asksAnotherPool {
		return unbound(member)
	}
	mayHaveIt := pool != nil || (entitled && !r.view.snapshot.IsEmpty(member))
	if !claimant.Asks || claimant.Mistake != nil || !mayHaveIt {
		return idle
	}
	if refusal := r.view.checkClaimedPod(member, claimant); refusal != nil {
		r.result.UnschedulableClaims[claimant.Key] = refusal
		if model.MayHaveServedClaim(member) {
			return idle // Partners may know a replica's address, so that stays reserved.
		}
		return unbound(member)
	}

	node := claimant.NodeName
	if node != "" && node != member.Spec.NodeName {
		if refusal := checkWorkloadNode(r.view, r.view.pool(member.Spec.PoolName), node); refusal != nil {
			r.result.UnschedulableClaims[claimant.Key] = refusal
			node = ""
		}
	}
	return boundToWorkload(member, claimant, node)
}

// reviewUnpinnedClaim returns the step for a workload that is on no node of its own, such as a
// Service. The step's After has no claim if the claim has ended, and equals its Before if
// there is nothing to do.
func (r *claimReview) reviewUnpinnedClaim(member *v1alpha1.ExternalIP, claimant claim.Claimant) Step {
	ended := Step{Before: member, After: unbound(member)}
	pool, refusal := poolForWorkload(r.view, claimant)
	entitled := claimant.UID == member.Spec.ClaimRef.UID && !r.view.snapshot.IsEmpty(member)
	getsAnother := pool != nil && (pool.Name != member.Spec.PoolName || !claimant.Accepts(member))
	if getsAnother || (pool == nil && !entitled) {
		return ended
	}

	step := Step{Verb: Follow, Before: member, After: boundToWorkload(member, claimant, member.Spec.NodeName)}
	if !claimant.Accepts(member) {
		// The workload asks for something that it cannot have. It must stop using its address,
		// but keeps the claim, so that a typing mistake does not lose it the address for good.
		// It gives way only to a workload that names this address, or two that swap addresses
		// would wait for each other. A request that is merely malformed never gives way.
		r.result.UnschedulableClaims[claimant.Key] = refusal
		if claimant.Mistake == nil && r.namedByAnother(member) {
			return ended
		}
		step.After.Spec.NodeName = ""
		metav1.SetMetaDataAnnotation(&step.After.ObjectMeta, v1alpha1.StandbyAnnotation, "")
		return step
	}

	ownPool := r.view.pool(member.Spec.PoolName)
	warning := cmp.Or(r.checkStillOffered(member, ownPool), refusal, claimant.Doubt, claimant.Shortfall)
	if warning != nil {
		r.result.UnschedulableClaims[claimant.Key] = warning
	}
	if claimant.Key.Traits().NodeChoice == claim.ChosenByOperator && !member.Spec.Routed {
		r.selectNodes(&step, claimant, ownPool)
	}
	return step
}

// namedByAnother reports whether another workload names the member's address, and would be
// allowed to have it if it were free.
func (r *claimReview) namedByAnother(member *v1alpha1.ExternalIP) bool {
	return slices.ContainsFunc(r.view.input.Claimants, func(other claim.Claimant) bool {
		address := other.NamedAddress()
		namesIt := address != "" && claim.MemberHas(member, address)
		if !namesIt || other.Mistake != nil || other.Key == claim.KeyOf(member) {
			return false
		}
		location := locateAddress(r.view, address)
		return location.member == member && location.checkMayAsk(r.view, other) == nil
	})
}

// checkStillOffered warns of an edit that has left a workload with an address that it would not
// be given now. The pool is nil if it has been deleted.
func (r *claimReview) checkStillOffered(member *v1alpha1.ExternalIP, pool *poolInfo) *v1alpha1.Problem {
	if pool != nil && r.view.openTo(pool, claim.KeyOf(member)) && pool.source.Covers(r.view.snapshot, member) {
		return nil
	}
	return problem.New(v1alpha1.ReasonOutsidePool,
		"pool %q no longer offers %s to this namespace; it is kept, but could not be claimed again",
		member.Spec.PoolName, member.Status.PublicIPAddress)
}

// selectNodes chooses the node and the standby for a workload's address. The pool is nil if it
// has been deleted.
func (r *claimReview) selectNodes(step *Step, claimant claim.Claimant, pool *poolInfo) {
	excludingLabel := claimant.Key.Traits().ExcludingNodeLabel
	wouldServe := func(node string) bool {
		return !claimant.Local || r.view.input.Endpoints[claimant.Key][node]
	}
	terms := selectionTerms{onlyEligibleNodesServe: claimant.Local}
	terms.eligible = func(node *corev1.Node) bool {
		_, excluded := node.Labels[excludingLabel]
		return !excluded && wouldServe(node.Name) && (pool == nil || pool.allowsNode(node))
	}
	if pool != nil {
		terms.handover = pool.Spec.Handover
	}
	r.selection.selectNodes(step, terms)

	if node := step.After.Spec.NodeName; node != "" && !wouldServe(node) {
		r.result.UnschedulableClaims[claimant.Key] = problem.New(v1alpha1.ReasonNoMatchingNode,
			"node %q has the address and no ready endpoint, which externalTrafficPolicy: Local needs, "+
				"and no node that may take the address has one", node)
	}
}
