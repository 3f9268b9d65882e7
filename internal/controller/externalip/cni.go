package externalip

import (
	"context"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// checkCNI returns why a Secondary address that has never served may not take a slot, or nil. The eni controller makes
// no slot for such an address, but a node may have one to spare, or one that it keeps as a standby.
func (r *Reconciler) checkCNI(ctx context.Context, state *reconcileState, target eip.Target) *v1alpha1.Problem {
	isThereAlready := target != (eip.Target{}) && state.address.Association.Target == target
	if !model.IsSecondary(state.object) || !eni.IsNewcomer(state.object) || isThereAlready {
		return nil
	}
	settings, _ := r.CNI.Get(ctx) // After an error, these are the last that were read.
	return settings.Conflict
}
