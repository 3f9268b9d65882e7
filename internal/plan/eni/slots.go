package eni

import (
	"cmp"
	"slices"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// Slots is how an instance's slots are shared out among the ExternalIPs.
type Slots struct {
	// interfaces are the instance's dedicated interfaces, whether attached or not.
	interfaces []eip.Interface
	// taken holds the slots that an address is in, is placed in, or may yet land in.
	taken map[eip.Target]bool
	// allotted holds, by name, the slot of each object that is placed on the instance, is
	// on its way there, or has the instance's node as its standby.
	allotted map[string]eip.Target
	// missing counts the objects that want a slot and could not be allotted one. It leaves out
	// the newcomers, which missingForNewcomers counts.
	missing, missingForNewcomers int32
	// hasRefusedNewcomer is true if a newcomer has been told that it may have no slot.
	hasRefusedNewcomer bool
	// standbys counts the slots that are allotted only in case of a failover.
	standbys int
}

// AllotSlots shares out an instance's slots. The node is the instance's, or "".
func AllotSlots(snapshot model.Snapshot, instance eip.InstanceID, node string) Slots {
	s := Slots{
		interfaces: dedicatedInterfaces(snapshot, instance),
		taken:      map[eip.Target]bool{},
		allotted:   map[string]eip.Target{},
	}
	var all []eip.Target
	for _, eni := range s.interfaces {
		all = append(all, slotsOf(eni)...)
	}

	for _, address := range snapshot.Addresses {
		s.taken[address.Association.Target] = true
		s.taken[address.UnconfirmedAssociation.Target] = true
	}
	var waiting []*v1alpha1.ExternalIP
	for _, object := range snapshot.Objects {
		s.reserveForLateCall(object, instance, all)
		switch {
		case model.HasPlacementOn(object, instance) && model.IsSecondary(object):
			slot := model.TargetOf(object.Status.Placement)
			s.taken[slot] = true
			s.allotted[object.Name] = slot
		case mayMoveTo(object, node) && couldUseSlot(object):
			waiting = append(waiting, object)
		}
	}

	// An address that is moving to the node comes before one that only has it as a standby.
	slices.SortFunc(waiting, func(a, b *v1alpha1.ExternalIP) int {
		return cmp.Or(
			model.TrueFirst(a.Spec.NodeName == node, b.Spec.NodeName == node),
			model.OldestFirst(&a.ObjectMeta, &b.ObjectMeta),
		)
	})
	free := s.free()
	for _, object := range waiting {
		address := snapshot.Addresses.ByID(eip.AllocationID(object.Status.AddressID))
		switch {
		case address != nil && slices.Contains(all, address.Association.Target):
			// After a restore from a backup, the address is in its slot already.
			s.allotted[object.Name] = address.Association.Target
		case IsNewcomer(object) && model.PlacementBlocker(object) == model.CNIConflict:
			s.hasRefusedNewcomer = true
		case len(free) > 0:
			s.allotted[object.Name] = free[0]
			free = free[1:]
			if object.Spec.NodeName != node {
				s.standbys++
			}
		case IsNewcomer(object):
			s.missingForNewcomers++
		default:
			s.missing++
		}
	}
	return s
}

// IsNewcomer reports whether an address is on no node, and has never served its claim. Only such an
// address is refused a slot for the sake of the cluster's network plugin.
func IsNewcomer(object *v1alpha1.ExternalIP) bool {
	isOnNode := object.Status.Placement != nil || object.Status.AssociationID != ""
	return !isOnNode && !model.MayHaveServedClaim(object)
}

// NewcomerWaits reports whether a newcomer wants a slot, and has none.
func (s Slots) NewcomerWaits() bool {
	return s.missingForNewcomers > 0 || s.hasRefusedNewcomer
}

// Has reports whether the named object has been allotted a slot.
func (s Slots) Has(object string) bool {
	return s.allotted[object] != eip.Target{}
}

// HasStandbySlot reports whether any slot is allotted only in case of a failover. An
// address that must move now may take such a slot.
func (s Slots) HasStandbySlot() bool {
	return s.standbys > 0
}

// reserveForLateCall marks the slot of an abandoned placement as taken, because a call
// that was made under that placement may still land there.
func (s Slots) reserveForLateCall(object *v1alpha1.ExternalIP, instance eip.InstanceID, all []eip.Target) {
	abandoned := object.Status.AbandonedPlacement
	if abandoned == nil || abandoned.InstanceID != string(instance) {
		return
	}
	for _, slot := range all {
		if slot.PrivateIP.String() == abandoned.PrivateIPAddress {
			s.taken[slot] = true
		}
	}
}

// free returns the slots that could be given an address now.
func (s Slots) free() []eip.Target {
	var free []eip.Target
	for _, eni := range s.interfaces {
		if !usable(eni) {
			continue
		}
		for _, slot := range slotsOf(eni) {
			if !s.taken[slot] {
				free = append(free, slot)
			}
		}
	}
	return free
}

func (s Slots) isAllotted(slot eip.Target) bool {
	for _, allotted := range s.allotted {
		if allotted == slot {
			return true
		}
	}
	return false
}

func (s Slots) inUse(slot eip.Target) bool {
	return s.taken[slot] || s.isAllotted(slot)
}

// anyTakenOn reports whether any slot of an interface is taken. It goes by the addresses
// and not by the interface's own list of IPs, because that list may be out of date.
func (s Slots) anyTakenOn(eni eip.InterfaceID) bool {
	for slot := range s.taken {
		if slot.Interface == eni {
			return true
		}
	}
	return false
}

// dedicatedInterfaces returns the interfaces that Mooring made for an instance. One
// that someone has since attached to another instance is left out, and so is left there.
func dedicatedInterfaces(snapshot model.Snapshot, instance eip.InstanceID) []eip.Interface {
	var interfaces []eip.Interface
	for _, eni := range snapshot.Network.Interfaces {
		if madeFor(instance, eni.Tags) && model.SameIfKnown(eni.Attachment.Instance, instance) {
			interfaces = append(interfaces, eni)
		}
	}
	return interfaces
}

func slotsOf(eni eip.Interface) []eip.Target {
	var slots []eip.Target
	for _, ip := range eni.SecondaryIPs {
		slots = append(slots, eip.Target{Interface: eni.ID, PrivateIP: ip})
	}
	return slots
}

// usable reports whether an interface may be given addresses. It must be set to be
// deleted with its instance, or it could keep an address after the instance is gone.
func usable(eni eip.Interface) bool {
	return eni.Attachment.Exists() && eni.Attachment.DeleteOnTermination
}

// mayMoveTo reports whether an object names the node, in its spec or as its standby.
func mayMoveTo(object *v1alpha1.ExternalIP, node string) bool {
	return node != "" && (object.Spec.NodeName == node || model.Standby(object) == node)
}

// couldUseSlot is false for an object that a slot would not help.
func couldUseSlot(object *v1alpha1.ExternalIP) bool {
	if !model.IsSecondary(object) || object.Status.AddressID == "" || model.IsDeleting(object) || object.Spec.Suspend {
		return false
	}
	blocker := model.PlacementBlocker(object)
	return !blocker.AddressUnavailable() && blocker != model.WrongBorderGroup
}

// TargetFor returns where on its node's instance an object's address is to go. It
// returns the zero Target while a Secondary address has no slot.
func TargetFor(snapshot model.Snapshot, object *v1alpha1.ExternalIP, instance eip.Instance) eip.Target {
	if !model.IsSecondary(object) {
		return instance.Primary
	}
	// The given object may be newer than the snapshot's copy of it.
	snapshot.Objects = append(slices.Collect(snapshot.OtherObjects(object)), object)
	return AllotSlots(snapshot, instance.ID, object.Spec.NodeName).allotted[object.Name]
}

// DedicatedInterface returns what an agent needs to know about the interface of a slot.
// While that interface is missing or detached, it returns what the agent was told before.
func DedicatedInterface(
	snapshot model.Snapshot, slot eip.Target, before *v1alpha1.DedicatedInterface,
) *v1alpha1.DedicatedInterface {
	eni := snapshot.Network.Interface(slot.Interface)
	if eni == nil || (!eni.Attachment.Exists() && before != nil) {
		return before
	}
	return &v1alpha1.DedicatedInterface{
		MACAddress:       eni.MAC,
		PrimaryIPAddress: eni.PrimaryIP.String(),
		// A detached interface has no index, and index 0 is the primary interface's.
		DeviceIndex: max(eni.Attachment.DeviceIndex, 1),
	}
}
