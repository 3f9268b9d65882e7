package lab

import (
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab/netns"
	"github.com/mooring-eip/mooring/test/sim"
)

// Node is an instance with a network namespace and, once registered, a Node.
type Node struct {
	Name     string
	Instance sim.Instance
	Net      *netns.Namespace
	Phone    *Phone
	// Agent is nil if none was started, and in the full lab.
	Agent *Program

	lab *Lab
	// hostname is what the node's servers answer with. It stays when the node is renamed.
	hostname string
	number   uint16
	hasCNI   bool
	// podTable is the routing table of the secondary interface for pods, or 0 while there is none.
	podTable int
	links    int
	// proxyMode is what a light lab's stand-in for kube-proxy says that it runs in.
	proxyMode atomic.Pointer[ProxyMode]
	// dir holds a full lab node's files.
	dir       string
	processes []*Process
	// backend and stopProxy are nil unless the node serves Services.
	backend   *Pod
	stopProxy func()
}

type nodeOptions struct {
	instance            sim.InstanceSpec
	object              corev1.Node
	secondDefault       bool
	proxyMode           ProxyMode
	cniSettings         []string
	noProviderID        bool
	withoutZone         bool
	noAgent, noRegister bool
	agent               []ProgramOption
}

// NodeOption changes how a node is made.
type NodeOption func(*nodeOptions)

// Labelled makes the node ask for an address from the default pool.
var Labelled = Asking("true")

// Asking makes the node ask a pool for an address.
func Asking(pool string) NodeOption { return Label(v1alpha1.RequestLabel, pool) }

// Label adds a label.
func Label(key, value string) NodeOption {
	return func(o *nodeOptions) { o.object.Labels[key] = value }
}

// StartupTaint adds Mooring's startup taint.
var StartupTaint = Taint(v1alpha1.DefaultStartupTaint)

// Taint adds a NoSchedule taint.
func Taint(key string) NodeOption {
	return func(o *nodeOptions) {
		o.object.Spec.Taints = append(o.object.Spec.Taints, noSchedule(key))
	}
}

func noSchedule(key string) corev1.Taint {
	return corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
}

// ProviderID sets the provider ID, in place of the instance's own.
func ProviderID(id string) NodeOption {
	return func(o *nodeOptions) { o.object.Spec.ProviderID, o.noProviderID = id, true }
}

// Subnets gives the instance one interface in each subnet.
func Subnets(subnets ...sim.Subnet) NodeOption {
	return func(o *nodeOptions) { o.instance.Subnets = subnets }
}

// TwoInterfaces makes a node that gets no public IP back after losing one.
var TwoInterfaces = Subnets(sim.PublicSubnet, sim.OtherPublicSubnet)

// SecondDefaultRoute gives the node a second interface with the better default route.
func SecondDefaultRoute(o *nodeOptions) {
	TwoInterfaces(o)
	o.secondDefault = true
}

// OfType sets the instance's type.
func OfType(name sim.InstanceType) NodeOption { return func(o *nodeOptions) { o.instance.Type = name } }

// NoPublicIP launches the instance without an auto-assigned public IP.
func NoPublicIP(o *nodeOptions) { o.instance.NoPublicIP = true }

// Pending leaves the instance in that state.
func Pending(o *nodeOptions) { o.instance.Pending = true }

// Managed launches an instance that AWS runs.
func Managed(o *nodeOptions) { o.instance.Managed = true }

// Proxy sets the mode of the node's kube-proxy, which is NFTables by default.
func Proxy(mode ProxyMode) NodeOption { return func(o *nodeOptions) { o.proxyMode = mode } }

// CNISettings sets variables of a full lab node's VPC CNI, each as NAME=value.
func CNISettings(settings ...string) NodeOption {
	return func(o *nodeOptions) { o.cniSettings = settings }
}

// WithoutZone gives the Node a provider ID that names only its instance.
func WithoutZone(o *nodeOptions) { o.withoutZone = true }

// NoAgent leaves it to the test to start the agent.
func NoAgent(o *nodeOptions) { o.noAgent = true }

