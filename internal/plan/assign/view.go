package assign

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/health"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// clusterView answers the questions that every phase of a decision asks. It never sees
// the steps that the decision has made so far.
type clusterView struct {
	snapshot model.Snapshot
	input    Input
	clock    *deadlineClock

	// nodes leaves out the stale Nodes, and so do the two maps below it.
	nodes           []*corev1.Node
	nodesByName     map[string]*corev1.Node
	nodesByInstance map[eip.InstanceID]*corev1.Node
	staleNodes      []*corev1.Node
	// pools are in order of age, with the oldest first.
	pools []*poolInfo

	// addressesByInstance is nil until addressesOn has been called.
	addressesByInstance map[eip.InstanceID][]*model.Record

	// lapsing holds the names of the members that are kept only in case their claimant comes back.
	lapsing map[string]bool
	// failedFor holds, by a member's name, the claimants to which that member could not be given.
	failedFor map[string][]claim.Key
	// groupsConsulted and cniConsulted become the Result's fields of those names.
	groupsConsulted map[eip.InstanceID]bool
	cniConsulted    bool
}

func newClusterView(snapshot model.Snapshot, input Input) *clusterView {
	v := &clusterView{
		snapshot:        snapshot,
		input:           input,
		clock:           newDeadlineClock(snapshot, input),
		nodesByName:     make(map[string]*corev1.Node, len(input.Nodes)),
		nodesByInstance: model.LiveNodes(input.Nodes),
		lapsing:         map[string]bool{},
		failedFor:       failedFor(input.Failures),
		groupsConsulted: map[eip.InstanceID]bool{},
	}
	someAreStale := len(v.nodesByInstance) < len(input.Nodes)
	for i := range input.Nodes {
		node := &input.Nodes[i]
		if someAreStale && v.checkLive(node) != nil {
			v.staleNodes = append(v.staleNodes, node)
			continue
		}
		v.nodes = append(v.nodes, node)
		v.nodesByName[node.Name] = node
	}
	for i := range input.Pools {
		pool := &input.Pools[i]
		v.pools = append(v.pools, &poolInfo{ExternalIPPool: pool, source: sourceOf(pool)})
	}
	slices.SortFunc(v.pools, func(a, b *poolInfo) int { return model.OldestFirst(&a.ObjectMeta, &b.ObjectMeta) })
	return v
}

// checkLive returns a problem if another Node stands for the node's instance.
func (v *clusterView) checkLive(node *corev1.Node) *v1alpha1.Problem {
	return model.CheckLive(node, v.nodesByInstance[model.InstanceOf(node)])
}

// poolInfo is a pool together with its source of addresses.
type poolInfo struct {
	*v1alpha1.ExternalIPPool

	source Source
}

// pool returns nil for an unknown name.
func (v *clusterView) pool(name string) *poolInfo {
	i := slices.IndexFunc(v.pools, func(pool *poolInfo) bool { return pool.Name == name })
	if i < 0 {
		return nil
	}
	return v.pools[i]
}

// allowsNode reports whether the pool's nodeSelector lets a node have its addresses.
func (p *poolInfo) allowsNode(node *corev1.Node) bool {
	return p.Spec.NodeSelector == nil || model.Selects(p.Spec.NodeSelector, node.Labels)
}

// openTo reports whether a pool's namespaceSelector lets a workload claim. A workload that
// is in no namespace may claim from any pool.
func (v *clusterView) openTo(pool *poolInfo, key claim.Key) bool {
	if !key.Traits().Namespaced {
		return true
	}
	namespaceLabels, exists := v.input.Namespaces[key.Namespace]
	return exists && model.Selects(pool.Spec.NamespaceSelector, namespaceLabels)
}

// node returns nil for an unknown name, and for that of a stale Node.
func (v *clusterView) node(name string) *corev1.Node {
	return v.nodesByName[name]
}

// nodeOn returns the name of the node that runs on an instance, or "".
func (v *clusterView) nodeOn(instance eip.InstanceID) string {
	if node := v.nodesByInstance[instance]; node != nil {
		return node.Name
	}
	return ""
}

