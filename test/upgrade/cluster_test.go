//go:build upgrade

package upgrade

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/hack/release"
	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/lab/tools"
	"github.com/mooring-eip/mooring/test/sim"
)

const (
	// failoverAfter is shorter than the time that each step waits, so a step that made a node look dead
	// would move its address before the step is judged.
	failoverAfter = 5 * time.Second
	// quietPeriod is how long EC2 must see no write before the release counts as finished with the set-up.
	quietPeriod = 5 * time.Second
	// publishedOwner is how a published name's Service refers to the ExternalIP "mail".
	publishedOwner = "ExternalIP//mail"
)

// cluster is a lab with one address of each kind.
type cluster struct {
	*lab.Lab

	// releaseDir holds the release that set the cluster up.
	releaseDir string
	// operator is the one that leads.
	operator *lab.Program

	// nodes holds every node that runs an agent.
	nodes []*lab.Node
	// gateway has a pool's address as its own.
	gateway *lab.Node
	// worker runs the pods, and holds their addresses and the published one.
	worker *lab.Node
	// holder has the floating address, and standby is prepared to take it.
	holder, standby *lab.Node
	// neighbour is an instance outside the cluster. It calls the routed address, which only the VPC reaches.
	neighbour *lab.Node

	// pod has an address of its own, and backend is behind both Services.
	pod, backend *lab.Pod

	nodeIP, spareIP, podIP, serviceIP, routedIP, floatingIP, publishedIP, retainedIP netip.Addr
}

// setUpCluster has a release's operator and agents set everything up, under that release's manifests.
func setUpCluster(t *testing.T, released release.Release) *cluster {
	t.Helper()
	root, err := tools.Root()
	if err != nil {
		t.Fatal(err)
	}
	t.Log("Setting up with release", released)
	dir := released.Dir(root)
	c := &cluster{Lab: lab.NewFrom(t, dir), releaseDir: dir}
	c.Cloud.Set(func(settings *sim.Settings) { settings.Quota = 20 })
	c.operator = c.StartOperator(lab.BuiltIn(dir))
	c.worker = c.addReleasedNode("worker", lab.Label("role", "worker"))

	c.setUpNodeAddress()
	c.setUpPodAddress()
	c.setUpServices()
	c.setUpFloatingAddress()
	c.setUpPublishedName()
	c.setUpRetainedAddress()

	c.Eventually(c.serves)
	c.waitUntilQuiet()
	return c
}

func (c *cluster) addReleasedNode(name string, with ...lab.NodeOption) *lab.Node {
	with = append(with, lab.AgentOptions(lab.BuiltIn(c.releaseDir)))
	node := c.AddNode(name, with...)
	c.nodes = append(c.nodes, node)
	return node
}

// setUpNodeAddress makes a pool with a spare and a firewall, and a node that asks it for an address.
func (c *cluster) setUpNodeAddress() {
	pool := c.ApplyPool("nodes", fmt.Sprintf(`allocate: {}, spareAddresses: 1, maxAddresses: 2,
		firewall: {ingress: [{protocol: UDP, port: %d, cidrs: [%s/32]}]}`, lab.PhonePort, c.Partner.IP))
	// With a second default route, the node's traffic depends on the agent's routes.
	c.gateway = c.addReleasedNode("gateway", lab.Asking("nodes"), lab.SecondDefaultRoute, lab.StartupTaint)
	c.nodeIP = c.gateway.WaitForAddress()

	pool.WaitForCounts(2, 1, 1, 0)
	for _, object := range c.ExternalIPs() {
		if object.Spec.PoolName == pool.Name && object.Spec.ClaimRef == nil {
			c.spareIP = c.ExternalIP(object.Name).WaitReserved()
		}
	}
}

func (c *cluster) setUpPodAddress() {
	c.ApplyPool("pods", "allocate: {}, "+lab.PodPool)
	c.pod = c.worker.RunPod("sip", lab.Claiming("pods"), lab.Gated)
	c.podIP = c.pod.WaitForAddress()
	c.pod.WaitForGate(v1alpha1.ReasonSucceeded)
}

// setUpServices makes one Service with an Elastic IP, and one with a routed address.
func (c *cluster) setUpServices() {
	c.backend = c.worker.RunPod("backend")
	c.worker.ProxyServicesTo(c.backend)
	labPorts := func(service *corev1.Service) {
		service.Spec.Ports = []corev1.ServicePort{
			{Name: "name", Port: lab.NamePort},
			{Name: "echo", Port: lab.EchoPort},
		}
	}

	c.ApplyPool("ingress", "allocate: {}, namespaceSelector: {}, nodeSelector: {matchLabels: {role: worker}}")
	c.serviceIP = c.Expose("shop", lab.FromPool("ingress"), labPorts).WaitReady()

	c.ApplyPool("campus", "routed: {cidrs: [172.30.0.0/24]}, namespaceSelector: {}")
	c.routedIP = c.Expose("wiki", lab.FromPool("campus"), labPorts).WaitReady()
	c.Deliver(c.routedIP, c.worker)
	c.neighbour = c.AddOutsider("neighbour")
}

func (c *cluster) setUpFloatingAddress() {
	edge := lab.Label("role", "edge")
	c.holder = c.addReleasedNode("holder", edge)
	c.floatingIP = c.Create("floating", lab.Spec{
		Attachment:    v1alpha1.AttachmentSecondary,
		NodeSelector:  &metav1.LabelSelector{MatchLabels: map[string]string{"role": "edge"}},
		FailoverAfter: &metav1.Duration{Duration: failoverAfter},
		Firewall:      lab.Open(lab.NamePort, lab.EchoPort),
	}).WaitReady()

	c.standby = c.addReleasedNode("standby", edge)
	c.standby.WaitUntilPrepared()
	c.holder.WaitUntilProbed()
}

