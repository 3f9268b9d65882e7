package assign

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/health"
	"github.com/mooring-eip/mooring/internal/presence"
)

// defaultFailoverAfter applies where neither a pool nor an object says otherwise.
const defaultFailoverAfter = 10 * time.Second

func failoverAfter(setting *metav1.Duration) time.Duration {
	if setting == nil {
		return defaultFailoverAfter
	}
	return setting.Duration
}

// failoverPolicy says when an address leaves its node, and which nodes may succeed that
// node. A pool of nodes, a floating address and a Service all go by it. Its fields are the
// ways in which they differ.
type failoverPolicy struct {
	// eligible, if set, makes an address leave a node for which it returns false. A pool
	// leaves it unset, because no edit to a pool takes an address from a node.
	eligible func(*corev1.Node) bool
	// leaveFullNode makes an address give up waiting for room on the node that it was given.
	leaveFullNode bool
	// leaveOnNotice makes an address leave a node that EC2 is about to take away, without
	// waiting for a drain.
	leaveOnNotice bool
	// leaveWhenMarked makes it leave any node that is marked for removal in that way.
	leaveWhenMarked bool
	// acceptsStartingNode lets a node succeed that has no agent yet, or says that it is NotReady, if
	// no healthy one waits. A pool sets it, because a new node may be so for want of a public IP.
	acceptsStartingNode bool
}

// moveCause is why an address leaves its node. A greater value is more urgent.
type moveCause int

const (
	noCause moveCause = iota
	holderMarked
	// holderUnderNotice is more urgent than a cordon, because a notice has a deadline.
	holderUnderNotice
	holderDrained
	// holderOutOfRules means that the holder's other addresses leave no room for this one's firewall.
	holderOutOfRules
	// holderNotServing means that the holder has been given the address, and does not set it up.
	holderNotServing
	holderUnable
	holderIneligible
	holderDead
)

// causeToMove returns the most urgent reason for a holder to give up its address, given
// that it has a successor.
func (p failoverPolicy) causeToMove(view *clusterView, holder *nodeInfo) moveCause {
	blocker := arrivalBlocker(holder)
	switch {
	case isDead(view.clock, holder):
		return holderDead
	case p.eligible != nil && !p.eligible(holder.Object()):
		return holderIneligible
	case blocker.NodeUnsuitable() || (p.leaveFullNode && blocker == model.NodeFull):
		return holderUnable
	case failsToServe(view, holder):
		return holderNotServing
	case !health.Disrupted(holder.Node):
		return noCause
	case view.input.Drained[holder.Name]:
		return holderDrained
	case p.leaveOnNotice && holder.Lease.Notice != "":
		return holderUnderNotice
	case p.leaveWhenMarked:
		return holderMarked
	default:
		return noCause
	}
}

// acceptsSuccessor reports whether a node is healthy enough to be given the address of a holder,
// which may be nil.
func (p failoverPolicy) acceptsSuccessor(node, holder *nodeInfo) bool {
	switch {
	case health.Disrupted(node.Node):
		return false
	case node.fitness == health.Starting:
		return p.acceptsStartingNode
	case node.fitness == health.Troubled:
		// The trouble may be over, and with such a holder there is nothing to lose by trying.
		return holder != nil && (health.Failed(holder.Node) || lacksAgentAndService(holder))
	default:
		return node.fitness == health.Healthy
	}
}

// lacksAgentAndService reports whether a holder's address does not serve, and no agent is there to set it up.
func lacksAgentAndService(holder *nodeInfo) bool {
	return health.AgentMissing(holder.Lease) && !model.IsReady(holder.member)
}

// isDead reports whether a holder has been dead for as long as its member demands. One node
// can hold addresses that differ in failoverAfter, and its verdict comes after the shortest.
func isDead(clock *deadlineClock, holder *nodeInfo) bool {
	if holder.Lease.Verdict == presence.Dead {
		remaining := failoverAfter(holder.member.Spec.FailoverAfter) - holder.Lease.SilentFor
		return clock.hasLasted(deadFact(holder.Instance, holder.Lease), remaining)
	}
	return health.Failed(holder.Node)
}

// reportTime is how long an address that is not Ready waits for an agent that does not answer.
const reportTime = 5 * time.Second

// failsToServe reports whether an address is not Ready because of its holder's agent or set-up. An
// address that is Ready never leaves for that, because traffic does not depend on the agent.
func failsToServe(view *clusterView, holder *nodeInfo) bool {
	member := holder.member
	if !model.StatusIsCurrent(member) {
		return false
	}
	switch blocker := model.ReadyBlocker(member); {
	case blocker == model.AwaitingAgent || blocker == model.InstanceNotRunning:
		return holder.agentAbsent && view.clock.hasLasted(notReadyFact(member), reportTime)
	case blocker == model.GroupRefused:
		return true
	case blocker.NodeFaulty():
		return health.PassedOver(holder.Lease, view.snapshot.Now)
	default:
		return false
	}
}

// arrivalBlocker returns what keeps a member's address from reaching the node that it was
// given to. Nothing does once the address is there.
func arrivalBlocker(holder *nodeInfo) model.Blocker {
	if holder.member.Status.NodeName == holder.Name {
		return model.NotBlocked
	}
	return model.PlacementBlocker(holder.member)
}

// verb returns the kind of step that a move for this cause is.
func (c moveCause) verb() Verb {
	if c == holderDead {
		return FailOver
	}
	return HandOver
}

// explain words a move for the user.
func (c moveCause) explain(holder, successor *nodeInfo) string {
	var why string
	switch c {
	case holderDead:
		why = health.FailureReason(holder.Node)
	case holderIneligible:
		why = "is no longer eligible"
	case holderUnable:
		why = fmt.Sprintf("cannot take it (%s)", model.ReadyReason(holder.member))
	case holderNotServing:
		why = fmt.Sprintf("has not set it up (%s)", model.ReadyReason(holder.member))
	case holderOutOfRules:
		why = "has no room for its firewall's rules"
	case holderDrained:
		why = health.DisruptionReason(holder.Node) + " and is drained"
	default:
		why = health.DisruptionReason(holder.Node)
	}
	return fmt.Sprintf("node %q %s, so the address goes to node %q", holder.Name, why, successor.Name)
}
