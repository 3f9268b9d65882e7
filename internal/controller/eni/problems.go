package eni

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/model"
	eniplan "github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// problems sorts a plan's failures by whom they hold up. A failure to clean up holds up nobody.
func (s *instanceState) problems(plan eniplan.Plan) report.Problems {
	problems := report.Problems{
		Slots:     plan.Shortage,
		Firewalls: map[string]*v1alpha1.Problem{},
	}
	maps.Copy(problems.Firewalls, s.refusedFirewalls)
	if facts := s.instance.Facts; facts != nil {
		problems.Groups = facts.Obstacle
	}

	for _, operation := range plan.Operations {
		failure := report.EC2Problem(s.lastError(operation))
		if failure == nil || s.mayYetFit(operation) {
			continue
		}
		joinsGroup := operation.Action == eniplan.SetGroups && operation.Group.ID != ""
		switch {
		case operation.ExternalIP != "":
			problems.Firewalls[operation.ExternalIP] = failure
		case operation.Action == eniplan.CreateGroup:
			// A dedicated interface cannot be made without its group.
			problems.Slots = cmp.Or(problems.Slots, failure)
			problems.Groups = failure
		case joinsGroup:
			problems.Groups = failure
		case providesSlots(operation.Action):
			problems.Slots = cmp.Or(problems.Slots, failure)
		}
	}
	problems.Slots = cmp.Or(problems.Slots, s.newcomersRefusal)
	return problems
}

// mayYetFit reports whether EC2 has refused an operation's rules for the quota, and no plan has given up on them.
func (s *instanceState) mayYetFit(operation eniplan.Operation) bool {
	refused := eip.ClassOf(s.lastError(operation)) == eip.GroupQuotaExceeded
	refusedJustNow := refused && !s.instance.OverQuota[operation.Key()]
	return operation.Action == eniplan.Authorize && (operation.AwaitsRoom || refusedJustNow)
}

func providesSlots(action eniplan.Action) bool {
	switch action {
	case eniplan.CreateInterface, eniplan.AttachInterface, eniplan.DeleteOnTermination, eniplan.AssignIPs:
		return true
	default:
		return false
	}
}

// warnIfStandby records an event if the operation was preparing a standby node. No condition shows such a failure,
// because the address is on another node.
func (r *Reconciler) warnIfStandby(
	ctx context.Context, state *instanceState, operation eniplan.Operation, failure *v1alpha1.Problem,
) {
	object, err := store.Get[v1alpha1.ExternalIP](ctx, client.ObjectKey{Name: operation.ExternalIP}, r.Cache)
	if err != nil || object == nil {
		return
	}
	node := state.instance.Node
	if model.Standby(object) == node && !model.BlockerOf(failure.Reason).Routine() {
		message := fmt.Sprintf("the standby node %q is not prepared: %s", node, failure.Message)
		r.Events.Warning(ctx, object, failure.Reason, message)
	}
}
