package model

import "github.com/mooring-eip/mooring/api/v1alpha1"

// Blocker is what keeps an address from serving, in the terms that decisions need.
//
// A condition stores only a reason, and reasons are written for users. If decisions
// compared reasons, giving users a more exact one could change who gets an address.
// So BlockerOf decodes a stored reason, and decisions branch on the result.
type Blocker int

// The blockers.
const (
	// NotReported means that no condition describes the object as it is now.
	NotReported Blocker = iota
	// NotBlocked means that nothing stands in the way.
	NotBlocked
	// Reserved means that the address is on no node, and that nobody asks for it to be.
	Reserved
	// Suspended means that the user has told Mooring to leave the object alone.
	Suspended

	// Allocating means that the address is about to be allocated.
	Allocating
	// Associating means that the address is about to be placed or associated.
	Associating
	// Deleting means that the object is being deleted.
	Deleting
	// AwaitingAgent means that the node's agent has yet to report on the address.
	AwaitingAgent
	// OtherRoutineStep is any other step that passes by itself.
	OtherRoutineStep

	// AddressMissing means that EC2 does not have the address.
	AddressMissing
	// AddressOfAnotherObject means that another ExternalIP has recorded the address.
	AddressOfAnotherObject
	// AddressHeldElsewhere means that the address is associated with something that
	// Mooring will not take it from.
	AddressHeldElsewhere

	// NodeUnsupported means that no Elastic IP would work on the node.
	NodeUnsupported
	// NodeHasForeignAddress means that the node has an Elastic IP that is not Mooring's.
	NodeHasForeignAddress
	// WrongBorderGroup means that the address cannot be used in the node's zone.
	WrongBorderGroup
	// NodeFull means that the node has no room for another address.
	NodeFull
	// NoEligibleNode means that no node may be given the address.
	NoEligibleNode
	// InstanceTerminated means that the node's instance is gone for good.
	InstanceTerminated
	// InstanceMismatch means that the agent is not on the instance that its Node names.
	InstanceMismatch
	// InstanceNotRunning means that the node's instance is pending or stopped.
	InstanceNotRunning
	// NodeNotSetUp means that something on the node keeps its agent from setting the address up.
	NodeNotSetUp
	// OutOfRules means that a quota of security groups or their rules is used up on the node.
	OutOfRules
	// GroupRefused means that the node's primary interface must not be put into another security group.
	GroupRefused
	// CNIConflict means that the cluster's network plugin cannot work beside a Secondary address.
	CNIConflict

	// NoAccessToEC2 means that the caller has no credentials, permission or route to EC2.
	NoAccessToEC2
	// RefusedByEC2 means that EC2 has turned a call down, for a cause that has no reason of its own.
	RefusedByEC2
	// OtherFault is a fault that no decision treats differently from the rest.
	OtherFault
)

