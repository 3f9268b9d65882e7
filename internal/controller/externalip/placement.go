package externalip

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/internal/plan/lifecycle"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/internal/retry"
	"github.com/mooring-eip/mooring/pkg/eip"
)

const placementIDLength = 10

// ensurePlacement clears the address for its node, or withdraws a placement that must end. A placement is the entry
// in the status that tells the node's agent to associate the address and set up its routes.
func (r *Reconciler) ensurePlacement(ctx context.Context, state *reconcileState) error {
	if err := r.refreshSnapshot(ctx, state); err != nil {
		return err
	}
	// The association goes into the status first, so that the holder is still known as ours once the placement ends.
	if state.holder.Standing == lifecycle.AsPlaced {
		state.observeAddress()
	}

	if state.address == nil {
		// A listing that lacks the address is no reason to remove its routes. Only a change of node is.
		if !model.PlacedAt(state.object, state.destination.Instance) {
			state.withdrawPlacement()
		}
		return nil
	}

	r.doubtRefusedSlot(state.object)
	r.withdrawIfSlotLost(ctx, state)
	r.explainGoneNode(ctx, state)
	state.findings.Placement = state.knownObstacle()
	if state.findings.Placement == nil {
		if err := r.placeOnDestination(ctx, state); err != nil {
			return err
		}
	}
	blocked := state.findings.Placement != nil
	if blocked && !lifecycle.MayStay(state.snapshot, state.object, state.holder) {
		state.withdrawPlacement()
	}
	return r.refreshSnapshot(ctx, state)
}

// withdrawPlacement removes the placement from the status that is being edited. A suspended object keeps it.
func (s *reconcileState) withdrawPlacement() {
	if !s.object.Spec.Suspend {
		s.object.Status = lifecycle.Unplace(s.snapshot, s.object, s.holder)
	}
}

// doubtRefusedSlot has the listings of an interface believed at once while EC2 refuses to associate an address with
// one of its slots. Another operator may have removed that slot. If this one stayed behind, it would next choose a
// slot that the other has removed in turn.
func (r *Reconciler) doubtRefusedSlot(object *v1alpha1.ExternalIP) {
	placement := object.Status.Placement
	if placement != nil && model.IsSecondary(object) && model.ReadyBlocker(object) == model.RefusedByEC2 {
		r.EC2Cache.Network.InvalidateInterface(model.TargetOf(placement).Interface)
		r.EC2Cache.Network.ExpectChange()
	}
}

// withdrawIfSlotLost ends a placement on a private IP that has gone. A failed listing is no proof that it has.
func (r *Reconciler) withdrawIfSlotLost(ctx context.Context, state *reconcileState) {
	knownFor := r.placementKnownFor(state.object)
	if state.object.Spec.Suspend || !lifecycle.SlotLost(state.snapshot, state.object, state.holder, knownFor) {
		return
	}
	if err := r.EC2Cache.Network.Ensure(ctx); err == nil {
		state.withdrawPlacement()
	}
}

// knownObstacle returns what is known, without asking EC2, to stand in the address's way.
func (s *reconcileState) knownObstacle() *v1alpha1.Problem {
	return cmp.Or(lifecycle.CheckHolder(s.object, *s.address, s.holder), s.destination.Problem)
}

// placeOnDestination makes sure of a placement on the destination, or puts the reason why not in the findings.
func (r *Reconciler) placeOnDestination(ctx context.Context, state *reconcileState) error {
	object := state.object
	placed := model.PlacedAt(object, state.destination.Instance)
	switch {
	case placed && state.holder.Standing == lifecycle.AsPlaced:
		state.retry.inspection = inspection{} // A later repair must look at the instance again.
		return nil
	case object.Spec.Suspend && !placed:
		state.findings.Placement = model.SuspendedProblem()
		return nil
	case object.Spec.Suspend:
		return nil
	}

	instance, obstacle := r.inspectDestination(ctx, state)
	if placed && state.retry.inspection.failed() {
		// The agent may be able to repair what the operator cannot even read.
		instance = model.InstanceUnder(object.Status.Placement)
		obstacle = nil
	}
	if obstacle == nil && !placed {
		// Only a recent listing shows that the target has no other address.
		err := r.EC2Cache.Addresses.Ensure(ctx)
		obstacle = report.EC2Problem(err)
	}
	if err := r.refreshSnapshot(ctx, state); err != nil {
		return err
	}
	target := eni.TargetFor(state.snapshot, object, instance)
	if obstacle == nil {
		obstacle = cmp.Or(
			state.knownObstacle(),
			model.CheckBorderGroup(*state.address, instance.Zone),
			r.checkCNI(ctx, state, target),
			r.checkTarget(state, instance.ID, target),
		)
	}

	state.findings.Placement = obstacle
	switch {
	case obstacle != nil:
		return r.reportObstacle(ctx, state, obstacle)
	case !placed:
		return r.placeUnderLock(ctx, state, instance, target)
	case lifecycle.NeedsRenewal(object, state.holder):
		return r.writePlacement(ctx, state, instance, target)
	default:
		return nil
	}
}