// setUpPublishedName makes an address with a name. It shares its interface, and so its security group, with
// the pod's address, whose phone is open to all. Only the agent's rules keep the stranger out.
func (c *cluster) setUpPublishedName() {
	firewall := lab.Open(lab.NamePort, lab.EchoPort)
	firewall.Ingress = append(firewall.Ingress, v1alpha1.IngressRule{
		Protocol: v1alpha1.ProtocolUDP,
		Port:     lab.PhonePort,
		CIDRs:    []v1alpha1.CIDR{v1alpha1.CIDR(c.Partner.IP.String() + "/32")},
	})
	c.publishedIP = c.Create("mail", lab.Spec{
		NodeName:      c.worker.Name,
		Attachment:    v1alpha1.AttachmentSecondary,
		ReclaimPolicy: v1alpha1.ReclaimRelease,
		Firewall:      firewall,
		Publish: &v1alpha1.Publication{
			Namespace: "default",
			Name:      "mail",
			Hostname:  "mail.example.com",
			Address:   v1alpha1.PublishPublic,
		},
	}).WaitReady()
	c.WaitForDerived(publishedOwner, fmt.Sprintf("ClusterIP [] [%s]", c.publishedIP))
	c.Check(lab.Equal("the published address's interface",
		c.Cloud.Address(c.publishedIP).Association.Interface, c.Cloud.Address(c.podIP).Association.Interface))
}

// setUpRetainedAddress leaves an address that has no object, so that only its tags say whose it is.
func (c *cluster) setUpRetainedAddress() {
	object := c.Create("retained", lab.Spec{})
	c.retainedIP = object.WaitReserved()
	object.Delete().WaitGone()
}

// waitUntilQuiet waits until the release has nothing left to do, so that any later change is the upgrade's.
func (c *cluster) waitUntilQuiet() {
	c.Eventually(func() error {
		unconfirmed := slices.ContainsFunc(c.ExternalIPs(), func(object v1alpha1.ExternalIP) bool {
			report := object.Status.Agent
			return report != nil && report.Association != v1alpha1.AssociationConfirmed
		})
		calls := c.Cloud.Calls(writes)
		last := calls[len(calls)-1]
		return errors.Join(
			lab.Expect(!unconfirmed, "an agent has yet to confirm its association"),
			lab.Expect(time.Since(last.At) > quietPeriod, "EC2 has just seen %s", last.Action),
		)
	})
}

// serves checks that each address leads to its recipient, that the node and the pod call out from theirs, and
// that the firewalls admit the partner.
func (c *cluster) serves() error {
	return errors.Join(
		c.Reaches(c.nodeIP, c.gateway),
		c.gateway.CallsFrom(c.gateway.Primary().PrivateIP, c.nodeIP),
		c.pod.Has(c.podIP),
		c.Answers(c.serviceIP, lab.NamePort, c.backend.Name),
		c.AnswersTo(c.neighbour.Net, netip.AddrPortFrom(c.routedIP, lab.NamePort), c.backend.Name),
		c.Reaches(c.floatingIP, c.holder),
		c.Reaches(c.publishedIP, c.worker),
		c.admitsPartner(c.nodeIP, c.gateway),
		c.admitsPartner(c.publishedIP, c.worker),
	)
}

// admitsPartner checks that the partner's call to an address arrives at a node's phone. The answer does not
// count: the phone is bound to no IP, so the node answers by its default route and not from the address.
func (c *cluster) admitsPartner(ip netip.Addr, node *lab.Node) error {
	earlier := len(node.Phone.Callers())
	_ = c.Partner.Calls(ip, node.Name, c.Partner.IP)
	arrived := includes(node.Phone.Callers()[earlier:], c.Partner)
	return lab.Expect(arrived, "the firewall of %s does not admit the partner", ip)
}

func includes(callers []netip.AddrPort, phone *lab.Phone) bool {
	return slices.ContainsFunc(callers, func(caller netip.AddrPort) bool { return caller.Addr() == phone.IP })
}

// kernels returns each node's links, routes, rules and nftables, as lines of text. It leaves out what format 1
// did not set up, which checkAdditions looks for.
func (c *cluster) kernels() map[string][]string {
	kernels := map[string][]string{}
	for _, node := range c.nodes {
		lines := strings.Split(node.Net.State()+"\n"+node.Net.Filtering(), "\n")
		kernels[node.Name] = slices.DeleteFunc(lines, func(line string) bool {
			forIdleLink := strings.HasPrefix(line, "link eth2 ") || strings.HasPrefix(line, "nftables mooring")
			return line == "" || strings.HasPrefix(line, routedTable) || node == c.standby && forIdleLink
		})
	}
	return kernels
}

const routedTable = "nftables mooring-routed"

// checkAdditions checks that every node has the rule for routed addresses, and that the standby's link is up.
func (c *cluster) checkAdditions() {
	for _, node := range c.nodes {
		c.Check(lab.Expect(strings.Contains(node.Net.State(), routedTable), "node %s has no rule for routed addresses", node.Name))
	}
	c.Check(lab.Expect(c.standby.DedicatedLinks()[0].Attrs().Flags&net.FlagUp != 0, "the standby's link is down"))
}
