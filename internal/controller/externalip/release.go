package externalip

import (
	"context"
	"time"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// release is the only way to ReleaseAddress, which cannot be undone. It has the decision made again, by stillRight,
// under the address's lock and on fresh reads of both EC2 and the API server.
//
// The address has been released if both results are nil. The failure is from EC2, and the error from Kubernetes.
func (r *Reconciler) release(
	ctx context.Context, state *reconcileState, id eip.AllocationID, stillRight func(live model.Snapshot) bool,
) (failure *v1alpha1.Problem, err error) {
	backoff := &state.retry.release
	if backoff.Wait(time.Now()) > 0 {
		return releaseProblem(backoff.Err()), nil
	}
	if err := r.EC2Cache.Addresses.Refresh(ctx); err != nil {
		return report.EC2Problem(err), nil
	}

	err = r.Locks.With(ctx, string(id), state.object.Name, func(ctx context.Context) error {
		objects, err := store.ListExternalIPs(ctx, r.APIReader)
		if err != nil {
			return err
		}
		live := r.EC2Cache.Snapshot(objects)
		if !stillRight(live) {
			return requeue.ErrStale
		}

		address := live.Addresses.ByID(id).Address
		refusal, err := r.callEC2(ctx, state, backoff, func() error { return r.EC2.Release(ctx, address) })
		if err != nil {
			return err
		}
		if refusal != nil {
			failure = releaseProblem(backoff.Err())
			return nil
		}
		r.EC2Cache.Addresses.AssumeReleased(id)
		return nil
	})
	return failure, err
}

// releaseProblem explains a failed release. An address that EC2 does not find is no fault, but it may only be too new
// to be found. So the listings decide whether it is gone.
func releaseProblem(err error) *v1alpha1.Problem {
	if eip.ClassOf(err) == eip.NotFound {
		return problem.New(v1alpha1.ReasonDeleting,
			"ec2:ReleaseAddress did not find the address; waiting for EC2's listings to confirm that it is gone")
	}
	return report.EC2Problem(err)
}
