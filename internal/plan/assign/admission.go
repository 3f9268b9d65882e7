package assign

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/problem"
)

// pendingClaim is a workload that a pool admits, and that has no address yet.
type pendingClaim struct {
	claim.Claimant

	// node is the node that the workload runs on. It is nil if the address does not follow
	// the workload.
	node *corev1.Node
	// borderGroup is the border group that the address must be in, or "" if any will do.
	borderGroup string
	// member is an empty member that is bound to the workload, if there is one.
	member *v1alpha1.ExternalIP
	// awaits is set while the workload waits for an address that is not free yet.
	awaits awaited
}

// admitWorkloads returns the workloads that wait for each pool, oldest first, except that those
// on a full node go last. It records why any other is not served. The members are those that the
// workloads have claimed.
func admitWorkloads(
	view *clusterView, result *Result, members map[claim.Key]*v1alpha1.ExternalIP,
) map[string][]*pendingClaim {
	claimants := slices.Clone(view.input.Claimants)
	slices.SortFunc(claimants, func(a, b claim.Claimant) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Key.String(), b.Key.String()))
	})

	pending := map[string][]*pendingClaim{}
	for _, claimant := range claimants {
		member := members[claimant.Key]
		if view.isSettledMember(member) {
			reportMemberTrouble(view, result, member)
			continue
		}
		pool, refusal := admitWorkload(view, claimant, member)
		if refusal != nil {
			result.UnschedulableClaims[claimant.Key] = refusal
		}
		if pool != nil {
			waiting := &pendingClaim{Claimant: claimant, node: view.node(claimant.NodeName), member: member}
			waiting.borderGroup = view.borderGroupOf(waiting.node)
			pending[pool.Name] = append(pending[pool.Name], waiting)
		}
	}
	for _, line := range pending {
		slices.SortStableFunc(line, func(a, b *pendingClaim) int {
			return model.FalseFirst(view.isShortOfSlots(a.node), view.isShortOfSlots(b.node))
		})
	}
	return pending
}

// reportMemberTrouble tells a workload what is wrong with the member that it has, unless the
// review of its claim has already found a fault to tell it of.
func reportMemberTrouble(view *clusterView, result *Result, member *v1alpha1.ExternalIP) {
	key := claim.KeyOf(member)
	told := result.UnschedulableClaims[key]
	if told != nil && model.BlockerOf(told.Reason) != model.NotBlocked {
		return
	}
	trouble := model.Fault(member)
	if trouble == nil && member.Status.Placement != nil {
		trouble = view.stalledOn(member)
	}
	if trouble != nil {
		result.UnschedulableClaims[key] = trouble
	}
}

// admitWorkload returns the pool that is to serve a workload now, or why none will. It returns
// neither if the workload asks for nothing, or is not ready for an address.
func admitWorkload(
	view *clusterView, claimant claim.Claimant, emptyMember *v1alpha1.ExternalIP,
) (*poolInfo, *v1alpha1.Problem) {
	pool, refusal := poolForWorkload(view, claimant)
	if pool == nil {
		// A misspelt key leaves a Service with the default pool, whose refusal would mislead.
		if refusal != nil && claimant.Doubt != nil && emptyMember == nil {
			refusal = problem.New(refusal.Reason,
				"%s. Or is this the cause? %s", refusal.Message, claimant.Doubt.Message)
		}
		return nil, refusal
	}
	if refusal := view.checkCNI(claimant, pool); refusal != nil {
		return nil, refusal
	}
	if claimant.Key.Traits().NodeChoice != claim.FollowsClaimant {
		return pool, nil
	}

	// A workload that may never run must tie up no address. And until it has a node, the
	// border group that it needs is unknown.
	if claimant.NodeName == "" || claimant.Leaving {
		return nil, nil
	}
	if refusal := checkWorkloadNode(view, pool, claimant.NodeName); refusal != nil {
		return nil, refusal
	}
	if refusal := view.whyUnusable(view.node(claimant.NodeName), claimant.Key.Traits().Attachment); refusal != nil {
		return nil, refusal
	}
	return pool, nil
}

// checkWorkloadNode returns why a pool's address may not follow a workload to a node, or nil.
// The pool is nil if it has been deleted.
func checkWorkloadNode(view *clusterView, pool *poolInfo, name string) *v1alpha1.Problem {
	node := view.node(name)
	switch {
	case node == nil:
		return problem.New(v1alpha1.ReasonNodeNotFound, "there is no node %q", name)
	case pool != nil && !pool.allowsNode(node):
		return problem.New(v1alpha1.ReasonNodeNotSelected,
			"the nodeSelector of pool %q does not select node %q; schedule the pod on one that it does",
			pool.Name, name)
	default:
		return model.CheckNode(node)
	}
}

// poolForWorkload returns the pool that admits a workload's request, or why none does. It
// returns neither if the workload asks for nothing.
func poolForWorkload(view *clusterView, claimant claim.Claimant) (*poolInfo, *v1alpha1.Problem) {
	pool, refusal := requestedPool(view, claimant)
	if pool == nil {
		return nil, refusal
	}
	routed := pool.source.Routed()
	if routed && !claimant.Key.Traits().MayUseRoutedPool {
		return nil, routedPoolCannotServe(pool)
	}
	if unsupported := claimant.Unsupported(routed); unsupported != nil {
		return nil, unsupported
	}
	return pool, nil
}