// AgentOptions changes how a light lab's node runs its first agent.
func AgentOptions(with ...ProgramOption) NodeOption {
	return func(o *nodeOptions) { o.agent = append(o.agent, with...) }
}

// AddOutsider launches an instance that is not part of the cluster.
func (l *Lab) AddOutsider(name string) *Node {
	l.t.Helper()
	return l.AddNode(name, NoAgent, func(o *nodeOptions) { o.noRegister = true })
}

// AddNode launches an instance, starts its agent and registers it.
func (l *Lab) AddNode(name string, with ...NodeOption) *Node {
	l.t.Helper()
	o := nodeOptions{
		object:    corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelOSStable: "linux"}}},
		proxyMode: NFTables,
	}
	for _, option := range with {
		option(&o)
	}

	l.nodes++
	n := &Node{Name: name, Instance: l.Cloud.Launch(o.instance), Net: netns.New(l.t), lab: l, number: l.nodes}
	n.wire(o.secondDefault)
	n.hostname = name
	n.Phone = l.startServers(n.Net, name)
	if !o.noProviderID {
		o.object.Spec.ProviderID = n.ProviderID()
	}
	if o.withoutZone {
		o.object.Spec.ProviderID = string(n.Instance.ID)
	}

	switch {
	case o.noRegister:
	case l.options.full:
		n.startKubelet(&o)
	default:
		n.serveProxyMode(o.proxyMode)
		if !o.noAgent {
			n.StartAgent(o.agent...).WaitForLog("instance metadata", 1)
		}
		o.object.Status = corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.Primary().PrivateIP.String()}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}
		must(l.t, l.Client.Create(l.ctx, &o.object))
	}
	return n
}

func (n *Node) wire(secondDefault bool) {
	n.lab.ports.launch(n.Instance, n.Net)
	n.lab.t.Cleanup(n.lab.stopRewiring)
	for device, eni := range n.Instance.Interfaces {
		link := fmt.Sprint("eth", device)
		if n.lab.options.unwired {
			n.pinNeighbours(eni, link)
		}
		switch {
		case device == 0:
			n.Net.AddRoute(netns.Everywhere, link, eni.Subnet.Gateway(), 100)
		case device == 1 && secondDefault:
			n.Net.AddRoute(netns.Everywhere, link, eni.Subnet.Gateway(), 50)
		}
	}
}

// pinNeighbours does without ARP, whose table all namespaces share and is small.
func (n *Node) pinNeighbours(eni sim.Interface, link string) {
	own, port := n.Net.Link(link).Attrs(), n.lab.vpc.Link(portOf(eni)).Attrs()
	n.lab.Check(
		n.Net.Netlink.NeighSet(&netlink.Neigh{LinkIndex: own.Index, State: netlink.NUD_PERMANENT, IP: eni.Subnet.Gateway().AsSlice(), HardwareAddr: port.HardwareAddr}),
		n.lab.vpc.Netlink.NeighSet(&netlink.Neigh{LinkIndex: port.Index, State: netlink.NUD_PERMANENT, IP: eni.PrivateIP.AsSlice(), HardwareAddr: eni.MAC}),
	)
}

// ProviderID returns the provider ID of the node's instance.
func (n *Node) ProviderID() string {
	return fmt.Sprintf("aws:///%s/%s", n.Primary().Subnet.Zone, n.Instance.ID)
}

// Primary returns the instance's primary interface.
func (n *Node) Primary() sim.Interface { return n.Instance.Interfaces[0] }

// Caller returns the node's agent in the simulator's call log.
func (n *Node) Caller() sim.Caller { return sim.Caller(n.Instance.ID) }

// Object returns the Node as the API server has it.
func (n *Node) Object() *corev1.Node {
	n.lab.t.Helper()
	node := &corev1.Node{}
	must(n.lab.t, n.lab.Client.Get(n.lab.ctx, client.ObjectKey{Name: n.Name}, node))
	return node
}

// Edit changes the Node.
func (n *Node) Edit(change func(*corev1.Node)) {
	n.lab.t.Helper()
	edit(n.lab, n.Object, change)
}

