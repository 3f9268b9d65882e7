package assign

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// Input is what a decision needs beside the snapshot: the nodes and workloads that ask,
// and the pools that they draw on. Nothing in it is modified.
type Input struct {
	Pools []v1alpha1.ExternalIPPool
	Nodes []corev1.Node
	// Leases holds what each agent's lease says.
	Leases map[eip.InstanceID]presence.State
	// Drained holds the names of the nodes that were found to run no workload.
	Drained map[string]bool
	// ShortOfSlots holds the instances that lately could not be given another slot.
	ShortOfSlots map[eip.InstanceID]bool
	// NodeGroups holds the security groups of the primary interfaces, as far as they are known.
	NodeGroups map[eip.InstanceID][]eip.Group
	// CNI is what is known of the settings of the cluster's network plugins.
	CNI model.CNI

	// Claimants holds the workloads that ask for an address.
	Claimants []claim.Claimant
	// UnsyncedKinds holds the kinds of which Claimants may lack some. A claim of such a
	// kind is left as it is, because its claimant may only seem to be gone.
	UnsyncedKinds map[v1alpha1.ClaimKind]bool
	// Endpoints holds, for each Local claimant, the nodes that have a ready endpoint.
	Endpoints map[claim.Key]map[string]bool
	// Namespaces holds each namespace's labels, by name.
	Namespaces map[string]map[string]string
	// StatefulSets holds the StatefulSets that exist.
	StatefulSets map[types.NamespacedName]bool

	// Failures holds the steps whose last attempt failed.
	Failures map[StepID]Failure

	// FirstSeen is the last decision's Result.FirstSeen.
	FirstSeen map[Fact]time.Time

	// CreateDefault is true if the default pool may be created when a node asks for it.
	CreateDefault bool
	// StartupTaint is the key of the taint that a node keeps until it has its address.
	StartupTaint string
}
