package eni

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	eniplan "github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/internal/report"
)

// checkPrimaryFirewall finds out whether the instance's primary interface may join the group of a Primary address's
// firewall, and notes the answer in the state. The node is nil if it is gone.
func (r *Reconciler) checkPrimaryFirewall(
	ctx context.Context, state *instanceState, node *corev1.Node, objects []*v1alpha1.ExternalIP,
) {
	state.instance.MayJoinGroup = false
	state.refusedFirewalls = nil

	waiting, joined := eniplan.PrimaryFirewalls(r.EC2Cache.Snapshot(objects), state.instance.ID)
	switch {
	case node == nil:
	case len(waiting) > 0:
		refusal := r.whyNoGroup(ctx, node)
		state.instance.MayJoinGroup = refusal == nil
		state.harmChecked = refusal == nil
		if refusal != nil {
			state.refusedFirewalls = map[string]*v1alpha1.Problem{}
			for _, object := range waiting {
				state.refusedFirewalls[object.Name] = refusal
			}
		}
	case len(joined) > 0 && !state.harmChecked:
		state.harmChecked = true
		r.warnOfHarm(ctx, node, joined)
	}
}

// whyNoGroup returns why the node's primary interface must not join another group, or why that cannot be told yet.
func (r *Reconciler) whyNoGroup(ctx context.Context, node *corev1.Node) *v1alpha1.Problem {
	if refusal := model.CheckMayJoinGroup(node, nil); refusal != nil {
		return refusal
	}
	groups, err := r.NodeGroups.Get(ctx, model.InstanceOf(node))
	switch {
	case err != nil:
		return report.EC2Problem(err)
	case len(groups) == 0:
		return problem.New(v1alpha1.ReasonApplyingFirewall,
			"waiting for EC2 to list the security groups of node %q", node.Name)
	default:
		return model.CheckMayJoinGroup(node, groups)
	}
}

// warnOfHarm records events if a node is in a group that it would not be put into now. The group stays, because
// taking it away would close ports that are in use.
func (r *Reconciler) warnOfHarm(ctx context.Context, node *corev1.Node, joined []*v1alpha1.ExternalIP) {
	harm := r.whyNoGroup(ctx, node)
	if harm == nil || model.BlockerOf(harm.Reason) != model.GroupRefused {
		return
	}
	message := "the firewall is in place and stays, but " + harm.Message
	r.Events.Warning(ctx, node, harm.Reason, message)
	for _, object := range joined {
		r.Events.Warning(ctx, object, harm.Reason, message)
	}
}
