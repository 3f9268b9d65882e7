package eni

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/kube/store"
	eniplan "github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// lockHolder is the name under which this controller takes an instance's lock.
const lockHolder = "interfaces"

// standbyQuotaRetry is the pause before a standby's rules are tried again in a full group. A group that the holders
// have filled is no fault, and calls that kept failing would raise an alert.
const standbyQuotaRetry = 10 * time.Minute

// runOperations runs those of a plan's operations that may run now, and reports whether any succeeded. A failure in
// EC2 holds up only its own operation. Any other error ends the reconcile.
func (r *Reconciler) runOperations(
	ctx context.Context, state *instanceState, operations []eniplan.Operation,
) (progressed bool, err error) {
	state.keepBackoffsOf(operations)

	// An interface or a group is changed once for each plan, because the next operation on it must see the result.
	changed := map[string]bool{}
	for _, operation := range operations {
		resource := cmp.Or(string(operation.Interface.ID), string(operation.Group.ID))
		if changed[resource] || state.mustWait(operation) {
			continue
		}

		err := r.runGuarded(ctx, state, operation)
		_, fromEC2 := errors.AsType[*eip.Error](err)
		switch {
		case err == nil:
			r.recordSuccess(state, operation)
			changed[resource] = true
			progressed = true
		case fromEC2:
			r.recordFailure(ctx, state, operation, err)
		default:
			return progressed, err
		}
	}
	return progressed, nil
}

// mustWait reports whether an operation is held up by its backoff, or by other operations of the plan.
func (s *instanceState) mustWait(operation eniplan.Operation) bool {
	backoff := s.backoffs[operation.Key()]
	return operation.AwaitsRoom || backoff.Wait(time.Now()) > 0
}

// runGuarded runs an operation. Removing a slot would also detach any address that is in it. So such an operation is
// planned again first, on fresh reads and under the lock that placing an address on the instance takes.
func (r *Reconciler) runGuarded(ctx context.Context, state *instanceState, operation eniplan.Operation) error {
	if !operation.Action.RemovesSlots() {
		return r.call(ctx, state, operation)
	}

	if err := r.EC2Cache.Addresses.Refresh(ctx); err != nil {
		return err
	}
	return r.Locks.With(ctx, string(state.instance.ID), lockHolder, func(ctx context.Context) error {
		objects, err := store.ListExternalIPs(ctx, r.APIReader)
		if err != nil {
			return err
		}
		live := eniplan.PlanInstance(r.EC2Cache.Snapshot(objects), state.instance)
		if !hasKey(live.Operations, operation.Key()) {
			return requeue.ErrStale
		}
		return r.call(ctx, state, operation)
	})
}

func (r *Reconciler) recordSuccess(state *instanceState, operation eniplan.Operation) {
	delete(state.backoffs, operation.Key())
	if operation.Action == eniplan.AttachInterface {
		state.justAttached = true
	}
	if operation.Action == eniplan.Revoke {
		state.forgetQuotaRefusals() // What did not fit may do so now.
	}
	r.logFor(state, operation).Info("Changed an instance's interfaces and groups")
}

// recordFailure backs the operation off, and corrects whatever EC2's answer has shown to be wrong.
func (r *Reconciler) recordFailure(ctx context.Context, state *instanceState, operation eniplan.Operation, err error) {
	backoff := state.backoffs[operation.Key()]
	if backoff.Err() == nil {
		r.warnIfStandby(ctx, state, operation, report.EC2Problem(err))
	}
	backoff.Record(time.Now(), err)
	if operation.ForStandby && eip.ClassOf(err) == eip.GroupQuotaExceeded {
		backoff.Postpone(time.Now().Add(standbyQuotaRetry))
	}
	state.backoffs[operation.Key()] = backoff
	r.logFor(state, operation).WithError(err).Warn("An EC2 call failed")

	switch eip.ClassOf(err) {
	case eip.RulesChanged:
		r.EC2Cache.Network.InvalidateGroup(operation.Group.ID)
		r.EC2Cache.Network.ExpectChange()
	case eip.Uncertain:
		r.EC2Cache.Network.ExpectChange()
	case eip.SubnetFull:
		r.InstanceProblems.MarkShortOfSlots(state.instance.ID)
	default:
	}
	if operation.Action == eniplan.AttachInterface {
		state.factsExpire = time.Time{} // The CNI may have taken the device index, or the last free one.
	}
}

func (r *Reconciler) logFor(state *instanceState, operation eniplan.Operation) logrus.FieldLogger {
	return r.Log.WithFields(logrus.Fields{
		"instance":  state.instance.ID,
		"task":      operation.Action,
		"interface": operation.Interface.ID,
		"group":     operation.Group.ID,
	})
}
