package eni

import (
	"slices"
	"time"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// Instance is an instance that has, or is to have, dedicated interfaces or groups.
type Instance struct {
	ID eip.InstanceID
	// Node is the name of the instance's node. It is "" once the node is gone.
	Node string
	// Facts is nil until a plan asks for them.
	Facts *Facts
	// MayJoinGroup is true if the primary interface has been found fit to join another group.
	MayJoinGroup bool
	// AdmitsNewcomers is true if slots may be made for the addresses that have never served.
	AdmitsNewcomers bool
	// UnusedSince is carried over from the last plan.
	UnusedSince map[string]time.Time
	// OverQuota holds the keys of the operations that EC2 last refused for a quota of rules.
	OverQuota map[string]bool
}

// Facts is what EC2 says about an instance.
type Facts struct {
	Instance eip.Instance
	Limits   eip.Limits
	// Obstacle is why the instance can take no address, or why nothing is known about it.
	Obstacle *v1alpha1.Problem
}

// Plan is what to do next about an instance.
type Plan struct {
	// Operations do not depend on each other. After any has been done, plan again.
	Operations []Operation
	// NeedsFacts is true if the plan is incomplete without the instance's Facts.
	NeedsFacts bool
	// Shortage is why the instance cannot have all the slots that are asked of it.
	Shortage *v1alpha1.Problem
	// UnusedSince holds when each interface, private IP and group was first found unused.
	UnusedSince map[string]time.Time
	// Recheck is when time alone will change the plan. It is zero if it never will.
	Recheck time.Time
}

// PlanInstance decides how to bring an instance's interfaces and groups in line with
// the ExternalIPs.
func PlanInstance(snapshot model.Snapshot, instance Instance) Plan {
	p := &planner{
		snapshot:       snapshot,
		instance:       instance,
		slots:          AllotSlots(snapshot, instance.ID, instance.Node),
		keepInterfaces: map[eip.InterfaceID]bool{},
		keepGroups:     map[eip.GroupID]bool{},
		plan:           Plan{UnusedSince: map[string]time.Time{}},
	}
	for _, group := range snapshot.Network.Groups {
		if madeFor(instance.ID, group.Tags) {
			p.groups = append(p.groups, group)
		}
	}

	// The first three steps mark what is to be kept, and the last two remove the rest.
	p.provideSlots()
	p.secureSlots()
	p.securePrimaryAddress()
	p.removeUnusedInterfaces()
	p.removeUnusedGroups()
	return p.plan
}

// NeedsPlan reports whether a plan for the instance could have anything in it. If it
// could not, EC2 need not be asked about the instance.
func NeedsPlan(snapshot model.Snapshot, instance Instance) bool {
	for _, group := range snapshot.Network.Groups {
		if madeFor(instance.ID, group.Tags) {
			return true
		}
	}
	for _, eni := range snapshot.Network.Interfaces {
		if madeFor(instance.ID, eni.Tags) {
			return true
		}
	}
	return slices.ContainsFunc(snapshot.Objects, func(object *v1alpha1.ExternalIP) bool {
		concernsInstance := model.HasPlacementOn(object, instance.ID) || mayMoveTo(object, instance.Node)
		return concernsInstance && NeedsResources(object)
	})
}

// NeedsResources reports whether an object needs a slot or a security group.
func NeedsResources(object *v1alpha1.ExternalIP) bool {
	return model.IsSecondary(object) || len(rulesFor(object)) > 0
}

// madeFor reports whether tags say that Mooring made a resource for the instance.
func madeFor(instance eip.InstanceID, tags map[string]string) bool {
	return tags[model.TagInstance] == string(instance)
}

// planner works out one Plan.
type planner struct {
	snapshot model.Snapshot
	instance Instance
	slots    Slots
	// groups are the security groups that were made for the instance.
	groups []eip.Group

	// keepInterfaces and keepGroups hold what has been found to be in use so far.
	keepInterfaces map[eip.InterfaceID]bool
	keepGroups     map[eip.GroupID]bool

	plan Plan
}

func (p *planner) add(operation Operation) {
	p.plan.Operations = append(p.plan.Operations, operation)
}

// ownershipTags returns the tags for a new interface or group.
func (p *planner) ownershipTags() map[string]string {
	return map[string]string{model.TagCluster: p.snapshot.Cluster, model.TagInstance: string(p.instance.ID)}
}

// requireFacts returns the instance's facts if they allow anything to be added to it.
// Otherwise it returns nil, and notes in the plan that they are missing or what they forbid.
func (p *planner) requireFacts() *Facts {
	facts := p.instance.Facts
	switch {
	case facts == nil:
		p.plan.NeedsFacts = true
		return nil
	case facts.Obstacle != nil:
		p.plan.Shortage = facts.Obstacle
		return nil
	default:
		return facts
	}
}

// gracePeriod is how long something must be unused before it is removed. It lets a
// replaced pod find its slot again, and lets another operator finish what it has begun.
const gracePeriod = model.LandingTime

// noteUnused records that an interface, a private IP or a group is unused. It reports
// whether the grace period is over.
func (p *planner) noteUnused(id string) (removable bool) {
	now := p.snapshot.Now
	since, known := p.instance.UnusedSince[id]
	if !known {
		since = now
	}
	p.plan.UnusedSince[id] = since

	due := since.Add(gracePeriod)
	if now.Before(due) {
		p.plan.Recheck = model.Earliest(p.plan.Recheck, due)
		return false
	}
	return true
}
