package derived

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/expose"
)

// Earlier releases gave a derived Service its owner's selector. Such a Service is changed in place, and
// is never without endpoints: first it gets the copies, then it loses its selector, and last what
// Kubernetes kept for that selector is deleted.

// dropSelector returns the Service without a selector. Its EndpointSlices must have been written.
func (a Applier) dropSelector(ctx context.Context, service *corev1.Service) (*corev1.Service, error) {
	after := service.DeepCopy()
	after.Spec.Selector = nil
	return after, store.Patch(ctx, a.Client, service, after)
}

// RemoveLeftovers deletes what Kubernetes kept for a derived Service's selector, once that is gone.
// Kubernetes neither updates nor deletes it, so it would go on leading traffic to pods that have ended.
func (a Applier) RemoveLeftovers(ctx context.Context, service *corev1.Service) error {
	if len(service.Spec.Selector) > 0 {
		return nil
	}
	all, err := store.ListSlices(ctx, a.Client, store.IndexSubject, claim.ServiceKey(service.Namespace, service.Name))
	if err != nil {
		return err
	}
	leftovers := slices.DeleteFunc(all, func(slice discoveryv1.EndpointSlice) bool {
		return !expose.KeptForSelector(&slice) && !expose.MirrorsEndpoints(&slice)
	})
	if len(leftovers) == 0 {
		return nil
	}

	// The Endpoints object goes first, or Kubernetes would mirror it into another slice.
	endpoints := store.MetadataOf(corev1.SchemeGroupVersion.WithKind("Endpoints"))
	endpoints.Namespace = service.Namespace
	endpoints.Name = service.Name
	if err := a.Client.Delete(ctx, endpoints); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the Endpoints %s: %w", service.Name, err)
	}
	var errs []error
	for i := range leftovers {
		errs = append(errs, store.DeleteIfUnchanged(ctx, a.Client, leftovers[i].DeepCopy()))
	}
	return errors.Join(errs...)
}
