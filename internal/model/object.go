package model

import (
	"cmp"
	"net/netip"

	"github.com/mooring-eip/mooring/api/v1alpha1"
)

// IsDeleting reports whether the object has been deleted, and only waits for its finalizers.
func IsDeleting(object *v1alpha1.ExternalIP) bool {
	return object.DeletionTimestamp != nil
}

// IsSecondary reports whether the object's address needs a slot on a dedicated
// interface. Otherwise it is a node's own address, on the primary interface.
func IsSecondary(object *v1alpha1.ExternalIP) bool {
	return object.Spec.Attachment == v1alpha1.AttachmentSecondary
}

// WantsNode reports whether the object's address should be associated with any node.
func WantsNode(object *v1alpha1.ExternalIP) bool {
	return object.Spec.NodeName != "" && !IsDeleting(object)
}

// Standby returns the name of the node that is kept ready to take the object's
// address over, or "".
func Standby(object *v1alpha1.ExternalIP) string {
	return object.Annotations[v1alpha1.StandbyAnnotation]
}

// NodeSelectionRan reports whether the operator has looked for a node for the
// object. It leaves the standby annotation when it does, even if that is empty.
func NodeSelectionRan(object *v1alpha1.ExternalIP) bool {
	_, annotated := object.Annotations[v1alpha1.StandbyAnnotation]
	return annotated
}

// ReleaseRequested reports whether deleting the object is to release its address.
// Either its reclaim policy says so, or its pool is deleting it for being idle.
func ReleaseRequested(object *v1alpha1.ExternalIP) bool {
	if object.Spec.ReclaimPolicy == v1alpha1.ReclaimRelease {
		return true
	}
	// The mark holds the object's UID, so that it does not count on a restored copy.
	mark, marked := object.Annotations[v1alpha1.ReleaseIdleAnnotation]
	return marked && mark == string(object.UID) && object.Spec.ClaimRef == nil
}

// Reference returns the IP or the allocation ID that the object stands for, or "".
// An object that has a reference never gets another address.
func Reference(object *v1alpha1.ExternalIP) string {
	// This runs for each pair of an object and an address, so the map is read last.
	if reference := cmp.Or(object.Status.AddressID, object.Spec.Address); reference != "" {
		return reference
	}
	return object.Annotations[v1alpha1.AllocationIDAnnotation]
}

// isAllocationID tells an allocation ID, which begins with a letter, from an IP. It
// parses nothing, because it runs for each pair of an object and an address.
func isAllocationID(reference string) bool {
	return reference[0] > '9'
}

// RefersTo reports whether the object stands for the address.
func RefersTo(object *v1alpha1.ExternalIP, address Record) bool {
	reference := Reference(object)
	switch {
	case object.Spec.Routed || reference == "":
		return false
	case reference == string(address.ID):
		return true
	default:
		return !isAllocationID(reference) && reference == address.IP.String()
	}
}

// ParseIP reads an IP from an object's field. It returns the zero Addr for a field
// that is empty or holds anything else.
func ParseIP(text string) netip.Addr {
	ip, _ := netip.ParseAddr(text)
	return ip
}

// MayHaveServedClaim reports whether partners may know an object's address as its claimant's.
// A status of format 1 does not say whom the address has served, only that it has.
func MayHaveServedClaim(object *v1alpha1.ExternalIP) bool {
	if object.Status.Served == nil {
		return object.Status.LastAssociation.AssociationID != ""
	}
	return object.HasServedClaim()
}
