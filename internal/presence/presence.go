// Package presence defines what the operator and an agent tell each other about the node itself. They
// do so in the annotations of a Lease, of which each instance has one. Nobody renews the lease, so it
// costs no write while all is well.
//
// Start reading at State. Read decodes one from a lease, and Diff makes the patch that changes it. A lease also
// holds a Briefing.
package presence

import (
	"maps"
	"time"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/pkg/nodeinfo"
)

// Label marks the agents' leases.
const Label = "mooring.dev/agent"

// LeaseName returns the name of an instance's lease.
func LeaseName(instance string) string { return "agent-" + instance }

// The keys of the annotations, one for each field of State.
const (
	pingKey         = "mooring.dev/ping"
	probedKey       = "mooring.dev/probed"
	verdictKey      = "mooring.dev/verdict"
	silentKey       = "mooring.dev/silent-since"
	unfitKey        = "mooring.dev/unfit"
	silentForKey    = "mooring.dev/silent-for"
	unfitBecauseKey = "mooring.dev/unfit-because"
	blockedKey      = "mooring.dev/probe-blocked"
	borderGroupKey  = "mooring.dev/border-group"
	checkKey        = "mooring.dev/check"
	checkedKey      = "mooring.dev/checked"
	warningsKey     = "mooring.dev/warnings"
	noticeKey       = "mooring.dev/notice"
	stoppedKey      = "mooring.dev/stopped"
)

// Verdict is the operator's finding on an instance.
type Verdict string

// The verdicts.
const (
	// Dead means that the node has stopped answering. It stands until the node or its agent answers again.
	Dead Verdict = "Dead"
	// Terminated means that EC2 says that the instance has ended.
	Terminated Verdict = "Terminated"
)

// The pings that have a meaning of their own. Any other ping is a random value, and is sent
// because the node may be down. An agent of any version answers all of them in the same way.
const (
	// RollCall asks whether there is an agent, while nothing says that the node is down. Every
	// lease is created with it.
	RollCall = "roll-call"
	// Unanswered replaces a ping that has stood for longer than an agent takes to restart.
	Unanswered = "unanswered"
)

// State is what a lease says. Each of its times is on the clock of the machine that wrote it. So
// a time tells one event from the next, and is for people to read, but no wait is counted from it.
type State struct {
	// Ping is a question from the operator. The agent answers by removing it, and nobody else does.
	Ping string
	// Probed is true if a probe has reached the instance, so that a failed probe is evidence against it.
	// It is cleared when something shows that probes fail for another cause. It is stored so that the
	// next leader knows it too.
	Probed bool
	// ProbeBlocked is true if probes have long failed to reach an instance that is not dead.
	ProbeBlocked bool
	// Verdict is empty while the operator has found nothing wrong.
	Verdict Verdict
	// Silent is when a Dead node fell silent. It stays until the agent is back, because a node that has
	// rebooted is not set up before then.
	Silent time.Time
	// SilentFor is how long the silence had lasted at the verdict. That comes after the shortest
	// failoverAfter among the node's addresses, and the others wait for the rest of theirs.
	SilentFor time.Duration
	// Unfit is when the node was found unable to take an address, and UnfitBecause is why. The operator
	// removes both after some minutes. A lease of format 1 has only the time.
	Unfit        time.Time
	UnfitBecause v1alpha1.Problem
	// BorderGroup is the instance's network border group, as EC2 gives it. It is noted only once the node has
	// been given an address of another group, because its Node names no zone or the wrong one.
	BorderGroup string

	// Check asks the agent for a dry run of associating an address. Its form is "<nonce> <allocation ID>".
	Check string
	// Checked is the agent's answer to Check: the nonce, followed by the problem if there is one.
	Checked string
	// Warnings goes with that answer. It has a line for each thing on the node that is in Mooring's way.
	Warnings string

	// Notice is AWS's warning that the instance is about to go, as the agent has read it from metadata.
	Notice nodeinfo.Notice
	// Stopped is when the agent was told to stop. The agent clears it when it is back.
	Stopped time.Time
}

// NewAnnotations returns the annotations of a new lease.
func NewAnnotations(briefing Briefing) map[string]string {
	annotations := briefing.annotations()
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	annotations[pingKey] = RollCall
	return annotations
}

// Read returns the state in a lease's annotations.
func Read(annotations map[string]string) State {
	return State{
		Ping:         annotations[pingKey],
		Probed:       annotations[probedKey] == "true",
		ProbeBlocked: annotations[blockedKey] == "true",
		Verdict:      Verdict(annotations[verdictKey]),
		Notice:       nodeinfo.Notice(annotations[noticeKey]),
		Check:        annotations[checkKey],
		Checked:      annotations[checkedKey],
		Warnings:     annotations[warningsKey],
		Silent:       readTime(annotations[silentKey]),
		SilentFor:    readDuration(annotations[silentForKey]),
		Unfit:        readTime(annotations[unfitKey]),
		UnfitBecause: readProblem(annotations[unfitBecauseKey]),
		BorderGroup:  annotations[borderGroupKey],
		Stopped:      readTime(annotations[stoppedKey]),
	}
}

// annotations encodes the state. It has every key, with an empty value for one that is to be absent.
func (s State) annotations() map[string]string {
	return map[string]string{
		pingKey:         s.Ping,
		probedKey:       formatFlag(s.Probed),
		blockedKey:      formatFlag(s.ProbeBlocked),
		verdictKey:      string(s.Verdict),
		noticeKey:       string(s.Notice),
		checkKey:        s.Check,
		checkedKey:      s.Checked,
		warningsKey:     s.Warnings,
		silentKey:       formatTime(s.Silent),
		silentForKey:    formatDuration(s.SilentFor),
		unfitKey:        formatTime(s.Unfit),
		unfitBecauseKey: formatProblem(s.UnfitBecause),
		borderGroupKey:  s.BorderGroup,
		stoppedKey:      formatTime(s.Stopped),
	}
}

// Patch is a JSON merge patch for a lease.
type Patch struct {
	Metadata struct {
		// ResourceVersion, if set, makes the patch conditional.
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
}

// Diff returns the patch from one state to another. It names only the annotations that differ, so it
// does not undo what the other side has written meanwhile.
func Diff(from, to State) Patch {
	return diff(from.annotations(), to.annotations())
}

func diff(before, after map[string]string) Patch {
	var patch Patch
	patch.Metadata.Annotations = map[string]*string{}
	for key, value := range after {
		if value == before[key] {
			continue
		}
		if value == "" {
			patch.Metadata.Annotations[key] = nil // A null removes the annotation.
		} else {
			patch.Metadata.Annotations[key] = &value
		}
	}
	return patch
}
