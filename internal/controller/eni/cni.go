package eni

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	eniplan "github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/internal/problem"
)

// checkCNI finds out whether the addresses that have never served may be given slots on the instance, and notes the
// answer in the state. It reads nothing unless such an address waits for one.
func (r *Reconciler) checkCNI(ctx context.Context, state *instanceState, objects []*v1alpha1.ExternalIP) {
	state.instance.AdmitsNewcomers = false
	state.newcomersRefusal = nil
	if !eniplan.AllotSlots(r.EC2Cache.Snapshot(objects), state.instance.ID, state.instance.Node).NewcomerWaits() {
		return
	}

	settings, err := r.CNI.Get(ctx)
	state.newcomersRefusal = settings.Conflict
	if err != nil && settings.Conflict == nil {
		r.Log.WithError(err).Warn("Could not read the settings of the cluster's network plugins")
		state.newcomersRefusal = problem.New(v1alpha1.ReasonPreparingInterface,
			"waiting for the API server to show the settings of the cluster's network plugins")
	}
	state.instance.AdmitsNewcomers = state.newcomersRefusal == nil
}

// warnOfConflict records an event if a node has been given an interface in spite of the network plugin's settings.
// That happens for an address that has served, whose failover must go on working. The node may be nil.
func (r *Reconciler) warnOfConflict(ctx context.Context, state *instanceState, node *corev1.Node) {
	justAttached := state.justAttached
	state.justAttached = false
	if !justAttached || node == nil {
		return
	}
	settings, _ := r.CNI.Get(ctx) // Only a warning is lost.
	if conflict := settings.Conflict; conflict != nil {
		r.Events.Warning(ctx, node, conflict.Reason,
			"an interface was attached for an address that serves already, but "+conflict.Message)
	}
}
