package v1alpha1

// Names on Nodes.
const (
	// RequestLabel asks for an address for the node. Its value is a pool's name, "true" for
	// DefaultPool, or "false" for no address.
	RequestLabel = "mooring.dev/external-ip"

	// PublicIPLabel holds the node's address. It is present only while the address is Ready.
	PublicIPLabel = "mooring.dev/public-ip"

	// DefaultStartupTaint is the key of the taint that the operator lifts once
	// the node's address is Ready.
	DefaultStartupTaint = "mooring.dev/external-ip-not-ready"

	// LiftedTaintsAnnotation remembers the startup taints that were lifted, as
	// a JSON list, so that they can be put back when the address leaves.
	LiftedTaintsAnnotation = "mooring.dev/lifted-taints"
)

// Names on Pods.
const (
	// RequestAnnotation asks for an address for the pod. It takes the same values as
	// RequestLabel.
	RequestAnnotation = RequestLabel

	// PublicIPAnnotation holds the pod's address. It is present only while the address is
	// Ready.
	PublicIPAnnotation = PublicIPLabel

	// LastAddressAnnotation holds the IP that a pod or a Service was last given. If the
	// ExternalIP is lost, the operator uses this to give the same address back.
	LastAddressAnnotation = "mooring.dev/last-address"

	// ReadinessGate is the condition that the operator keeps on a pod that lists
	// it in spec.readinessGates. It is true while the pod's address is Ready.
	ReadinessGate = "mooring.dev/external-ip-ready"
)

// Names on Services and ServiceImports, which take RequestAnnotation too.
const (
	// LoadBalancerClass is the class of the Services that Mooring serves.
	LoadBalancerClass = "mooring.dev/external-ip"

	// AddressAnnotation asks for one particular address, by IP or allocation ID.
	AddressAnnotation = "mooring.dev/address"

	// MirrorAnnotation, when it is "true", asks the operator to copy the Service's address
	// into spec.externalIPs.
	MirrorAnnotation = "mooring.dev/mirror-to-external-ips"

	// WrittenIPAnnotation holds the IP that the operator has put in a Service's
	// spec.externalIPs or a ServiceImport's spec.ips. It tells the operator which entry it may
	// remove later.
	WrittenIPAnnotation = "mooring.dev/written-ip"

	// ServiceConditionReady is true while a Service's address serves it.
	ServiceConditionReady = "mooring.dev/Ready"

	// DerivedClass is the class of the LoadBalancer Services that the operator
	// makes, so that kube-proxy captures the IPs in their status.
	DerivedClass = "mooring.dev/derived"

	// OwnerAnnotation is on the Services and EndpointSlices that the operator makes. It names
	// the object that they were made for, as kind/namespace/name.
	OwnerAnnotation = "mooring.dev/owner"

	// DerivedLabel is "true" on the Service that the operator makes for a Service or a
	// ServiceImport, and on its EndpointSlices. It lets a selector leave them out.
	DerivedLabel = "mooring.dev/derived"

	// WrittenLabelsAnnotation lists the labels that the operator has put on a Service or an
	// EndpointSlice that it made, separated by commas. It removes no others.
	WrittenLabelsAnnotation = "mooring.dev/written-labels"

	// WrittenAnnotationsAnnotation does the same for annotations, apart from Mooring's own.
	WrittenAnnotationsAnnotation = "mooring.dev/written-annotations"
)

// Names on ExternalIPs.
const (
	// Finalizer keeps the object until its address is detached and its reclaim
	// policy has been followed.
	Finalizer = "mooring.dev/address"

	// AllocationIDAnnotation repeats status.addressID, because restoring a
	// backup drops the status.
	AllocationIDAnnotation = "mooring.dev/allocation-id"

	// AllocatingSinceAnnotation holds the RFC 3339 time of an AllocateAddress
	// call whose outcome has not been recorded.
	AllocatingSinceAnnotation = "mooring.dev/allocating-since"

	// PoolSettingsAnnotation records the settings that a pool last copied to a member. The
	// operator copies them again only when the pool's settings differ from this record, so an
	// edit to the member lasts until then.
	PoolSettingsAnnotation = "mooring.dev/pool-settings"

	// HandedOverFromAnnotation names the node that held a member before its current claimant.
	// It is removed once the address is Ready on the new node.
	HandedOverFromAnnotation = "mooring.dev/handed-over-from"

	// LastClaimAnnotation names the claimant that last held a spare, as kind/namespace/name.
	// If that is a workload and it asks again, it gets the same address.
	LastClaimAnnotation = "mooring.dev/last-claim"

	// DepartureAnnotation says why the address was last sent away from a node. It holds the ID
	// of the association that was to end, a space, and the cause in words.
	DepartureAnnotation = "mooring.dev/departure"

	// StandbyAnnotation names the node that is kept ready to take over a floating address or a
	// Service's address. It is empty if no node can.
	StandbyAnnotation = "mooring.dev/standby"

	// ReleaseIdleAnnotation marks a member that its pool is deleting because of
	// releaseIdleAfter. It holds the member's own UID. The address is then released whatever
	// the reclaim policy says.
	ReleaseIdleAnnotation = "mooring.dev/release-idle"
)

// DefaultPool is the pool that a RequestLabel of "true" draws on.
const DefaultPool = "default"
