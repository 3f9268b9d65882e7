//go:build e2e

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/sim"
)

var cniIdle = flag.Duration("cni-idle", 0,
	"how long the CNI runs beside a dedicated interface before it has to grow; some versions fail after 3m")

const (
	// podsToGrow is three more than one interface of an m5.large has IPs for, and three fewer than two have.
	podsToGrow = 12
	// cniPatience covers the minute for which the CNI keeps a new interface, and its half minute between shrinks.
	cniPatience = 3 * time.Minute
)

// beside is a node on which Mooring and the VPC CNI both have interfaces.
type beside struct {
	*lab.Lab

	node *lab.Node
	// own is the node's Primary address, and floating is a Secondary one of its own.
	own, floating netip.Addr
	// client is an instance in the VPC that calls the routed Services.
	client *lab.Node
}

// side is what runs on the IPs of one of the CNI's interfaces.
type side struct {
	// plain has no address of its own, and is the endpoint of the Services.
	plain, claiming        *lab.Pod
	podsOwn                netip.Addr
	cluster, local, routed netip.Addr
}

// TestBesideTheCNI starts with the CNI's default settings, and with kube-proxy in EKS's default mode.
func TestBesideTheCNI(t *testing.T) {
	l := lab.NewFull(t)
	l.Cloud.Set(func(s *sim.Settings) { s.Quota = 10 })
	b := &beside{Lab: l, node: l.AddNode("n1", lab.Proxy(lab.IPTables))}
	l.AddNode("n2").SetLabel(corev1.LabelNodeExcludeBalancers, "") // The second operator needs a node.
	b.client = l.AddOutsider("client")
	install(t, l)
	b.own = b.node.WaitForAddress()
	b.floating = l.Create("vpn", lab.Spec{
		NodeName: "n1", Attachment: v1alpha1.AttachmentSecondary, Firewall: lab.Open(lab.NamePort, lab.EchoPort),
	}).WaitReady()
	l.ApplyPool("p", "allocate: {}, maxAddresses: 6, "+lab.PodPool)
	l.ApplyPool("campus", "namespaceSelector: {}, routed: {cidrs: [172.30.0.0/24]}")
	b.waitUntilServing()
	streams := []*lab.Stream{l.OpenStream(b.own), l.OpenStream(b.floating)}
	l.Consistently(*cniIdle, b.node.CNIKeepsOff)

	t.Log("The CNI grows to a second interface, and everything serves on both of its interfaces")
	onPrimary, onSecondary := b.runPods("a", podsToGrow)
	first, second := b.serve(onPrimary), b.serve(onSecondary)
	b.waitUntilServing(first, second)
	streams = append(streams, l.OpenStream(first.podsOwn))

	t.Log("It restarts, with a setting that has it give back what is idle")
	stream := l.OpenStream(second.podsOwn)
	b.node.RestartRealCNI("WARM_IP_TARGET=1")
	l.Check(b.serves(first, second), stream.Close())

	t.Log("It shrinks to one interface")
	b.deletePods(slices.Concat(onPrimary[2:], onSecondary))
	b.waitForInterfacesOfCNI(1)
	l.Check(b.serves(first))

	t.Log("It grows again")
	_, onSecondary = b.runPods("b", podsToGrow-3)
	l.Check(b.serves(first), l.Leaves(onSecondary[0].Net, b.own))
	for _, stream := range streams {
		l.Check(stream.Close())
	}
}

// runPods starts some pods on the node, and returns them by the kind of interface that has their IPs.
func (b *beside) runPods(prefix string, count int) (onPrimary, onSecondary []*lab.Pod) {
	for i := range count {
		name := fmt.Sprint(prefix, i)
		b.Kubectl("run", name, "--image="+lab.BusyboxImage, "--labels=app="+name, fmt.Sprintf(`--overrides={"spec":{"nodeName":%q}}`, b.node.Name))
	}
	b.waitForInterfacesOfCNI(2)
	for i := range count {
		pod := b.RunningPod(fmt.Sprint(prefix, i))
		if slices.Contains(b.Cloud.InterfacesOf(b.node.Instance.ID)[0].SecondaryIPs, pod.IP) {
			onPrimary = append(onPrimary, pod)
		} else {
			onSecondary = append(onSecondary, pod)
		}
		for _, dedicated := range b.OwnInterfaces() {
			b.Check(lab.Expect(!slices.Contains(dedicated.IPs(), pod.IP), "pod %s has been given the slot %s", pod.Name, pod.IP))
		}
	}
	return onPrimary, onSecondary
}

func (b *beside) deletePods(pods []*lab.Pod) {
	args := []string{"delete", "pods", "--grace-period=1"}
	for _, pod := range pods {
		args = append(args, pod.Name)
	}
	b.Kubectl(args...)
}

func (b *beside) waitForInterfacesOfCNI(want int) {
	b.Within(cniPatience, func() error {
		pool, err := b.node.CNIPool()
		attached := b.Cloud.InterfacesOf(b.node.Instance.ID)
		attached = slices.DeleteFunc(attached, func(eni sim.Interface) bool { return eni.Tags["mooring.dev/cluster"] != "" })
		return errors.Join(err, lab.Equal("the CNI's interfaces, in its pool and in EC2", fmt.Sprint(len(pool), len(attached)), fmt.Sprint(want, want)))
	})
}

// serve gives one of the pods an address, and puts three Services in front of another.
func (b *beside) serve(pods []*lab.Pod) side {
	s := side{plain: pods[0], claiming: pods[1]}
	s.claiming.Edit(lab.Claiming("p"))
	expose := func(suffix string, with ...lab.ServiceOption) lab.Service {
		selectPlain := func(service *corev1.Service) { service.Spec.Selector = map[string]string{"app": s.plain.Name} }
		return b.Expose(s.plain.Name+suffix, append(with, selectPlain)...)
	}
	cluster, local, routed := expose("-cluster", lab.FromPool("p")), expose("-local", lab.FromPool("p"), lab.Local), expose("-routed", lab.FromPool("campus"))

	s.podsOwn, s.cluster, s.local, s.routed = s.claiming.WaitForAddress(), cluster.WaitReady(), local.WaitReady(), routed.WaitReady()
	b.Deliver(s.routed, b.node)
	return s
}

// serves checks the node's own addresses, and all that is on some of the CNI's interfaces.
func (b *beside) serves(sides ...side) error {
	errs := []error{b.Reaches(b.own, b.node), b.Leaves(b.node.Net, b.own), b.Reaches(b.floating, b.node), b.node.CNIKeepsOff()}
	for _, s := range sides {
		errs = append(errs,
			b.Leaves(s.plain.Net, b.own),
			s.claiming.Has(s.podsOwn),
			b.AnswersTo(b.client.Net, netip.AddrPortFrom(s.claiming.IP, lab.NamePort), s.claiming.Name),
			b.Answers(s.cluster, lab.ServicePort, s.plain.Name),
			b.Answers(s.local, lab.ServicePort, s.plain.Name),
			b.Partner.Calls(s.local, s.plain.Name, b.Partner.IP),
			b.AnswersTo(b.client.Net, port(s.routed), s.plain.Name),
		)
	}
	return errors.Join(errs...)
}

func (b *beside) waitUntilServing(sides ...side) {
	b.Eventually(func() error { return b.serves(sides...) })
}
