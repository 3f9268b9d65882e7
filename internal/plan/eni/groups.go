package eni

import (
	"slices"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// EC2 allows an interface only five security groups. So a dedicated interface has one
// group for all of its addresses, and the node's own filter tells the addresses apart.
// A Primary address has a group to itself, on the node's primary interface.

// IsPrimaryGroup reports whether a group was made for a Primary address.
func IsPrimaryGroup(group eip.Group) bool {
	return group.Tags[model.TagAddress] != ""
}

// dedicatedGroupOf returns the group that Mooring keeps for a dedicated interface.
func dedicatedGroupOf(network model.NetworkView, eni eip.Interface) (group eip.Group, found bool) {
	instance := eip.InstanceID(eni.Tags[model.TagInstance])
	for _, group := range network.Groups {
		if !IsPrimaryGroup(group) && madeFor(instance, group.Tags) && slices.Contains(eni.Groups, group.ID) {
			return group, true
		}
	}
	return eip.Group{}, false
}

// primaryGroupOf returns the group that Mooring keeps for a Primary address on an instance.
func primaryGroupOf(
	network model.NetworkView, instance eip.InstanceID, address eip.AllocationID,
) (group eip.Group, found bool) {
	for _, group := range network.Groups {
		if madeFor(instance, group.Tags) && group.Tags[model.TagAddress] == string(address) {
			return group, true
		}
	}
	return eip.Group{}, false
}

func interfacesIn(network model.NetworkView, group eip.GroupID) []eip.Interface {
	var interfaces []eip.Interface
	for _, eni := range network.Interfaces {
		if slices.Contains(eni.Groups, group) {
			interfaces = append(interfaces, eni)
		}
	}
	return interfaces
}

// ownerOf returns the object that stands for an address, or nil. If several do, it
// prefers the one that has recorded the address.
func ownerOf(snapshot model.Snapshot, address model.Record) *v1alpha1.ExternalIP {
	var owner *v1alpha1.ExternalIP
	for _, object := range snapshot.Objects {
		if model.RefersTo(object, address) && (owner == nil || object.Status.AddressID != "") {
			owner = object
		}
	}
	return owner
}

// takeUnusedGroup returns a group for a dedicated interface, and keeps it. If there is
// none, it plans to create one and reports false.
func (p *planner) takeUnusedGroup() (group eip.Group, exists bool) {
	for _, group := range p.groups {
		if !IsPrimaryGroup(group) && !p.keepGroups[group.ID] && len(interfacesIn(p.snapshot.Network, group.ID)) == 0 {
			p.keepGroups[group.ID] = true
			return group, true
		}
	}

	facts := p.requireFacts()
	alreadyCreating := slices.ContainsFunc(p.plan.Operations, func(o Operation) bool { return o.Action == CreateGroup })
	if facts != nil && !alreadyCreating {
		p.add(Operation{Action: CreateGroup, Tags: p.ownershipTags()})
	}
	return eip.Group{}, false
}

// secureSlots gives each interface that is kept a group, and gives that group the rules
// of the interface's addresses. The rules are worked out for each group and not for each
// interface. A race or a crash can leave two interfaces in one group, and each would
// otherwise revoke the other's rules.
func (p *planner) secureSlots() {
	users := map[eip.GroupID][]*v1alpha1.ExternalIP{}
	hasOrphan := map[eip.GroupID]bool{}
	for _, eni := range p.slots.interfaces {
		if !p.keepInterfaces[eni.ID] {
			continue
		}
		group, found := dedicatedGroupOf(p.snapshot.Network, eni)
		if !found {
			p.giveGroup(eni)
			continue
		}
		p.keepGroups[group.ID] = true
		objects, orphan := p.usersOf(eni)
		users[group.ID] = append(users[group.ID], objects...)
		if orphan {
			hasOrphan[group.ID] = true
		}
	}

	for _, group := range p.groups {
		if objects, inUse := users[group.ID]; inUse {
			p.syncRules(group, objects, hasOrphan[group.ID])
		}
	}
}

// giveGroup puts a dedicated interface that has lost its group into another.
func (p *planner) giveGroup(eni eip.Interface) {
	group, exists := p.takeUnusedGroup()
	if exists {
		p.add(Operation{Action: SetGroups, Interface: eni, Group: group})
	}
}

// usersOf returns the objects that are in a slot of the interface or are allotted one,
// oldest first. It also reports whether the interface has an orphan: an address that has
// outlived its object, as happens when the CRD is removed. An orphan's rules cannot be
// told from rules that someone added by hand.
func (p *planner) usersOf(eni eip.Interface) (objects []*v1alpha1.ExternalIP, orphan bool) {
	for _, object := range p.snapshot.Objects {
		if p.slots.allotted[object.Name].Interface == eni.ID {
			objects = append(objects, object)
		}
	}
	for _, address := range p.snapshot.Addresses {
		if address.Association.Target.Interface != eni.ID {
			continue
		}
		owner := ownerOf(p.snapshot, address)
		if owner == nil {
			orphan = true
		} else if !slices.Contains(objects, owner) {
			objects = append(objects, owner)
		}
	}
	slices.SortFunc(objects, func(a, b *v1alpha1.ExternalIP) int {
		return model.OldestFirst(&a.ObjectMeta, &b.ObjectMeta)
	})
	return objects, orphan
}

// securePrimaryAddress keeps a group for the Primary address that is placed on the
// instance. It leaves a group as it is while the group's address is still associated
// here, and is suspended, is about to leave, or has outlived its object.
func (p *planner) securePrimaryAddress() {
	for _, address := range p.snapshot.Addresses {
		if address.Association.Instance != p.instance.ID || p.snapshot.OnDedicatedInterface(address.Association) {
			continue
		}
		group, found := primaryGroupOf(p.snapshot.Network, p.instance.ID, address.ID)
		if !found {
			continue
		}
		owner := ownerOf(p.snapshot, address)
		if owner == nil || owner.Spec.Suspend || len(rulesFor(owner)) > 0 {
			p.keepGroups[group.ID] = true
		}
	}

	waiting, joined := PrimaryFirewalls(p.snapshot, p.instance.ID)
	for _, object := range joined {
		p.syncPrimaryGroup(object)
	}
	if p.instance.MayJoinGroup {
		for _, object := range waiting {
			p.syncPrimaryGroup(object)
		}
	}
}

// PrimaryFirewalls returns the Primary objects that are placed on an instance and need a group. It
// tells those whose group the primary interface has yet to join from those whose group it is in.
func PrimaryFirewalls(snapshot model.Snapshot, instance eip.InstanceID) (waiting, joined []*v1alpha1.ExternalIP) {
	for _, object := range snapshot.Objects {
		placedHere := model.HasPlacementOn(object, instance) && !model.IsSecondary(object)
		if !placedHere || object.Spec.Suspend || len(rulesFor(object)) == 0 {
			continue
		}
		if _, inUse := groupInUse(snapshot.Network, object); inUse {
			joined = append(joined, object)
		} else {
			waiting = append(waiting, object)
		}
	}
	return waiting, joined
}

// syncPrimaryGroup takes a Primary address's group one step further: it is created, its
// egress is closed, and then the primary interface is put into it.
func (p *planner) syncPrimaryGroup(object *v1alpha1.ExternalIP) {
	group, found := primaryGroupOf(p.snapshot.Network, p.instance.ID, eip.AllocationID(object.Status.AddressID))
	if !found {
		p.createPrimaryGroup(object)
		return
	}
	p.keepGroups[group.ID] = true
	p.syncRules(group, []*v1alpha1.ExternalIP{object}, false)

	// A new group lets everything out, which the node's own groups may not do.
	if len(group.Egress) > 0 {
		p.add(Operation{Action: CloseEgress, ExternalIP: object.Name, Group: group})
		return
	}
	id := model.TargetOf(object.Status.Placement).Interface
	eni := p.snapshot.Network.Interface(id)
	if eni == nil || !slices.Contains(eni.Groups, group.ID) {
		p.add(Operation{Action: SetGroups, ExternalIP: object.Name, Interface: eip.Interface{ID: id}, Group: group})
	}
}

func (p *planner) createPrimaryGroup(object *v1alpha1.ExternalIP) {
	facts := p.requireFacts()
	if facts == nil {
		return
	}
	tags := p.ownershipTags()
	tags[model.TagAddress] = object.Status.AddressID
	p.add(Operation{Action: CreateGroup, ExternalIP: object.Name, Tags: tags})
}

// removeUnusedGroups empties and then deletes each group that is not kept.
func (p *planner) removeUnusedGroups() {
	for _, group := range p.groups {
		if p.keepGroups[group.ID] {
			continue
		}
		removable := p.noteUnused(string(group.ID))
		members := interfacesIn(p.snapshot.Network, group.ID)
		for _, eni := range members {
			// The CNI copies a Primary address's group to the node's other interfaces, so
			// all of them must leave it. An unused dedicated interface need not leave its
			// group, because the interface is about to be deleted.
			if IsPrimaryGroup(group) || p.keepInterfaces[eni.ID] {
				p.add(Operation{Action: SetGroups, Interface: eni, Leave: []eip.GroupID{group.ID}})
			}
		}
		if removable && len(members) == 0 {
			p.add(Operation{Action: DeleteGroup, Group: group})
		}
	}
}