// requestedPool returns the pool that a workload names, or that has the address that it names.
func requestedPool(view *clusterView, claimant claim.Claimant) (*poolInfo, *v1alpha1.Problem) {
	name, asks := claimant.Pool()
	switch {
	case claimant.Mistake != nil:
		return nil, claimant.Mistake
	case !asks:
		return nil, nil
	case len(claimant.Addresses) > 0:
		return poolForNamedAddress(view, claimant)
	}

	// The default pool is created for nodes alone, and is closed to every namespace when it
	// is. So a tenant is told the same whether it exists yet or not.
	pool := view.pool(name)
	closedIfMissing := name == v1alpha1.DefaultPool && claimant.Key.Traits().Namespaced
	switch {
	case pool == nil && !closedIfMissing:
		return nil, problem.New(v1alpha1.ReasonPoolNotFound,
			"there is no ExternalIPPool %q; set the annotation %s to true, false or a pool's name",
			name, v1alpha1.RequestAnnotation)
	case pool == nil || !view.openTo(pool, claimant.Key):
		return nil, problem.New(v1alpha1.ReasonNamespaceNotSelected,
			"pool %q is closed to the namespace %q; an administrator can open it with its spec.namespaceSelector",
			name, claimant.Key.Namespace)
	default:
		return pool, nil
	}
}

// addressLocation is where an address that a workload names is to be found.
type addressLocation struct {
	// pool is nil if no pool has the address.
	pool *poolInfo
	// member is the member that has the address, if any does.
	member *v1alpha1.ExternalIP
	// stranded is true if the address has outlived its member, and is still in use.
	stranded bool
}

func locateAddress(view *clusterView, ipOrID string) addressLocation {
	var location addressLocation
	for _, object := range view.snapshot.Objects {
		if object.Spec.PoolName != "" && !model.IsDeleting(object) && claim.MemberHas(object, ipOrID) {
			location.member = object
		}
	}
	if location.member != nil && !location.member.Spec.Routed {
		location.pool = view.pool(location.member.Spec.PoolName)
		return location
	}

	location.pool = routedPoolOf(view.pools, model.ParseIP(ipOrID))
	if location.pool != nil {
		return location
	}
	if retained := view.retainedAddress(ipOrID); retained != nil {
		location.pool = view.pool(retained.Tags[model.TagPool])
		location.stranded = view.snapshot.AssociatedOutsideSlots(*retained)
	}
	return location
}

// checkMayAsk returns why a workload may not have an address even if it is free, or nil.
func (l addressLocation) checkMayAsk(view *clusterView, claimant claim.Claimant) *v1alpha1.Problem {
	address := claimant.NamedAddress()
	name, _ := claimant.Pool()
	switch {
	case len(claimant.Addresses) > 1 && (l.member == nil || !claimant.Accepts(l.member)):
		return problem.New(v1alpha1.ReasonInvalidRequest,
			"the requests for %s disagree; keep one of them", strings.Join(claimant.Addresses, " and "))
	case l.pool == nil:
		return problem.New(v1alpha1.ReasonAddressNotFound,
			"%s is in no pool; add it to one that is open to the namespace, or ask for another", address)
	case !view.openTo(l.pool, claimant.Key):
		return problem.New(v1alpha1.ReasonNamespaceNotSelected,
			"%s is in no pool that is open to the namespace %q", address, claimant.Key.Namespace)
	case claimant.NamesPool() && name != l.pool.Name:
		return problem.New(v1alpha1.ReasonInvalidRequest,
			"%s is in pool %q, and the annotation %s asks for %q; make them agree",
			address, l.pool.Name, v1alpha1.RequestAnnotation, name)
	default:
		return nil
	}
}

// poolForNamedAddress returns the pool that can give a workload the address that it names,
// or why it may not have that address.
func poolForNamedAddress(view *clusterView, claimant claim.Claimant) (*poolInfo, *v1alpha1.Problem) {
	address := claimant.NamedAddress()
	location := locateAddress(view, address)
	if refusal := location.checkMayAsk(view, claimant); refusal != nil {
		return nil, refusal
	}

	pool := location.pool
	holder := claim.KeyOf(location.member)
	if holder != claimant.Key {
		if holder != (claim.Key{}) {
			// The holder may be another tenant, whose name is not this one's to know.
			return nil, problem.New(v1alpha1.ReasonAddressClaimed,
				"%s is taken; ask for another, or wait for it to come free", address)
		}
		if overlap := checkOverlap(view.pools, pool); overlap != nil {
			return nil, overlap
		}
	}

	spare := location.member
	isSpare := spare != nil && spare.Spec.ClaimRef == nil
	spareIsUnusable := isSpare &&
		(spare.Spec.Suspend || !pool.source.Covers(view.snapshot, spare) || view.heldElsewhere(spare))
	if location.stranded || spareIsUnusable {
		return nil, addressUnavailable(pool, address)
	}
	return pool, nil
}

func addressUnavailable(pool *poolInfo, address string) *v1alpha1.Problem {
	return problem.New(v1alpha1.ReasonAddressInUse,
		"pool %q cannot give out %s: it is attached to something else, suspended, or no longer in the pool's source",
		pool.Name, address)
}
