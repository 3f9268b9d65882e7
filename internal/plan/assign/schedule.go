package assign

import (
	"maps"
	"slices"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// Schedule decides who gets which address. The same snapshot and input always give the
// same steps, so two operators that race agree on what to write.
func Schedule(snapshot model.Snapshot, input Input) Result {
	view := newClusterView(snapshot, input)
	watch := &watchList{positions: map[eip.InstanceID]int{}}
	result := &Result{
		UnschedulableNodes:  map[string]*v1alpha1.Problem{},
		UnschedulableClaims: map[claim.Key]*v1alpha1.Problem{},
		Undecided:           map[claim.Key]bool{},
		PoolStatuses:        map[string]v1alpha1.ExternalIPPoolStatus{},
	}

	selection := newNodeSelection(view, result, watch)
	selection.placeFloatingAddresses()

	// Then the claims that exist are kept, moved or ended.
	nodes := readNodeRequests(view, result)
	claimed := endDuplicateClaims(view, result, nodes)
	review := &claimReview{view: view, result: result, watch: watch, selection: selection}
	members := review.reviewWorkloadClaims(claimed)
	endNodeClaims(view, result, nodes, claimed)
	pending := admitWorkloads(view, result, members)

	servePools(view, result, watch, nodes, pending)
	watchRemainingHolders(view, watch)
	result.explainSteps(input.Failures)
	result.dropWaitingSteps(input.Failures)

	result.GroupsConsulted = slices.Sorted(maps.Keys(view.groupsConsulted))
	result.CNIConsulted = view.cniConsulted
	result.Watch = watch.nodes
	result.Recheck = view.clock.next
	result.FirstSeen = view.clock.seen
	return *result
}

// servePools runs one cycle for each pool. The oldest goes first, and so gets any address
// that two pools both select.
func servePools(
	view *clusterView, result *Result, watch *watchList, nodes nodeRequests, pending map[string][]*pendingClaim,
) {
	reviews := map[string][]Step{}
	spokenFor := map[string]bool{}
	for _, step := range result.Steps {
		reviews[step.Pool()] = append(reviews[step.Pool()], step)
		spokenFor[step.Object().Name] = true
	}
	members := map[string][]*v1alpha1.ExternalIP{}
	for _, object := range view.snapshot.Objects {
		members[object.Spec.PoolName] = append(members[object.Spec.PoolName], object)
	}

	createDefaultPool(view, result, nodes.byPool[v1alpha1.DefaultPool])
	factory := newMemberFactory(view)
	for _, pool := range view.pools {
		cycle := &poolCycle{
			view:      view,
			result:    result,
			watch:     watch,
			factory:   factory,
			pool:      pool,
			reviews:   reviews[pool.Name],
			spokenFor: spokenFor,
		}
		cycle.run(members[pool.Name], nodes.byPool[pool.Name], pending[pool.Name])
	}
}

// createDefaultPool has the default pool created if it is missing, and one of the nodes that ask it waits.
func createDefaultPool(view *clusterView, result *Result, nodes []*nodeInfo) {
	if view.pool(v1alpha1.DefaultPool) != nil {
		return
	}
	step := Step{Verb: CreateDefault}
	isWanted := false
	for _, node := range nodes {
		if view.isSettledMember(node.member) {
			continue
		}
		isWanted = true
		if view.keepsFailing(step.ID()) {
			result.UnschedulableNodes[node.Name] = view.input.Failures[step.ID()].Problem
		}
	}
	if isWanted {
		result.addStep(view, step)
	}
}

// watchRemainingHolders has the holders probed that nothing could fail over from. Their
// addresses would otherwise stay Ready after they died.
func watchRemainingHolders(view *clusterView, watch *watchList) {
	for _, object := range view.snapshot.Objects {
		node := view.node(object.Status.NodeName)
		if node != nil && !watch.has(model.InstanceOf(node)) {
			watch.addHolder(view.nodeInfo(node, object), false)
		}
	}
}
