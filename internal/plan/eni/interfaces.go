package eni

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// provideSlots makes up for the slots that are missing. It first finishes setting up the
// interfaces that exist, then gives them more IPs, and only then creates another.
func (p *planner) provideSlots() {
	wanted := p.slots.missing
	if p.instance.AdmitsNewcomers {
		wanted += p.slots.missingForNewcomers
	}
	missing, attaching := p.finishInterfaces(wanted)
	if missing <= 0 || attaching {
		return
	}
	facts := p.requireFacts()
	if facts == nil {
		return
	}

	// One IP of each interface is its own, and is no slot.
	slotsPerInterface := facts.Limits.IPsPerInterface - 1
	missing = p.fillInterfaces(missing, slotsPerInterface)
	if missing > 0 {
		p.createInterface(facts, min(missing, slotsPerInterface))
	}
}

// finishInterfaces keeps the interfaces that are in use, and takes each one that is not
// usable yet a step further. It returns how many slots will still be missing afterwards,
// and whether an interface is being attached.
func (p *planner) finishInterfaces(missing int32) (stillMissing int32, attaching bool) {
	for _, eni := range p.slots.interfaces {
		hasAllottedSlot := slices.ContainsFunc(slotsOf(eni), p.slots.isAllotted)
		p.keepInterfaces[eni.ID] = hasAllottedSlot || p.slots.anyTakenOn(eni.ID)
		if usable(eni) {
			continue
		}

		wanted := missing > 0 || hasAllottedSlot
		if eni.Attachment.Exists() {
			p.add(Operation{Action: DeleteOnTermination, Interface: eni})
		} else {
			if !wanted {
				continue
			}
			willAttach := p.attach(eni, attaching)
			if !willAttach {
				continue
			}
			attaching = true
		}

		if wanted {
			p.keepInterfaces[eni.ID] = true
		}
		for _, slot := range slotsOf(eni) {
			if !p.slots.inUse(slot) {
				missing--
			}
		}
	}
	return missing, attaching
}

// attach plans to attach an interface, and reports whether this plan or a later one will.
// Only one interface is attached at a time, or two would take the same device index.
func (p *planner) attach(eni eip.Interface, anotherIsAttaching bool) bool {
	facts := p.requireFacts()
	if anotherIsAttaching || p.plan.NeedsFacts {
		return true
	}
	if facts == nil {
		return false
	}
	index, found := p.freeDeviceIndex(facts, p.formerDeviceIndex(eni))
	if !found {
		p.plan.Shortage = p.instanceFull(facts)
		return false
	}
	p.add(Operation{Action: AttachInterface, Interface: eni, DeviceIndex: index})
	return true
}

// fillInterfaces assigns IPs to the attached interfaces that have room for more. It
// returns how many slots will still be missing afterwards.
func (p *planner) fillInterfaces(missing, slotsPerInterface int32) int32 {
	for _, eni := range p.slots.interfaces {
		room := slotsPerInterface - int32(len(eni.SecondaryIPs)) //nolint:gosec // EC2 bounds the length.
		count := min(missing, room)
		if count <= 0 || !eni.Attachment.Exists() {
			continue
		}
		p.add(Operation{Action: AssignIPs, Interface: eni, Count: count})
		p.keepInterfaces[eni.ID] = true
		missing -= count
	}
	return missing
}

// createInterface plans a new interface, if the instance has room to attach it. The
// interface is created in its own group, so that group must exist first.
func (p *planner) createInterface(facts *Facts, slots int32) {
	if _, found := p.freeDeviceIndex(facts, 0); !found {
		p.plan.Shortage = p.instanceFull(facts)
		return
	}
	group, exists := p.takeUnusedGroup()
	if !exists {
		return
	}
	tags := p.ownershipTags()
	tags[model.TagUnmanaged] = "true"
	p.add(Operation{Action: CreateInterface, Group: group, Count: slots, Tags: tags})
}

func (p *planner) instanceFull(facts *Facts) *v1alpha1.Problem {
	return problem.New(v1alpha1.ReasonNoFreeSlot,
		"node %q (%s) has all of its %d network interfaces, and no dedicated one has a private IP to spare; "+
			"keep an interface slot from the CNI, or use a larger type",
		p.instance.Node, facts.Instance.Type, facts.Limits.Interfaces)
}

// formerDeviceIndex returns the index that an interface had before someone detached it, or 0.
func (p *planner) formerDeviceIndex(eni eip.Interface) int32 {
	for _, object := range p.snapshot.Objects {
		placement := object.Status.Placement
		if placement != nil && placement.DedicatedInterface != nil && model.TargetOf(placement).Interface == eni.ID {
			return placement.DedicatedInterface.DeviceIndex
		}
	}
	return 0
}

// maxDeviceIndex is the highest index that fits in the agent's connection marks.
const maxDeviceIndex = 63

// freeDeviceIndex returns the preferred index if that is free. Otherwise it returns the
// highest free index, because the CNI takes the lowest.
func (p *planner) freeDeviceIndex(facts *Facts, preferred int32) (index int32, found bool) {
	devices := p.attachedDevices(facts)
	instanceHasRoom := len(devices) < int(facts.Limits.Interfaces)
	interfaceHasSlots := facts.Limits.IPsPerInterface > 1
	if !instanceHasRoom || !interfaceHasSlots {
		return 0, false
	}
	if preferred > 0 && devices[preferred] == "" {
		return preferred, true
	}
	for index := min(facts.Limits.Interfaces-1, maxDeviceIndex); index > 0; index-- {
		if devices[index] == "" {
			return index, true
		}
	}
	return 0, false
}

// attachedDevices returns the instance's interfaces by device index. What the snapshot
// says about the dedicated interfaces is newer than the facts, and so replaces them.
func (p *planner) attachedDevices(facts *Facts) map[int32]eip.InterfaceID {
	devices := maps.Clone(facts.Instance.Devices)
	for _, eni := range p.slots.interfaces {
		maps.DeleteFunc(devices, func(_ int32, id eip.InterfaceID) bool { return id == eni.ID })
	}
	for _, eni := range p.slots.interfaces {
		if eni.Attachment.Exists() {
			devices[eni.Attachment.DeviceIndex] = eni.ID
		}
	}
	return devices
}

// removeUnusedInterfaces detaches and then deletes each interface that is not kept, and
// unassigns the unused IPs of those that are.
func (p *planner) removeUnusedInterfaces() {
	for _, eni := range p.slots.interfaces {
		if p.keepInterfaces[eni.ID] {
			p.removeUnusedIPs(eni)
			continue
		}
		removable := p.noteUnused(string(eni.ID))
		switch {
		case removable && eni.Attachment.Exists():
			p.add(Operation{Action: DetachInterface, Interface: eni})
		case removable:
			p.add(Operation{Action: DeleteInterface, Interface: eni})
		}
	}
}

func (p *planner) removeUnusedIPs(eni eip.Interface) {
	if !usable(eni) {
		return
	}
	var ips []netip.Addr
	for _, slot := range slotsOf(eni) {
		if p.slots.inUse(slot) {
			continue
		}
		removable := p.noteUnused(slot.PrivateIP.String())
		if removable {
			ips = append(ips, slot.PrivateIP)
		}
	}
	if len(ips) > 0 {
		p.add(Operation{Action: UnassignIPs, Interface: eni, IPs: ips})
	}
}