// blockers has an entry for every reason. A test fails if a new reason lacks one.
var blockers = map[v1alpha1.Reason]Blocker{
	"":                       NotReported,
	v1alpha1.ReasonSucceeded: NotBlocked,
	v1alpha1.ReasonReserved:  Reserved,
	v1alpha1.ReasonSuspended: Suspended,

	v1alpha1.ReasonAllocating:         Allocating,
	v1alpha1.ReasonAssociating:        Associating,
	v1alpha1.ReasonDeleting:           Deleting,
	v1alpha1.ReasonDetaching:          OtherRoutineStep,
	v1alpha1.ReasonWaitingForAgent:    AwaitingAgent,
	v1alpha1.ReasonPreparingInterface: OtherRoutineStep,
	v1alpha1.ReasonApplyingFirewall:   OtherRoutineStep,
	v1alpha1.ReasonWaitingForPod:      OtherRoutineStep,

	v1alpha1.ReasonAddressNotFound:      AddressMissing,
	v1alpha1.ReasonAddressClaimed:       AddressOfAnotherObject,
	v1alpha1.ReasonAddressInUse:         AddressHeldElsewhere,
	v1alpha1.ReasonSpareInUse:           OtherFault,
	v1alpha1.ReasonAddressDetached:      OtherFault,
	v1alpha1.ReasonAddressQuotaExceeded: OtherFault,
	v1alpha1.ReasonNoAddressCapacity:    OtherFault,

	v1alpha1.ReasonNodeUnsupported:     NodeUnsupported,
	v1alpha1.ReasonSubnetNotPublic:     NodeUnsupported,
	v1alpha1.ReasonForeignAddress:      NodeHasForeignAddress,
	v1alpha1.ReasonBorderGroupMismatch: WrongBorderGroup,
	v1alpha1.ReasonNodeOccupied:        NodeFull,
	v1alpha1.ReasonNoFreeSlot:          NodeFull,
	v1alpha1.ReasonSubnetFull:          NodeFull,
	v1alpha1.ReasonNoMatchingNode:      NoEligibleNode,
	v1alpha1.ReasonInstanceTerminated:  InstanceTerminated,
	v1alpha1.ReasonInstanceMismatch:    InstanceMismatch,
	v1alpha1.ReasonNodeNotFound:        OtherFault,
	v1alpha1.ReasonProviderIDMissing:   OtherFault,
	v1alpha1.ReasonAgentMissing:        OtherFault,
	v1alpha1.ReasonProbeBlocked:        OtherFault,
	v1alpha1.ReasonNoServiceProxy:      OtherFault,
	v1alpha1.ReasonNodeDead:            OtherFault,
	v1alpha1.ReasonInstanceNotFound:    NodeNotSetUp,
	v1alpha1.ReasonInstanceNotRunning:  InstanceNotRunning,
	v1alpha1.ReasonMetadataUnavailable: NodeNotSetUp,
	v1alpha1.ReasonRoutingFailed:       NodeNotSetUp,

	v1alpha1.ReasonSecurityGroupDrift: GroupRefused,
	v1alpha1.ReasonClusterTagMissing:  GroupRefused,
	v1alpha1.ReasonCNIConflict:        CNIConflict,
	v1alpha1.ReasonPodSecurityGroups:  OtherFault,
	v1alpha1.ReasonPodIPv6Only:        OtherFault,

	v1alpha1.ReasonCredentialsUnavailable: NoAccessToEC2,
	v1alpha1.ReasonAccessDenied:           NoAccessToEC2,
	v1alpha1.ReasonEC2Unreachable:         NoAccessToEC2,
	v1alpha1.ReasonEC2NoAnswer:            OtherFault,
	v1alpha1.ReasonEC2Throttled:           OtherFault,
	v1alpha1.ReasonInterfaceQuotaExceeded: OtherFault,
	v1alpha1.ReasonFirewallQuotaExceeded:  OutOfRules,
	v1alpha1.ReasonEC2Error:               RefusedByEC2,

	// These say why a pool or a request is not served.
	v1alpha1.ReasonPoolNotFound:         OtherFault,
	v1alpha1.ReasonPoolExhausted:        OtherFault,
	v1alpha1.ReasonWaitingForDrain:      OtherFault,
	v1alpha1.ReasonCircularWait:         OtherFault,
	v1alpha1.ReasonInvalidSelector:      OtherFault,
	v1alpha1.ReasonNodeNotSelected:      OtherFault,
	v1alpha1.ReasonNodeLeaving:          OtherFault,
	v1alpha1.ReasonRangeOverlap:         OtherFault,
	v1alpha1.ReasonOverLimit:            OtherFault,
	v1alpha1.ReasonOutsidePool:          OtherFault,
	v1alpha1.ReasonNamespaceNotSelected: OtherFault,
	v1alpha1.ReasonInvalidRequest:       OtherFault,
	v1alpha1.ReasonNameTaken:            OtherFault,
	v1alpha1.ReasonServiceRefused:       OtherFault,
	v1alpha1.ReasonWriteFailed:          OtherFault,

	// These appear only in events and in true conditions.
	v1alpha1.ReasonNoNodeAsks:            NotBlocked,
	v1alpha1.ReasonAllocated:             NotBlocked,
	v1alpha1.ReasonAdopted:               NotBlocked,
	v1alpha1.ReasonReady:                 NotBlocked,
	v1alpha1.ReasonAddressLeaving:        NotBlocked,
	v1alpha1.ReasonRetained:              NotBlocked,
	v1alpha1.ReasonReleased:              NotBlocked,
	v1alpha1.ReasonTwinReleased:          NotBlocked,
	v1alpha1.ReasonHandedOver:            NotBlocked,
	v1alpha1.ReasonFailedOver:            NotBlocked,
	v1alpha1.ReasonWaitingForNodeAddress: NotBlocked,
	v1alpha1.ReasonIPv4Only:              NotBlocked,
}

// BlockerOf decodes a stored reason. One that this version does not know, perhaps
// because a later version wrote it, is an OtherFault.
func BlockerOf(reason v1alpha1.Reason) Blocker {
	blocker, known := blockers[reason]
	if !known {
		return OtherFault
	}
	return blocker
}

// Routine reports whether the blocker is a step on the way, and not a fault.
func (b Blocker) Routine() bool {
	return b == Allocating || b == Associating || b == Deleting || b == AwaitingAgent || b == OtherRoutineStep
}

// NodeUnsuitable reports whether the blocker lies with the node, and will not pass
// by itself.
func (b Blocker) NodeUnsuitable() bool {
	return b == NodeUnsupported || b == NodeHasForeignAddress || b == WrongBorderGroup
}

// NodeFaulty reports whether the blocker lies with the node, and may or may not pass.
func (b Blocker) NodeFaulty() bool {
	return b == NodeNotSetUp || b == InstanceMismatch
}

// AddressUnavailable reports whether the address is not to be had on any node.
func (b Blocker) AddressUnavailable() bool {
	return b == AddressMissing || b == AddressHeldElsewhere
}
