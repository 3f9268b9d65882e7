package assignment

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/ec2cache"
	"github.com/mooring-eip/mooring/internal/kube/cni"
	"github.com/mooring-eip/mooring/internal/kube/lease"
	"github.com/mooring-eip/mooring/internal/kube/lock"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/pace"
	"github.com/mooring-eip/mooring/internal/plan/assign"
	"github.com/mooring-eip/mooring/internal/plan/health"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/internal/retry"
)

// Every event asks for a cycle, and a cycle looks at every node, ExternalIP and workload. In a large cluster the cycles
// would take a whole core, so each is followed by a rest that grows with the cluster. A verdict on a node ends it.
const (
	restPerObject = time.Millisecond
	longestRest   = time.Second
)

// NodeMonitor probes nodes, and writes its verdicts in their Leases.
type NodeMonitor interface {
	// Watch replaces the set of nodes to probe. It must not block.
	Watch(nodes []health.WatchedNode)
	// FailoverIsNear reports whether a failover is due within a few seconds.
	FailoverIsNear() bool
}

// Reconciler decides which claim gets which address, on which node.
type Reconciler struct {
	// Client reads the cache, and writes.
	Client client.Client
	// APIReader reads the API server, to confirm a decision before it is acted on.
	APIReader   client.Reader
	OwnWrites   *store.OwnWrites
	ExternalIPs store.ExternalIPLister
	Workloads   store.WorkloadReader
	Locks       *lock.Locker
	Leases      lease.Client
	CNI         *cni.Reader
	EC2Cache    *ec2cache.Cache
	NodeGroups  *ec2cache.NodeGroups

	Monitor NodeMonitor
	// Limiter paces the steps that lead to an allocation or an association.
	Limiter *pace.Limiter

	// InstanceProblems says which instances are short of slots.
	InstanceProblems *report.InstanceProblems
	// Unschedulable is where the controller publishes why a workload has no address.
	Unschedulable *report.UnschedulableClaims
	Events        report.Recorder
	Metrics       *report.Metrics
	Log           logrus.FieldLogger

	// CreateDefaultPool allows the default pool to be created when a node asks for it.
	CreateDefaultPool bool
	// StartupTaint is the taint of a node that waits for its address. It may be empty.
	StartupTaint string

	queues   *queues
	failures *failures
	// drained holds the nodes that have just been found drained.
	drained *retry.Cooldown[string]
	// urgent holds a request to end the rest between two cycles.
	urgent chan struct{}

	// The fields below belong to the cycles, of which one runs at a time.

	restUntil time.Time
	// firstSeen carries the waits from one decision to the next.
	firstSeen map[assign.Fact]time.Time
	// warned holds the problem that each node and workload was last warned of, so that events mark changes.
	warned map[types.UID]v1alpha1.Problem
	// lastFailover is when a failover's step was last started for the first time.
	lastFailover time.Time
	// lastPaced holds when each pool that waits for EC2's pace was last given tokens.
	lastPaced map[string]time.Time
}

// Reconcile runs one cycle. There is only one work item, so the request carries nothing.
func (r *Reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	// The first listings show which nodes have an address already.
	if err := r.EC2Cache.Addresses.WaitForFirstList(ctx); err != nil {
		return requeue.Result(ctx, 0, err)
	}
	if err := r.EC2Cache.Network.WaitForFirstList(ctx); err != nil {
		return requeue.Result(ctx, 0, err)
	}
	r.rest(ctx)

	c, err := r.newCycle(ctx)
	if err != nil {
		return requeue.Result(ctx, 0, err)
	}
	recheck := r.act(ctx, c)

	size := len(c.input.Nodes) + len(c.snapshot.Objects) + len(c.input.Claimants)
	r.restUntil = model.Earliest(recheck, time.Now().Add(min(time.Duration(size)*restPerObject, longestRest)))
	if recheck.IsZero() {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(time.Until(recheck), time.Millisecond)}, nil
}

func (r *Reconciler) rest(ctx context.Context) {
	select {
	case <-time.After(time.Until(r.restUntil)):
	case <-r.urgent:
	case <-ctx.Done():
	}
}

// hurry ends the rest before the next cycle. It does not block.
func (r *Reconciler) hurry() {
	select {
	case r.urgent <- struct{}{}:
	default: // The request has been made already.
	}
}

// act starts the work that follows from a cycle's decision. It returns when to run the next cycle if no event comes
// first, or the zero time.
func (r *Reconciler) act(ctx context.Context, c *cycle) (recheck time.Time) {
	r.firstSeen = c.result.FirstSeen

	dispatched := r.dispatch(ctx, c)
	r.Monitor.Watch(health.WithWitnesses(c.result.Watch, c.input.Nodes))
	r.lookAtDrains(ctx, c)
	r.reportUnschedulable(ctx, c)
	r.updatePoolStatuses(ctx, c, dispatched.changing)

	return model.Earliest(c.result.Recheck, model.Earliest(c.nextRetry, dispatched.nextTokens))
}
