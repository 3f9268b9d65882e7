package derived

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/expose"
)

// applyService writes the Service and then its status, and returns it as the API server has it. Beside
// an error, it returns nil only if the owner is not known to have that Service.
func (a Applier) applyService(ctx context.Context, owner claim.Key, wanted *expose.Derived) (*corev1.Service, error) {
	service, err := store.Get[corev1.Service](ctx, client.ObjectKeyFromObject(&wanted.Service), a.Client, a.APIReader)
	switch {
	case err != nil:
		return nil, err
	case service == nil:
		return a.createService(ctx, wanted)
	case expose.OwnerOf(service) == owner:
		return a.updateService(ctx, service, wanted)
	default:
		return nil, nameTaken("Service", service)
	}
}

func (a Applier) createService(ctx context.Context, wanted *expose.Derived) (*corev1.Service, error) {
	service := wanted.Service.DeepCopy()
	service.Status = corev1.ServiceStatus{}
	if err := a.Client.Create(ctx, service); err != nil {
		return nil, err
	}
	return a.captureIPs(ctx, service, wanted)
}

func (a Applier) updateService(
	ctx context.Context, service *corev1.Service, wanted *expose.Derived,
) (*corev1.Service, error) {
	// The lost IPs go first, because the API server may refuse the new spec.
	service, err := a.withdrawIPsExcept(ctx, service, wanted.Service.Status.LoadBalancer.Ingress)
	if err != nil {
		return service, err
	}
	updated := wanted.Updated(service)
	err = store.Patch(ctx, a.Client, service, updated)
	switch {
	case err == nil:
		return a.captureIPs(ctx, updated, wanted)
	case requeue.IsRefused(err) && equality.Semantic.DeepEqual(service.Spec, updated.Spec):
		// A label that is refused must not keep a failover from working.
		captured, captureErr := a.captureIPs(ctx, service, wanted)
		return captured, cmp.Or(captureErr, err)
	default:
		return service, err
	}
}

// captureIPs gives a Service the wanted load balancer status, and returns it as it then is.
func (a Applier) captureIPs(
	ctx context.Context, service *corev1.Service, wanted *expose.Derived,
) (*corev1.Service, error) {
	captured := service.DeepCopy()
	captured.Status.LoadBalancer = *wanted.Service.Status.LoadBalancer.DeepCopy()
	return captured, store.PatchStatus(ctx, a.Client, service, captured)
}

// withdrawIPsExcept removes every other IP from a Service's status, and returns the Service as it then is.
func (a Applier) withdrawIPsExcept(
	ctx context.Context, service *corev1.Service, kept []corev1.LoadBalancerIngress,
) (*corev1.Service, error) {
	isLost := func(shown corev1.LoadBalancerIngress) bool {
		return !slices.ContainsFunc(kept, func(k corev1.LoadBalancerIngress) bool { return k.IP == shown.IP })
	}
	after := service.DeepCopy()
	after.Status.LoadBalancer.Ingress = slices.DeleteFunc(after.Status.LoadBalancer.Ingress, isLost)
	return after, store.PatchStatus(ctx, a.Client, service, after)
}

// DeleteService deletes a derived Service. It empties the status first, because a tenant's finalizer
// may keep the Service, which would then go on capturing its IPs.
func (a Applier) DeleteService(ctx context.Context, service *corev1.Service) error {
	service, err := a.withdrawIPsExcept(ctx, service, nil)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if service.DeletionTimestamp != nil {
		return nil
	}
	return store.DeleteIfUnchanged(ctx, a.Client, service)
}

func (a Applier) deleteServicesExcept(ctx context.Context, owner claim.Key, kept client.ObjectKey) error {
	owned, err := store.ListServices(ctx, a.Client, client.MatchingFields{store.IndexOwner: owner.String()})
	if err != nil {
		return err
	}
	var errs []error
	for i := range owned {
		if client.ObjectKeyFromObject(&owned[i]) != kept {
			errs = append(errs, a.DeleteService(ctx, &owned[i]))
		}
	}
	return errors.Join(errs...)
}