// addressesOn returns the addresses that are associated with an instance, in order of ID.
func (v *clusterView) addressesOn(instance eip.InstanceID) []*model.Record {
	if v.addressesByInstance == nil {
		v.addressesByInstance = make(map[eip.InstanceID][]*model.Record, len(v.snapshot.Addresses))
		for i := range v.snapshot.Addresses {
			address := &v.snapshot.Addresses[i]
			on := address.Association.Instance
			v.addressesByInstance[on] = append(v.addressesByInstance[on], address)
		}
	}
	return v.addressesByInstance[instance]
}

// nodeInfo is a node that holds an address, or could.
type nodeInfo struct {
	model.Node

	fitness health.Fitness
	// agentAbsent is true if the node's agent has left a roll call unanswered.
	agentAbsent bool
	// member is the object in question that names the node, if there is one.
	member *v1alpha1.ExternalIP
	// awaits is set while the node waits for an address that is not free yet.
	awaits awaited
}

// nodeInfo describes a node as the holder of a member, which may be nil.
func (v *clusterView) nodeInfo(node *corev1.Node, member *v1alpha1.ExternalIP) *nodeInfo {
	info := &nodeInfo{Node: model.NewNode(node, v.input.Leases), member: member}
	// A mark for a foreign address lapses as soon as that address has gone.
	markedForForeign := model.BlockerOf(info.Lease.UnfitBecause.Reason) == model.NodeHasForeignAddress
	if markedForForeign && !v.hasForeignAddress(info.Instance) {
		info.Lease = health.WithoutUnfitMark(info.Lease)
	}
	rollCallOverdue := info.Lease.Ping == presence.RollCall &&
		v.clock.hasLasted(rollCallFact(info.Instance), health.RollCallTime)
	info.agentAbsent = rollCallOverdue || health.AgentMissing(info.Lease)
	info.fitness = health.FitnessOf(info.Node, rollCallOverdue, v.snapshot.Now)
	return info
}

func (n *nodeInfo) key() claim.Key {
	return claim.NodeKey(n.Name)
}

// borderGroupOf returns a node's border group, or "" if that is unknown or the node is nil.
func (v *clusterView) borderGroupOf(node *corev1.Node) string {
	if node == nil {
		return ""
	}
	return model.NewNode(node, v.input.Leases).BorderGroup()
}

// isSettledMember reports whether a claimant is to stay with its member, which may be nil.
// An empty member may be stuck on the quota while another address comes free. Its claimant
// therefore still counts as waiting, unless the member is suspended.
func (v *clusterView) isSettledMember(member *v1alpha1.ExternalIP) bool {
	return member != nil && (member.Spec.Suspend || !v.snapshot.IsEmpty(member))
}

// heldElsewhere reports whether a member's address is associated where Mooring did not put it.
func (v *clusterView) heldElsewhere(member *v1alpha1.ExternalIP) bool {
	address := v.snapshot.AddressOf(member)
	return address != nil && v.snapshot.AssociatedOutsideSlots(*address) && !associatedByMooring(member, *address)
}

// associatedByMooring reports whether the address's association is one that the member
// has on record. It may be one that has just ended, which a stale listing still shows.
func associatedByMooring(member *v1alpha1.ExternalIP, address model.Record) bool {
	id := string(address.Association.ID)
	return id == member.Status.AssociationID || id == member.Status.LastAssociation.AssociationID
}

// retainedAddress returns the address of an IP or an allocation ID if it has outlived its
// object, and otherwise nil.
func (v *clusterView) retainedAddress(ipOrID string) *model.Record {
	return v.snapshot.Addresses.Find(func(address model.Record) bool {
		return address.Is(ipOrID) && v.snapshot.Retained(address)
	})
}

// stallTime is far longer than any routine step takes.
const stallTime = time.Minute

// stalledOn returns what an object that should be serving has waited too long for, or nil.
func (v *clusterView) stalledOn(object *v1alpha1.ExternalIP) *v1alpha1.Problem {
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Status == metav1.ConditionTrue || ready.ObservedGeneration != object.Generation {
		return nil
	}
	if !v.clock.hasLasted(notReadyFact(object), stallTime) {
		return nil
	}
	return model.ConditionProblem(object, v1alpha1.ConditionReady)
}