// EditStatus changes the Node's status, as kubelet and the controllers would.
func (n *Node) EditStatus(change func(*corev1.NodeStatus)) {
	n.lab.t.Helper()
	before := n.Object()
	after := before.DeepCopy()
	change(&after.Status)
	must(n.lab.t, n.lab.Client.Status().Patch(n.lab.ctx, after, client.MergeFrom(before)))
}

// SetReady sets the Node's Ready condition.
func (n *Node) SetReady(to corev1.ConditionStatus) {
	n.lab.t.Helper()
	n.EditStatus(func(status *corev1.NodeStatus) {
		status.Conditions[0].Status, status.Conditions[0].LastTransitionTime = to, metav1.Now()
	})
}

// Cordon marks the node unschedulable.
func (n *Node) Cordon() {
	n.lab.t.Helper()
	n.Edit(func(node *corev1.Node) { node.Spec.Unschedulable = true })
}

// AddTaint adds a NoSchedule taint.
func (n *Node) AddTaint(key string) {
	n.lab.t.Helper()
	n.Edit(func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, noSchedule(key)) })
}

// Ask sets the label that asks for an address.
func (n *Node) Ask(value string) {
	n.lab.t.Helper()
	n.Edit(func(node *corev1.Node) { node.Labels[v1alpha1.RequestLabel] = value })
}

// Unlabel removes that label.
func (n *Node) Unlabel() {
	n.lab.t.Helper()
	n.Edit(func(node *corev1.Node) {
		delete(node.Labels, v1alpha1.RequestLabel)
	})
}

// Published returns the address in the node's result label, or the zero Addr.
func (n *Node) Published() netip.Addr {
	n.lab.t.Helper()
	ip, _ := netip.ParseAddr(n.Object().Labels[v1alpha1.PublicIPLabel])
	return ip
}

// HasTaint reports whether the node has a taint with the key.
func (n *Node) HasTaint(key string) bool {
	n.lab.t.Helper()
	return slices.ContainsFunc(n.Object().Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// WaitForAddress waits for the node's result label, and returns its address.
func (n *Node) WaitForAddress() (ip netip.Addr) {
	n.lab.t.Helper()
	n.lab.Eventually(func() error {
		ip = n.Published()
		return Expect(ip.IsValid(), "node %s has no label %s", n.Name, v1alpha1.PublicIPLabel)
	})
	return ip
}

// WaitForNoAddress waits for the node's result label to go.
func (n *Node) WaitForNoAddress() {
	n.lab.t.Helper()
	n.lab.Eventually(func() error { return Equal("the label of node "+n.Name, n.Published(), netip.Addr{}) })
}

// Deregister deletes the Node, and leaves the instance as it is.
func (n *Node) Deregister() {
	n.lab.t.Helper()
	must(n.lab.t, n.lab.Client.Delete(n.lab.ctx, n.Object()))
}

// Register creates a Node for the instance that is like the given one, but for its name.
func (n *Node) Register(like *corev1.Node) {
	n.lab.t.Helper()
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: like.Labels}, Spec: like.Spec, Status: *like.Status.DeepCopy()}
	object.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	must(n.lab.t, n.lab.Client.Create(n.lab.ctx, object))
}

// Rename has the instance register under another name, and returns the Node that it leaves
// behind. Kubernetes has lost touch with that one.
func (n *Node) Rename(name string) (stale *Node) {
	n.lab.t.Helper()
	stale = &Node{Name: n.Name, Instance: n.Instance, lab: n.lab}
	n.lab.hadStaleNode = true
	like := n.Object()
	delete(like.Labels, v1alpha1.PublicIPLabel)

	n.Agent.Kill()
	stale.SetReady(corev1.ConditionUnknown)
	n.Name = name
	n.Register(like)
	n.StartAgent()
	return stale
}

// RemoveTaint removes the taints with a key.
func (n *Node) RemoveTaint(key string) {
	n.lab.t.Helper()
	n.Edit(func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	})
}
