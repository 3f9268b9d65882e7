// Package service shows each LoadBalancer Service its address, and leads that address to its endpoints.
//
// It watches Services, EndpointSlices, the ExternalIPs that Services claim, and the reasons why a claim
// goes without. It writes the derived Service and its EndpointSlices first. It then writes the Service's
// own annotations, spec.externalIPs and status, and records events on it.
//
// The assignment controller decides which address a Service gets. reconciler.go finds that address, and
// show.go writes it on the Service.
package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/kube/derived"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/expose"
	"github.com/mooring-eip/mooring/internal/report"
)

const workers = 16

// Reconciler keeps each Service, and its derived Service, in step with its address.
type Reconciler struct {
	// Client reads the cache, and writes.
	Client client.Client
	// APIReader confirms a change of address before it is written.
	APIReader client.Reader
	OwnWrites *store.OwnWrites
	Derived   derived.Applier
	Events    report.Recorder
	// Unschedulable says why a Service has no address.
	Unschedulable *report.UnschedulableClaims

	serviceWrites store.RecentWrites
}

// SetupWithManager adds the controller to a manager.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&corev1.Service{}).
		Watches(&corev1.Service{}, store.EnqueueOwner(v1alpha1.ClaimService)).
		Watches(&discoveryv1.EndpointSlice{}, store.EnqueueOwner(v1alpha1.ClaimService)).
		Watches(&discoveryv1.EndpointSlice{}, store.EnqueueSubject(v1alpha1.ClaimService)).
		Watches(&v1alpha1.ExternalIP{}, store.EnqueueClaimant(v1alpha1.ClaimService)).
		WatchesRawSource(source.Func(r.watchUnschedulable)).
		WithOptions(requeue.Options(workers)).
		Complete(r)
}

// watchUnschedulable enqueues each Service whose reason for going without changes. The reasons that
// were set before it subscribes are not missed, because every Service's first reconcile comes later.
func (r *Reconciler) watchUnschedulable(_ context.Context, queue requeue.Queue) error {
	r.Unschedulable.Subscribe(func(key claim.Key) {
		requeue.AddAll(queue, store.Requests(v1alpha1.ClaimService, key))
	})
	return nil
}

// Reconcile brings one Service up to date, or cleans up after it.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	after, err := r.sync(ctx, claim.ServiceKey(request.Namespace, request.Name))
	return requeue.Result(ctx, after, client.IgnoreNotFound(err))
}

func (r *Reconciler) sync(ctx context.Context, key claim.Key) (requeueAfter time.Duration, err error) {
	service, err := store.Get[corev1.Service](ctx, store.ObjectKey(key), r.Client)
	switch {
	case err != nil:
		return 0, err
	case service == nil:
		return 0, r.Derived.Remove(ctx, key)
	case r.serviceWrites.Supersede(service):
		return 0, nil
	case expose.Disowned(service):
		return 0, r.Derived.DeleteService(ctx, service)
	case expose.IsDerived(service):
		return 0, errors.Join(r.Derived.RemoveLeftovers(ctx, service), r.Derived.Remove(ctx, key))
	case claim.ServiceServed(service), expose.HasOperatorMarks(service):
		return r.syncAddress(ctx, key, service)
	default:
		return 0, r.Derived.Remove(ctx, key)
	}
}

// syncAddress handles a Service that Mooring serves, or that still has marks from when it did.
func (r *Reconciler) syncAddress(
	ctx context.Context, key claim.Key, service *corev1.Service,
) (requeueAfter time.Duration, err error) {
	assigned, err := r.findAddress(ctx, key, service)
	if err != nil {
		return 0, err
	}
	endpointSlices, err := store.ListSlices(ctx, r.Client, store.IndexSubject, key)
	if err != nil {
		return 0, err
	}
	if assigned.undecided {
		endpoints := expose.EndpointsForService(service, endpointSlices)
		return assigned.RequeueAfter, r.Derived.ApplyEndpoints(ctx, key, endpoints)
	}

	member := assigned.Member
	applied, applyErr := r.Derived.Apply(ctx, key, expose.DerivedForService(service, member, endpointSlices))
	// After an error the status can wait, unless it must change its address: a Service must not go on
	// showing an address that it has lost.
	showsItsAddress := member != nil && member.Status.PublicIPAddress == claim.ShownIP(service)
	if applyErr != nil && showsItsAddress {
		return 0, applyErr
	}

	failure := cmp.Or(applied.Failure, assigned.unsupported)
	showErr := r.show(ctx, service, member, assigned.refusal, failure)
	return cmp.Or(assigned.RequeueAfter, derived.RequeueAfter(failure)), errors.Join(applyErr, showErr)
}

// assignment is what the assignment controller has decided for one Service.
type assignment struct {
	store.Holding

	// undecided is true if the Service must stay as it is until the assignment controller has decided.
	undecided bool
	// refusal is why the Service goes without an address, or a warning about the one that it has.
	refusal *v1alpha1.Problem
	// unsupported is why the member's kind of address cannot serve the Service as it asks.
	unsupported *v1alpha1.Problem
}

func (r *Reconciler) findAddress(ctx context.Context, key claim.Key, service *corev1.Service) (assignment, error) {
	refusal, refusalsKnown := r.Unschedulable.Get(key)
	claimant, claims := claim.ServiceClaimant(service)
	if !claims {
		return assignment{refusal: refusal}, nil
	}

	// A Service that has lost its member may be about to get the same address back, so it goes on
	// showing that address until it is refused.
	member, err := store.MemberOf(ctx, r.Client, key, claimant.KnownIP())
	if err != nil {
		return assignment{}, err
	}
	lostItsMember := member == nil && claimant.Shown != ""
	// A new member gets its status in a moment, and the Service then needs only one write.
	memberIsNew := member != nil && member.Spec.Routed && member.Status.State == ""
	if (lostItsMember || memberIsNew) && refusal == nil {
		return assignment{undecided: true}, nil
	}

	holding, err := store.HeldBy(ctx, r.Client, r.APIReader, r.OwnWrites, claimant, claimant.Shown)
	if err != nil {
		return assignment{}, err
	}
	assigned := assignment{
		Holding:   holding,
		undecided: holding.Member == nil && !refusalsKnown,
		refusal:   refusal,
	}
	if holding.Member != nil {
		assigned.unsupported = claimant.Unsupported(holding.Member.Spec.Routed)
	}
	return assigned, nil
}