// checkTarget returns why the address cannot go to a private IP, or nil. The target is zero while a Secondary address
// has no slot.
func (r *Reconciler) checkTarget(state *reconcileState, instance eip.InstanceID, target eip.Target) *v1alpha1.Problem {
	if target != (eip.Target{}) {
		return lifecycle.CheckTarget(state.snapshot, state.object, *state.address, target)
	}
	preparing := problem.New(v1alpha1.ReasonPreparingInterface,
		"preparing a private IP on a dedicated interface of node %q", state.object.Spec.NodeName)
	return cmp.Or(r.InstanceProblems.SlotProblem(instance), preparing)
}

// placeUnderLock places the address on a target, unless another address is placed there. The instance's lock makes
// the check and the write one step.
func (r *Reconciler) placeUnderLock(
	ctx context.Context, state *reconcileState, instance eip.Instance, target eip.Target,
) error {
	return r.Locks.With(ctx, string(instance.ID), state.object.Name, func(ctx context.Context) error {
		if err := r.confirmTargetFree(ctx, state, instance.ID, target); err != nil {
			return err
		}
		// The eni controller removes a slot under this lock too, and may just have done so.
		if err := r.refreshSnapshot(ctx, state); err != nil {
			return err
		}
		if eni.TargetFor(state.snapshot, state.object, instance) != target {
			return requeue.ErrStale
		}
		return r.writePlacement(ctx, state, instance, target)
	})
}

// confirmTargetFree returns requeue.ErrStale unless the object's node still runs on the instance, and nothing else
// uses the target.
func (r *Reconciler) confirmTargetFree(
	ctx context.Context, state *reconcileState, instance eip.InstanceID, target eip.Target,
) error {
	object := state.object
	nodes, objects := r.APIReader, r.APIReader
	if state.ticket != nil && state.ticket.IsFresh() && object.Generation <= 1 {
		nodes = r.Client // The node was confirmed a moment ago, when the object was created.
	}
	if state.cacheIsCurrent {
		objects = r.Client
	}

	node, err := store.GetNode(ctx, object.Spec.NodeName, nodes)
	if err != nil {
		return err
	}
	if node == nil || model.InstanceOf(node) != instance {
		return requeue.ErrStale
	}

	onInstance := client.MatchingFields{store.FieldPlacementInstance: string(instance)}
	rivals, err := store.ListExternalIPs(ctx, objects, onInstance)
	if err != nil {
		return err
	}
	for _, rival := range rivals {
		if rival.Name != object.Name && model.TargetOf(rival.Status.Placement) == target {
			return requeue.ErrStale
		}
	}

	// A Service that still shows the private IP in its status would get this address's traffic.
	captured, err := store.CapturedByAnother(ctx, r.Client, target.PrivateIP.String(), claim.KeyOf(object))
	if err != nil {
		return err
	}
	if captured {
		return requeue.ErrStale
	}
	return nil
}

// writePlacement stores a placement with a new ID. The agent acts on it as soon as it is stored.
func (r *Reconciler) writePlacement(
	ctx context.Context, state *reconcileState, instance eip.Instance, target eip.Target,
) error {
	object := state.object
	// The vacancy depends on the placement that is about to be replaced.
	vacancy := lifecycle.Vacancy(object, instance, state.retry.inspection.describedAt)
	object.Status = lifecycle.Place(state.snapshot, object, lifecycle.PlacementRequest{
		ID:          rand.String(placementIDLength),
		Instance:    instance,
		Target:      target,
		Holder:      state.holder,
		AssociateBy: r.AssociateBy,
	})
	object.Status.Placement.Vacancy = vacancy
	if err := r.syncSecondaryPlacement(ctx, state); err != nil {
		return err
	}

	state.retry.associate = retry.Backoff{}
	r.placementKnownFor(object) // This starts the count.
	r.EC2Cache.Addresses.ExpectChange()
	return r.saveStatus(ctx, state)
}
