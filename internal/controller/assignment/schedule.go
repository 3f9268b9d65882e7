package assignment

import (
	"context"
	"slices"
	"time"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/assign"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// cycle is what one cycle has read and decided. The queues go on reading it after the cycle has ended, so it must
// not change. Only its steps do: each belongs to its queue, whose write updates the member in it.
type cycle struct {
	// busy holds the queues that were at work before anything else was read. The cycle may lack their writes, so it
	// gives them no more work.
	busy map[queueKey]bool
	// retried holds the steps that belong in a retry queue, and nextRetry is when the next failed step is due.
	retried   map[assign.StepID]bool
	nextRetry time.Time

	// workloads is the part of the input that a step confirms before it changes a workload's claim.
	workloads store.Workloads
	snapshot  model.Snapshot
	input     assign.Input
	result    assign.Result
}

// newCycle decides on what the cache says.
func (r *Reconciler) newCycle(ctx context.Context) (*cycle, error) {
	c := &cycle{busy: r.queues.busyNow()}
	failed := r.failures.current(time.Now())
	c.retried = failed.retried
	c.nextRetry = failed.nextDue

	objects, err := r.ExternalIPs(ctx)
	if err != nil {
		return nil, err
	}
	pools, err := store.ListPools(ctx, r.Client)
	if err != nil {
		return nil, err
	}
	nodes, err := store.ListNodes(ctx, r.Client)
	if err != nil {
		return nil, err
	}
	leases, err := r.readLeases(ctx)
	if err != nil {
		return nil, err
	}
	c.workloads, err = r.Workloads.List(ctx)
	if err != nil {
		return nil, err
	}

	c.input = assign.Input{
		Pools:         pools,
		Nodes:         nodes,
		Leases:        leases,
		Drained:       r.drained.Active(),
		ShortOfSlots:  r.InstanceProblems.ShortOfSlots(),
		NodeGroups:    r.NodeGroups.Known(),
		CNI:           r.CNI.Known(),
		Claimants:     c.workloads.Claimants,
		UnsyncedKinds: c.workloads.UnsyncedKinds,
		Endpoints:     c.workloads.Endpoints,
		Namespaces:    c.workloads.Namespaces,
		StatefulSets:  c.workloads.StatefulSets,
		Failures:      failed.steps,
		FirstSeen:     r.firstSeen,
		CreateDefault: r.CreateDefaultPool,
		StartupTaint:  r.StartupTaint,
	}
	r.schedule(c, objects)
	if learned := r.learnSurroundings(ctx, c); learned {
		r.schedule(c, objects)
	}
	return c, nil
}

// decideAgain returns a cycle's decision as it is on the API server's pools and ExternalIPs, and on the pods of the
// holders that one pool's addresses may leave. The nodes, their leases and the workloads are too many to list, so each
// step confirms those that it rests on.
func (r *Reconciler) decideAgain(ctx context.Context, cached *cycle, pool string) (*cycle, error) {
	pools, err := store.ListPools(ctx, r.APIReader)
	if err != nil {
		return nil, err
	}
	objects, err := store.ListExternalIPs(ctx, r.APIReader)
	if err != nil {
		return nil, err
	}

	live := *cached
	live.input.Pools = pools
	live.input.FirstSeen = cached.result.FirstSeen
	live.input.Drained = map[string]bool{}
	for _, node := range cached.leavingHolders(pool) {
		live.input.Drained[node] = r.isDrained(ctx, node)
	}
	r.schedule(&live, objects)
	return &live, nil
}

func (r *Reconciler) schedule(c *cycle, objects []*v1alpha1.ExternalIP) {
	c.snapshot = r.EC2Cache.Snapshot(objects)
	c.snapshot.ListingProblem = report.EC2Problem(r.EC2Cache.Addresses.Err())
	c.result = assign.Schedule(c.snapshot, c.input)
}

func (r *Reconciler) readLeases(ctx context.Context) (map[eip.InstanceID]presence.State, error) {
	leases, err := r.Leases.List(ctx, r.Client)
	if err != nil {
		return nil, err
	}
	states := make(map[eip.InstanceID]presence.State, len(leases))
	for instance, agentLease := range leases {
		states[instance] = presence.Read(agentLease.Annotations)
	}
	return states, nil
}

// pool returns the pool that the cycle saw under a name, or nil.
func (c *cycle) pool(name string) *v1alpha1.ExternalIPPool {
	i := slices.IndexFunc(c.input.Pools, func(pool v1alpha1.ExternalIPPool) bool { return pool.Name == name })
	if i < 0 {
		return nil
	}
	return &c.input.Pools[i]
}
