package v1alpha1

// The conditions of an ExternalIP. The first five are milestones, listed in order, and
// Ready sums them up. The operator writes all of them.
const (
	// ConditionAllocated means that the object has an address, and that the address exists.
	ConditionAllocated = "Allocated"
	// ConditionPlaced means that the operator has checked the node in spec.nodeName, and has
	// written a placement for it.
	ConditionPlaced = "Placed"
	// ConditionAssociated means that EC2 maps the address to that node.
	ConditionAssociated = "Associated"
	// ConditionRouted means that the agent has set up the node's routes.
	ConditionRouted = "Routed"
	// ConditionFirewalled means that a security group has the openings in
	// spec.firewall.
	ConditionFirewalled = "Firewalled"
	// ConditionReady becomes true when every milestone is true. While it is false, it repeats
	// the reason of the first milestone that is false. If only Firewalled turns false later,
	// Ready stays true, because the address still serves.
	ConditionReady = "Ready"
)

// ConditionPublished says whether the Service in an ExternalIP's spec.publish exists. It
// does not affect Ready.
const ConditionPublished = "Published"

// ConditionWatched says whether a running agent looks after a placed address. While it is
// not true, damage to the node's routes would be neither repaired nor reported. It does not
// affect Ready, because traffic does not depend on the agent.
const ConditionWatched = "Watched"

// ConditionWithinSpec is false while an ExternalIPPool has addresses or holders that its
// current spec would not admit, as can happen after an edit. A pool's other condition is
// Ready, which is false while a claimant waits for an address, or has one that does not serve.
const ConditionWithinSpec = "WithinSpec"

// Reason is the machine-readable cause of a condition or an event.
type Reason string

// Reasons that need no action.
const (
	ReasonSucceeded          Reason = "Succeeded"
	ReasonReserved           Reason = "Reserved"
	ReasonAllocating         Reason = "Allocating"
	ReasonAssociating        Reason = "Associating"
	ReasonDetaching          Reason = "Detaching"
	ReasonWaitingForAgent    Reason = "WaitingForAgent"
	ReasonPreparingInterface Reason = "PreparingInterface"
	ReasonApplyingFirewall   Reason = "ApplyingFirewall"
	ReasonWaitingForPod      Reason = "WaitingForPod"
	ReasonSuspended          Reason = "Suspended"
	ReasonDeleting           Reason = "Deleting"
)

// Reasons for a problem with the address.
const (
	ReasonAddressNotFound      Reason = "AddressNotFound"
	ReasonAddressClaimed       Reason = "AddressClaimed"
	ReasonAddressInUse         Reason = "AddressInUse"
	ReasonSpareInUse           Reason = "SpareInUse"
	ReasonAddressDetached      Reason = "AddressDetached"
	ReasonAddressQuotaExceeded Reason = "AddressQuotaExceeded"
	ReasonNoAddressCapacity    Reason = "NoAddressCapacity"
	ReasonBorderGroupMismatch  Reason = "BorderGroupMismatch"
)

// Reasons for a problem with the node.
const (
	ReasonNodeNotFound        Reason = "NodeNotFound"
	ReasonNodeUnsupported     Reason = "NodeUnsupported"
	ReasonProviderIDMissing   Reason = "ProviderIDMissing"
	ReasonNodeDead            Reason = "NodeDead"
	ReasonNodeOccupied        Reason = "NodeOccupied"
	ReasonNoMatchingNode      Reason = "NoMatchingNode"
	ReasonNoFreeSlot          Reason = "NoFreeSlot"
	ReasonSubnetFull          Reason = "SubnetFull"
	ReasonForeignAddress      Reason = "ForeignAddress"
	ReasonInstanceNotFound    Reason = "InstanceNotFound"
	ReasonInstanceTerminated  Reason = "InstanceTerminated"
	ReasonInstanceNotRunning  Reason = "InstanceNotRunning"
	ReasonInstanceMismatch    Reason = "InstanceMismatch"
	ReasonSubnetNotPublic     Reason = "SubnetNotPublic"
	ReasonMetadataUnavailable Reason = "MetadataUnavailable"
	ReasonRoutingFailed       Reason = "RoutingFailed"
	ReasonNoServiceProxy      Reason = "NoServiceProxy"
	ReasonAgentMissing        Reason = "AgentMissing"
	ReasonProbeBlocked        Reason = "ProbeBlocked"
)

// Reasons why Mooring would harm, or cannot work beside, something else in the cluster.
const (
	ReasonSecurityGroupDrift Reason = "SecurityGroupDrift"
	ReasonClusterTagMissing  Reason = "ClusterTagMissing"
	ReasonCNIConflict        Reason = "CNIConflict"
	ReasonPodSecurityGroups  Reason = "PodSecurityGroups"
	ReasonPodIPv6Only        Reason = "PodIPv6Only"
)

// Reasons for a failed call to EC2.
const (
	ReasonCredentialsUnavailable Reason = "CredentialsUnavailable"
	ReasonAccessDenied           Reason = "AccessDenied"
	ReasonEC2Unreachable         Reason = "EC2Unreachable"
	ReasonEC2NoAnswer            Reason = "EC2NoAnswer"
	ReasonEC2Throttled           Reason = "EC2Throttled"
	ReasonInterfaceQuotaExceeded Reason = "InterfaceQuotaExceeded"
	ReasonFirewallQuotaExceeded  Reason = "FirewallQuotaExceeded"
	ReasonEC2Error               Reason = "EC2Error"
)

// Reasons that describe a pool, or say why a claimant waits for it.
const (
	ReasonNoNodeAsks      Reason = "NoNodeAsks"
	ReasonPoolExhausted   Reason = "PoolExhausted"
	ReasonWaitingForDrain Reason = "WaitingForDrain"
	ReasonCircularWait    Reason = "CircularWait"
	ReasonInvalidSelector Reason = "InvalidSelector"
	ReasonNodeNotSelected Reason = "NodeNotSelected"
	ReasonNodeLeaving     Reason = "NodeLeaving"
	ReasonRangeOverlap    Reason = "RangeOverlap"
	ReasonOverLimit       Reason = "OverLimit"
	ReasonOutsidePool     Reason = "OutsidePool"
	ReasonWriteFailed     Reason = "WriteFailed"
)

// Reasons for refusing a workload's request.
const (
	ReasonNamespaceNotSelected Reason = "NamespaceNotSelected"
	ReasonInvalidRequest       Reason = "InvalidRequest"
)

// Reasons why the operator cannot create or update one of its own Services.
const (
	ReasonNameTaken      Reason = "NameTaken"
	ReasonServiceRefused Reason = "ServiceRefused"
)

// Reasons that appear only in events.
const (
	ReasonAllocated             Reason = "Allocated"
	ReasonAdopted               Reason = "Adopted"
	ReasonReady                 Reason = "Ready"
	ReasonAddressLeaving        Reason = "AddressLeaving"
	ReasonRetained              Reason = "Retained"
	ReasonReleased              Reason = "Released"
	ReasonTwinReleased          Reason = "TwinReleased"
	ReasonHandedOver            Reason = "HandedOver"
	ReasonFailedOver            Reason = "FailedOver"
	ReasonWaitingForNodeAddress Reason = "WaitingForNodeAddress"
	ReasonPoolNotFound          Reason = "PoolNotFound"
	ReasonIPv4Only              Reason = "IPv4Only"
)

// Problem says why something has not happened and what to do about it.
type Problem struct {
	// reason is the cause, as one of the documented constants.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z0-9]*$`
	Reason Reason `json:"reason"`

	// message explains the cause and its remedy.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}
