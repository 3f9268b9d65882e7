package derived

import (
	"context"
	"errors"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/expose"
)

// applySlices makes an owner's EndpointSlices the wanted ones. It creates before it deletes, so that
// the Service is never without endpoints, and one slice's error does not hold up the others.
func (a Applier) applySlices(ctx context.Context, owner claim.Key, wanted []discoveryv1.EndpointSlice) error {
	unmatched, err := store.ListSlices(ctx, a.Client, store.IndexOwner, owner)
	if err != nil {
		return err
	}
	var errs []error
	for i := range wanted {
		slice := &wanted[i]
		match := slices.IndexFunc(unmatched, func(s discoveryv1.EndpointSlice) bool { return canBecome(&s, slice) })
		if match < 0 {
			errs = append(errs, a.createSlice(ctx, owner, slice))
			continue
		}
		existing := &unmatched[match]
		errs = append(errs, store.Patch(ctx, a.Client, existing, expose.UpdatedSlice(existing, slice)))
		unmatched = slices.Delete(unmatched, match, match+1)
	}
	for i := range unmatched {
		errs = append(errs, store.DeleteIfUnchanged(ctx, a.Client, unmatched[i].DeepCopy()))
	}
	return errors.Join(errs...)
}

// canBecome reports whether a patch can turn one slice into the other. The address type is immutable.
func canBecome(existing, wanted *discoveryv1.EndpointSlice) bool {
	return existing.Namespace == wanted.Namespace &&
		existing.Name == wanted.Name &&
		existing.AddressType == wanted.AddressType
}

func (a Applier) createSlice(ctx context.Context, owner claim.Key, slice *discoveryv1.EndpointSlice) error {
	// If the cache cannot tell, the API server still refuses to create a second slice of that name.
	existing, _ := store.Get[discoveryv1.EndpointSlice](ctx, client.ObjectKeyFromObject(slice), a.Client)
	if existing != nil && expose.OwnerOf(existing) != owner {
		return nameTaken("EndpointSlice", slice)
	}
	return a.Client.Create(ctx, slice.DeepCopy())
}
