package externalip

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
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
	"github.com/mooring-eip/mooring/internal/plan/lifecycle"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/internal/stopwatch"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// EC2 is the calls that the controller makes itself. It reads EC2 through package ec2cache.
type EC2 interface {
	Allocate(ctx context.Context, request eip.AllocateRequest) (eip.Address, error)
	Associate(ctx context.Context, request eip.AssociateRequest) (eip.AssociationID, error)
	Disassociate(ctx context.Context, id eip.AssociationID) error
	Release(ctx context.Context, address eip.Address) error
}

// Leadership lets the operator step down before it takes the address off its own node, which may cut it off from the
// API server and from EC2.
type Leadership interface {
	// StepDownFor ends this operator's term and returns true, if another replica should end the association instead.
	StepDownFor(node string, association eip.AssociationID) bool
}

// Reconciler takes each ExternalIP through its life.
type Reconciler struct {
	// Client reads the cache, and writes.
	Client client.Client
	// APIReader reads the API server, to confirm a decision before it is acted on.
	APIReader   client.Reader
	OwnWrites   *store.OwnWrites
	ExternalIPs store.ExternalIPLister
	Locks       *lock.Locker
	Leases      lease.Client
	CNI         *cni.Reader

	EC2      EC2
	EC2Cache *ec2cache.Cache
	// Limiter paces the calls to AllocateAddress.
	Limiter *pace.Limiter

	// InstanceProblems says why the eni controller cannot provide a slot or a firewall.
	InstanceProblems *report.InstanceProblems
	Leadership       Leadership
	Events           report.Recorder
	Metrics          *report.Metrics
	Log              logrus.FieldLogger

	// AssociateBy says who calls AssociateAddress.
	AssociateBy model.AssociateBy
	// StartupTaint is put back on a node that loses its address. It may be empty.
	StartupTaint string

	retryStates retryStates
	// waits measures how long this operator has known of what an object records.
	waits stopwatch.Set[recordedEvent]
}

// Reconcile brings one ExternalIP as near to its spec as it can get now.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object, err := store.Get[v1alpha1.ExternalIP](ctx, request.NamespacedName, r.Client)
	if err != nil {
		return reconcile.Result{}, err
	}
	if object == nil {
		r.Limiter.Cancel(request.Name)
		r.retryStates.forget(request.Name)
		return reconcile.Result{}, nil
	}
	// The write that the cache has yet to show will cause another reconcile.
	if r.OwnWrites.Supersede(object) {
		return reconcile.Result{}, nil
	}
	state := newReconcileState(object, r.retryStates.get(object), r.Log)

	// An object that waits for its turn to allocate has nothing to do until then, unless its spec has changed.
	delay := r.Limiter.Delay(object.Name)
	if delay > 0 && object.Status.ObservedGeneration == object.Generation {
		return reconcile.Result{RequeueAfter: delay}, nil
	}
	defer r.Limiter.Done(object.Name)

	err = client.IgnoreNotFound(r.reconcile(ctx, state))
	if err == nil && state.allocationDelay == 0 {
		r.Limiter.Cancel(object.Name) // If it was waiting for a turn, it has found that it needs none.
	}
	return requeue.Result(ctx, state.requeueAfter(), err)
}

// reconcile runs the steps in order. Each step does nothing if its work is done, or cannot be done yet.
func (r *Reconciler) reconcile(ctx context.Context, state *reconcileState) error {
	// EC2 has no record of a routed address, so there is only a status to write.
	if state.object.Spec.Routed {
		state.object.Status = lifecycle.RoutedStatus(state.object, time.Now())
		return r.updateStatus(ctx, state)
	}

	managed, err := r.ensureFinalizer(ctx, state)
	if err != nil || !managed {
		return err
	}
	if left, err := r.leaveToAssignment(ctx, state); err != nil || left {
		return err
	}
	if err := r.observe(ctx, state); err != nil {
		return err
	}
	if err := r.ensureAddress(ctx, state); err != nil {
		return err
	}
	if err := r.ensurePlacement(ctx, state); err != nil {
		return err
	}
	if err := r.syncSecondaryPlacement(ctx, state); err != nil {
		return err
	}
	if err := r.disassociate(ctx, state); err != nil {
		return err
	}
	if err := r.associate(ctx, state); err != nil {
		return err
	}
	if err := r.releaseTwin(ctx, state); err != nil {
		return err
	}
	if err := r.reclaim(ctx, state); err != nil {
		return err
	}

	switch {
	case state.mayBeRemoved():
		err = r.removeFinalizer(ctx, state)
	case !r.reportIsAboutToCome(state):
		err = r.saveStatus(ctx, state)
	}
	state.pollIfUnsettled()
	if err != nil {
		return err
	}
	return r.reportSetUp(ctx, state)
}
