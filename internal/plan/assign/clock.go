package assign

import (
	"time"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// A time that is stored in an object is on the clock of whoever wrote it, which may be minutes
// off. So each wait is counted from when this operator first saw the fact that it is about.

// Fact is something that holds for a while, and that a wait is counted from.
type Fact struct {
	kind    factKind
	subject string
	// occasion tells one time that the fact held from the next.
	occasion int64
}

type factKind int

const (
	factDead factKind = iota
	factRollCall
	factUnreachable
	factNotReady
	factIdle
	factAbsent
)

func deadFact(instance eip.InstanceID, lease presence.State) Fact {
	return Fact{kind: factDead, subject: string(instance), occasion: lease.Silent.UnixNano()}
}

func rollCallFact(instance eip.InstanceID) Fact {
	return Fact{kind: factRollCall, subject: string(instance)}
}

func unreachableFact(node string) Fact {
	return Fact{kind: factUnreachable, subject: node}
}

// notReadyFact begins anew with each edit and each placement, although Ready is false throughout.
func notReadyFact(object *v1alpha1.ExternalIP) Fact {
	subject := string(object.UID)
	if placement := object.Status.Placement; placement != nil {
		subject += placement.ID
	}
	return Fact{kind: factNotReady, subject: subject, occasion: object.Generation}
}

func idleFact(spare *v1alpha1.ExternalIP) Fact {
	return Fact{kind: factIdle, subject: string(spare.UID), occasion: spare.Status.IdleSince.Unix()}
}

// absentFact says that something which kept an object's address in its place has gone.
func absentFact(object *v1alpha1.ExternalIP) Fact {
	return Fact{kind: factAbsent, subject: string(object.UID)}
}

// deadlineClock compares deadlines with the snapshot's time. It remembers the earliest
// deadline that had not passed, because the decision must be made again at that time.
type deadlineClock struct {
	now  time.Time
	next time.Time

	// seenBefore holds the facts of the last decision, and seen those of this one. A fact that
	// this decision does not note has ended.
	seenBefore map[Fact]time.Time
	seen       map[Fact]time.Time
}

// newDeadlineClock notes the facts that hold whether or not this decision comes to ask about them.
func newDeadlineClock(snapshot model.Snapshot, input Input) *deadlineClock {
	c := &deadlineClock{now: snapshot.Now, seenBefore: input.FirstSeen, seen: map[Fact]time.Time{}}
	for instance, lease := range input.Leases {
		if lease.Verdict == presence.Dead {
			c.note(deadFact(instance, lease))
		}
		if lease.Ping == presence.RollCall {
			c.note(rollCallFact(instance))
		}
	}
	for i := range input.Nodes {
		if node := &input.Nodes[i]; model.Unreachable(node) {
			c.note(unreachableFact(node.Name))
		}
	}
	for _, object := range snapshot.Objects {
		if object.Status.IdleSince != nil {
			c.note(idleFact(object))
		}
		if model.WantsNode(object) && !model.IsReady(object) {
			c.note(notReadyFact(object))
		}
	}
	return c
}

// note records that a fact holds, and returns when it was first seen to.
func (c *deadlineClock) note(fact Fact) (since time.Time) {
	since, known := c.seenBefore[fact]
	if !known {
		since = c.now
	}
	c.seen[fact] = since
	return since
}

// hasLasted reports whether a fact, which holds now, has been seen to for some time.
func (c *deadlineClock) hasLasted(fact Fact, duration time.Duration) bool {
	return c.hasPassed(c.note(fact).Add(duration))
}

// recheckIn has the decision made again after a time, at the latest.
func (c *deadlineClock) recheckIn(duration time.Duration) {
	c.next = model.Earliest(c.next, c.now.Add(duration))
}

func (c *deadlineClock) hasPassed(deadline time.Time) bool {
	if c.now.Before(deadline) {
		c.next = model.Earliest(c.next, deadline)
		return false
	}
	return true
}
