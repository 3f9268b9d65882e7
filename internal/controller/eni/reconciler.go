package eni

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/sirupsen/logrus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/ec2cache"
	"github.com/mooring-eip/mooring/internal/kube/cni"
	"github.com/mooring-eip/mooring/internal/kube/lock"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/kube/store"
	eniplan "github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// Reconciler keeps each instance's dedicated interfaces and security groups in line with the ExternalIPs.
type Reconciler struct {
	// Cache reads the manager's cache.
	Cache client.Reader
	// APIReader reads the API server, to confirm that a slot is unused before it is removed.
	APIReader   client.Reader
	ExternalIPs store.ExternalIPLister
	Locks       *lock.Locker
	CNI         *cni.Reader

	EC2        EC2
	EC2Cache   *ec2cache.Cache
	NodeGroups *ec2cache.NodeGroups

	// InstanceProblems is where the controller publishes its failures for the other controllers.
	InstanceProblems *report.InstanceProblems
	Events           report.Recorder
	Log              logrus.FieldLogger

	states instanceStates
}

// Reconcile plans one instance's operations and runs them. The request's name is the instance ID.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	requeueAfter, err := r.reconcile(ctx, eip.InstanceID(request.Name))
	return requeue.Result(ctx, requeueAfter, err)
}

func (r *Reconciler) reconcile(ctx context.Context, id eip.InstanceID) (requeueAfter time.Duration, err error) {
	node, err := store.LiveNodeOn(ctx, r.Cache, id)
	if err != nil {
		return 0, err
	}
	nodeName := ""
	if node != nil {
		nodeName = node.Name
	}
	objects, err := r.ExternalIPs(ctx)
	if err != nil {
		return 0, err
	}

	// Most instances need neither an interface nor a group, and must cost no call to EC2.
	if !eniplan.NeedsPlan(r.EC2Cache.Snapshot(objects), eniplan.Instance{ID: id, Node: nodeName}) {
		known := r.states.forget(id)
		if known {
			r.InstanceProblems.Set(id, report.Problems{})
		}
		return 0, nil
	}
	state := r.states.get(id)

	if failure := r.ensureListings(ctx); failure != nil {
		r.InstanceProblems.Set(id, report.Problems{Slots: failure, Groups: failure})
		return requeue.WhileWaiting, nil
	}

	state.instance.Node = nodeName
	r.checkPrimaryFirewall(ctx, state, node, objects)
	r.checkCNI(ctx, state, objects)
	plan := r.plan(ctx, state, objects)
	if plan.Shortage != nil && !state.factsUnavailable {
		r.InstanceProblems.MarkShortOfSlots(id)
	}

	progressed, err := r.runOperations(ctx, state, plan.Operations)
	// A refusal of rules changes the plan, and only the next plan says whether it is a fault.
	if !maps.Equal(state.quotaRefusals(), state.instance.OverQuota) {
		progressed = true
	}
	r.InstanceProblems.Set(id, state.problems(plan))
	r.warnOfConflict(ctx, state, node)
	return state.nextReconcile(plan, progressed), err
}

// ensureListings makes sure of recent listings. That includes the addresses, since without them a slot that has an
// address would look free.
func (r *Reconciler) ensureListings(ctx context.Context) *v1alpha1.Problem {
	addressesErr := r.EC2Cache.Addresses.Ensure(ctx)
	networkErr := r.EC2Cache.Network.Ensure(ctx)
	return report.EC2Problem(cmp.Or(addressesErr, networkErr))
}

// plan decides what to do about the instance. It asks EC2 about the instance only if the decision depends on that.
func (r *Reconciler) plan(ctx context.Context, state *instanceState, objects []*v1alpha1.ExternalIP) eniplan.Plan {
	if time.Now().After(state.factsExpire) {
		state.instance.Facts = nil
	}
	state.instance.OverQuota = state.quotaRefusals()
	plan := eniplan.PlanInstance(r.EC2Cache.Snapshot(objects), state.instance)
	if plan.NeedsFacts {
		r.readFacts(ctx, state)
		plan = eniplan.PlanInstance(r.EC2Cache.Snapshot(objects), state.instance)
	}
	state.instance.UnusedSince = plan.UnusedSince
	return plan
}

// nextReconcile returns when to plan again if no event comes first, or 0.
func (s *instanceState) nextReconcile(plan eniplan.Plan, progressed bool) time.Duration {
	switch {
	case progressed:
		return time.Nanosecond // What has been done may allow the next operation at once.
	case len(plan.Operations) > 0 || plan.Shortage != nil || len(s.refusedFirewalls) > 0 || s.newcomersRefusal != nil:
		return requeue.WhileWaiting
	case !plan.Recheck.IsZero():
		return max(time.Until(plan.Recheck), time.Millisecond)
	default:
		return 0
	}
}
