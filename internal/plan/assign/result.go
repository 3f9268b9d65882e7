package assign

import (
	"cmp"
	"slices"
	"time"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/health"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// Result is what to do about the requests.
type Result struct {
	// Steps are the steps that are due. Those of different pools do not rest on each other. Within a
	// pool, a step may rest on an earlier one that makes room.
	Steps []Step

	// UnschedulableNodes holds, by node name, why a node's request is not served.
	UnschedulableNodes map[string]*v1alpha1.Problem
	// UnschedulableClaims holds why a workload is not served, or a warning for one that is.
	UnschedulableClaims map[claim.Key]*v1alpha1.Problem
	// Undecided holds the nodes and workloads of which there is nothing to say until some steps have
	// been written. One may be about to be served, or its pool may have earlier steps to take.
	Undecided map[claim.Key]bool
	// PoolStatuses holds the pools' statuses by name, except for those that have earlier steps to take.
	PoolStatuses map[string]v1alpha1.ExternalIPPoolStatus

	// Draining names the nodes whose address a successor would get if they were drained.
	// The caller looks at their pods alone, and schedules again with Input.Drained.
	Draining []string
	// GroupsConsulted holds the instances whose entry in Input.NodeGroups the decision has looked for.
	// The caller reads those that are missing or old, and schedules again.
	GroupsConsulted []eip.InstanceID
	// CNIConsulted says the same of Input.CNI.
	CNIConsulted bool
	// Watch holds the nodes to probe.
	Watch []health.WatchedNode
	// Recheck is when time alone will change the decision. It is zero if it never will.
	Recheck time.Time
	// FirstSeen holds since when this operator has seen each fact that a wait is counted from. It
	// is complete even if there are steps, and is to be passed to the next decision.
	FirstSeen map[Fact]time.Time
}

// tell records why a node or a workload is not served. It does nothing for the zero Key.
func (r *Result) tell(key claim.Key, why *v1alpha1.Problem) {
	switch {
	case key.IsNode():
		r.UnschedulableNodes[key.Name] = why
	case key.IsWorkload():
		r.UnschedulableClaims[key] = why
	}
}

// addStep adds a step of the phases that come before the pools' cycles.
func (r *Result) addStep(view *clusterView, step Step) {
	r.Steps = append(r.Steps, view.finish(step))
}

// finish makes a step ready to be written.
func (v *clusterView) finish(step Step) Step {
	step = v.workAroundRefusal(step)
	if step.Verb == FailOver {
		step.Failover = step.After.Name
	}
	if step.After != nil && step.Why != "" {
		model.NoteDeparture(step.After, step.Why)
	}
	return step
}

// explainSteps records what the steps mean for their claimants.
func (r *Result) explainSteps(failures map[StepID]Failure) {
	for _, step := range r.Steps {
		if why := failures[step.ID()].Problem; why != nil {
			r.tell(cmp.Or(claim.KeyOf(step.After), claim.KeyOf(step.Before)), why)
		} else if key := step.NewClaim(); key.IsWorkload() && !step.Paced {
			r.Undecided[key] = true
		}
	}
}

// dropWaitingSteps drops the steps that have failed, and are not due again.
func (r *Result) dropWaitingSteps(failures map[StepID]Failure) {
	r.Steps = slices.DeleteFunc(r.Steps, func(step Step) bool { return failures[step.ID()].Waiting })
}

// watchList collects the nodes to probe.
type watchList struct {
	nodes []health.WatchedNode
	// positions holds each instance's index in nodes.
	positions map[eip.InstanceID]int
}

func (w *watchList) has(instance eip.InstanceID) bool {
	_, listed := w.positions[instance]
	return listed
}

// add has a node probed now and then, and found dead after a silence of failoverAfter.
// A node that is added twice gets the shorter time.
func (w *watchList) add(node *nodeInfo, failoverAfter time.Duration) {
	if node.Instance == "" || node.Lease.Verdict == presence.Terminated {
		return
	}
	if !w.has(node.Instance) {
		w.positions[node.Instance] = len(w.nodes)
		w.nodes = append(w.nodes, health.Watch(node.Object()))
	}
	watched := &w.nodes[w.positions[node.Instance]]
	if watched.FailoverAfter == 0 || failoverAfter < watched.FailoverAfter {
		watched.FailoverAfter = failoverAfter
	}

	// The private IP behind a node's own address comes from EC2, and so is more certain
	// than the one that the Node reports.
	member := node.member
	if member != nil && !model.IsSecondary(member) && member.Status.InstanceID == string(node.Instance) {
		watched.IP = model.ParseIP(member.Status.PrivateIPAddress)
	}
}

// addHolder has a node probed on the terms of its member. A holder that has a successor
// is probed often, because a failover waits for the verdict.
func (w *watchList) addHolder(holder *nodeInfo, hasSuccessor bool) {
	w.add(holder, failoverAfter(holder.member.Spec.FailoverAfter))
	if hasSuccessor && w.has(holder.Instance) {
		w.nodes[w.positions[holder.Instance]].HasSuccessor = true
	}
}
