//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/sim"
)

// services is two Services, each with its one pod on another node.
type services struct {
	*lab.Lab

	nodes    [2]*lab.Node
	pods     [2]*lab.Pod
	services [2]lab.Service
	ips      [2]netip.Addr
}

func port(ip netip.Addr) netip.AddrPort { return netip.AddrPortFrom(ip, lab.ServicePort) }

// checkServices needs one node in each of kube-proxy's modes. It ends with one powered off.
func checkServices(t *testing.T, l *lab.Lab, n1, n2 *lab.Node) {
	t.Helper()
	s := &services{Lab: l, nodes: [2]*lab.Node{n1, n2}}
	l.Cloud.Set(func(s *sim.Settings) { s.Quota = 10 })
	names := []string{"shop", "blog"}
	for i, name := range names {
		l.Kubectl("run", name, "--image="+lab.BusyboxImage, "--labels=app="+name, fmt.Sprintf(`--overrides={"spec":{"nodeName":%q}}`, s.nodes[i].Name))
	}
	for i, name := range names {
		s.pods[i] = l.RunningPod(name)
	}
	l.InstallServiceImports()
	l.StartCoreDNS()
	for _, example := range []string{"loadbalancer.yaml", "routed.yaml", "multicluster/serviceimport.yaml", "published.yaml"} {
		l.ApplyExample(example)
	}
	l.Service("wiki").Edit(func(service *corev1.Service) { service.Spec.Selector["app"] = "blog" })

	// The second has no selector, and admits only the partner.
	l.SetEndpoints(discoveryv1.LabelServiceName, "blog", s.pods[1])
	s.services = [2]lab.Service{l.Service("shop"), l.Expose("blog", lab.FromPool("ingress"), func(service *corev1.Service) {
		service.Spec.Selector, service.Spec.LoadBalancerSourceRanges = nil, []string{l.Partner.IP.String() + "/32"}
	})}
	for i, service := range s.services {
		s.ips[i] = service.WaitReady()
	}

	t.Log("A derived Service of an earlier release is taken over unnoticed")
	checkDerivedIsTakenOver(l, s.services[0], s.ips[0], "shop")

	inside := l.AddOutsider("inside")
	for i, node := range s.nodes {
		t.Logf("On %s, two Services answer on one port, and so do a routed IP, a clusterset IP and a published name", node.Name)
		s.checkOn(i, inside)
	}

	t.Log("Under externalTrafficPolicy: Local the address goes to the pod, which sees the client")
	s.exclude(nil)
	s.services[0].Edit(lab.Local)
	l.Eventually(func() error {
		return errors.Join(l.IsInSlotOn(s.ips[0], n1), l.Partner.Calls(s.ips[0], "shop", l.Partner.IP), l.AnswersTo(s.pods[1].Net, port(s.ips[0]), "shop"))
	})
	s.services[0].Edit(func(service *corev1.Service) {
		service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
	})

	s.checkPowerLoss(t)
}

// exclude excludes one node from load balancers, or with nil none.
func (s *services) exclude(excluded *lab.Node) {
	s.Kubectl("label", "nodes", "--all", corev1.LabelNodeExcludeBalancers+"-")
	if excluded != nil {
		excluded.SetLabel(corev1.LabelNodeExcludeBalancers, "")
	}
}

func (s *services) waitUntilOn(node *lab.Node) {
	for i, ip := range s.ips {
		s.Eventually(func() error {
			return errors.Join(s.IsInSlotOn(ip, node), s.Answers(ip, lab.ServicePort, s.pods[i].Name))
		})
	}
}

func (s *services) checkOn(i int, inside *lab.Node) {
	node, pod, anyone := s.nodes[i], s.pods[i], netip.Addr{}
	s.exclude(s.nodes[1-i])
	mail := s.ExternalIP("mail")
	mail.MoveTo(node.Name)
	s.waitUntilOn(node)

	s.Eventually(func() error {
		return errors.Join(s.Partner.Calls(s.ips[1], "blog", anyone), s.Stranger.Calls(s.ips[0], "shop", anyone))
	})
	s.Check(
		lab.Not(s.Stranger.Calls(s.ips[1], "blog", anyone), "a source outside the ranges is admitted"),
		lab.Not(s.Reaches(s.ips[0], node), "the node's own server answers on the address"),
		s.AnswersTo(s.pods[1].Net, port(s.ips[0]), "shop"),
	)

	clusterset, routed := netip.MustParseAddr("172.31.0.7"), s.Service("wiki").WaitReady()
	s.Deliver(routed, node)
	s.SetEndpoints(mcsv1beta1.LabelServiceName, "billing", s.pods[1-i])
	s.Eventually(func() error {
		return errors.Join(s.AnswersTo(pod.Net, port(clusterset), s.pods[1-i].Name), s.AnswersTo(inside.Net, port(routed), "blog"))
	})

	ip := mail.WaitReady()
	s.Eventually(func() error {
		return errors.Join(s.IsInSlotOn(ip, node), s.Resolves("mail", s.Cloud.Address(ip).Association.PrivateIP))
	})
}

func (s *services) checkPowerLoss(t *testing.T) {
	t.Helper()
	alive := 0
	if leads(s.Lab, s.nodes[1]) {
		alive = 1
	}
	doomed, survivor := s.nodes[1-alive], s.nodes[alive]
	s.exclude(survivor)
	s.waitUntilOn(doomed)
	s.exclude(nil)
	survivor.WaitUntilPrepared()
	doomed.WaitUntilProbed()

	start := time.Now()
	doomed.PowerOff()
	s.Eventually(func() error { return s.Answers(s.ips[alive], lab.ServicePort, s.pods[alive].Name) })
	t.Logf("A Service answered again %v after its node lost power", time.Since(start).Round(100*time.Millisecond))
	s.Check(s.IsInSlotOn(s.ips[alive], survivor), s.services[alive].Shows(s.ips[alive]))
}
