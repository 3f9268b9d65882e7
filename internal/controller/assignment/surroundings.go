package assignment

import (
	"context"
	"slices"
	"time"

	"github.com/mooring-eip/mooring/internal/plan/assign"
)

// surroundingsTimeout bounds how long a cycle waits for what nothing watches. It then decides on what it knew, and the
// eni controller still refuses whatever would do harm.
const surroundingsTimeout = time.Second

// learnSurroundings reads what a cycle's decision has consulted and no cache follows, unless that was read lately. It
// reports whether it has updated the cycle's input. A failover waits for none of it.
func (r *Reconciler) learnSurroundings(ctx context.Context, c *cycle) (learned bool) {
	if slices.ContainsFunc(c.result.Steps, func(step assign.Step) bool { return step.Failover != "" }) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, surroundingsTimeout)
	defer cancel()

	if refreshed := r.NodeGroups.Refresh(ctx, c.result.GroupsConsulted); refreshed {
		c.input.NodeGroups = r.NodeGroups.Known()
		learned = true
	}
	if c.result.CNIConsulted {
		settings, _ := r.CNI.Get(ctx) // After an error, these are the last that were read.
		learned = learned || settings != c.input.CNI
		c.input.CNI = settings
	}
	return learned
}
