// Package derived writes the Services and EndpointSlices that the operator keeps on behalf of another
// object, which is their owner. The service, serviceimport and publication controllers each compute an
// expose.Derived and hand it to [Applier.Apply].
//
// A derived Service's load balancer status makes kube-proxy capture the traffic for the IPs in it. So
// an IP that the owner has lost leaves that status before any other write, which might be refused.
package derived

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/expose"
	"github.com/mooring-eip/mooring/internal/problem"
)

// Applier writes derived Services and their EndpointSlices.
type Applier struct {
	// Client reads the cache, and writes.
	Client client.Client
	// APIReader finds a Service that the cache has yet to see.
	APIReader client.Reader
}

// Result is the outcome of Apply.
type Result struct {
	// Service is the derived Service as the API server has it. It is nil if none is wanted, or if there
	// is a Failure.
	Service *corev1.Service
	// Failure is what a user must put right before the Service can be kept, or nil.
	Failure *v1alpha1.Problem
}

// RequeueAfter returns when to try again after a failure, or 0 if the failure is nil.
func RequeueAfter(failure *v1alpha1.Problem) time.Duration {
	if failure == nil {
		return 0
	}
	return requeue.AfterRefusal
}

// Apply makes an owner's Service and EndpointSlices the wanted ones, and deletes any others that it
// has. If wanted is nil, it deletes them all.
func (a Applier) Apply(ctx context.Context, owner claim.Key, wanted *expose.Derived) (Result, error) {
	service, err := a.applyAsPolicyDemands(ctx, owner, wanted)
	switch {
	case err == nil:
		return Result{Service: service}, nil
	case errors.Is(err, errNameTaken):
		failure := problem.New(v1alpha1.ReasonNameTaken, "%v; delete it, or choose another name", err)
		return Result{Failure: failure}, nil
	case requeue.IsRefused(err), apierrors.IsNotFound(err):
		// NotFound usually means that the namespace does not exist.
		failure := problem.New(v1alpha1.ReasonServiceRefused,
			"the API server refuses the Service that Mooring keeps for this object: %v", err)
		return Result{Failure: failure}, nil
	default:
		return Result{}, err
	}
}

// Remove deletes the Services and EndpointSlices of an owner that is gone or has stopped asking. It
// drops a refusal, because there is no status to show one in.
func (a Applier) Remove(ctx context.Context, owner claim.Key) error {
	_, err := a.Apply(ctx, owner, nil)
	return err
}

// ApplyEndpoints writes only the EndpointSlices, and only if the owner has its Service already. It is
// for a Service that must stay as it is for now, while pods come and go.
func (a Applier) ApplyEndpoints(ctx context.Context, owner claim.Key, wanted *expose.Derived) error {
	existing, err := store.Get[corev1.Service](ctx, client.ObjectKeyFromObject(&wanted.Service), a.Client)
	if err != nil || existing == nil || expose.OwnerOf(existing) != owner {
		return err
	}
	if wanted.HasOwnersAnnotations(existing.Annotations) {
		wanted = wanted.WithOwnersAnnotations()
	}
	return a.applySlices(ctx, owner, wanted.Slices)
}

// applyAsPolicyDemands gives the objects their owner's annotations if the API server refuses them
// without. They then keep those, so that the refusal is not provoked again.
func (a Applier) applyAsPolicyDemands(
	ctx context.Context, owner claim.Key, wanted *expose.Derived,
) (*corev1.Service, error) {
	if wanted == nil {
		return a.apply(ctx, owner, nil)
	}
	existing, err := store.Get[corev1.Service](ctx, client.ObjectKeyFromObject(&wanted.Service), a.Client)
	if err != nil {
		return nil, err
	}
	if existing != nil && wanted.HasOwnersAnnotations(existing.Annotations) {
		return a.apply(ctx, owner, wanted.WithOwnersAnnotations())
	}

	service, err := a.apply(ctx, owner, wanted)
	if requeue.IsRefused(err) {
		if annotated := wanted.WithOwnersAnnotations(); annotated != nil {
			return a.apply(ctx, owner, annotated)
		}
	}
	return service, err
}

// apply deletes the owner's other Services even after an error, since they may capture an IP.
func (a Applier) apply(ctx context.Context, owner claim.Key, wanted *expose.Derived) (*corev1.Service, error) {
	if wanted == nil {
		slicesErr := a.applySlices(ctx, owner, nil)
		othersErr := a.deleteServicesExcept(ctx, owner, client.ObjectKey{})
		return nil, errors.Join(slicesErr, othersErr)
	}

	service, serviceErr := a.applyService(ctx, owner, wanted)
	var slicesErr error
	switch {
	case service != nil:
		// The endpoints must follow the pods even while a change to the Service is refused.
		slicesErr = a.applySlices(ctx, owner, wanted.Slices)
	case errors.Is(serviceErr, errNameTaken):
		// Slices under that name would add the owner's endpoints to someone else's Service.
		slicesErr = a.applySlices(ctx, owner, nil)
	}
	if serviceErr == nil && slicesErr == nil {
		service, serviceErr = a.dropSelector(ctx, service)
	}
	othersErr := a.deleteServicesExcept(ctx, owner, client.ObjectKeyFromObject(&wanted.Service))
	return service, errors.Join(serviceErr, slicesErr, othersErr)
}

// errNameTaken is worded as the end of nameTaken's sentence.
var errNameTaken = errors.New("is not Mooring's for this object, and is left alone")

func nameTaken(kind string, object client.Object) error {
	return fmt.Errorf("the %s %s %w", kind, client.ObjectKeyFromObject(object), errNameTaken)
}
