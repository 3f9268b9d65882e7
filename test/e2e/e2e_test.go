//go:build e2e

// Package e2e runs the built image from the shipped manifests, in the full lab.
package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/sim"
)

func TestMain(m *testing.M) { os.Exit(lab.FullMain(m.Run)) }

// TestCluster is one story, since a cluster takes a while to start. Both nodes
// join with the startup taint, and Mooring never has cluster DNS.
func TestCluster(t *testing.T) {
	l := lab.NewFull(t, lab.PublicAPI)
	// The CNI keeps to one interface, or a node that gave up its address would get no public IP to reach the API with.
	oneInterface := lab.CNISettings("WARM_IP_TARGET=2")
	n1 := l.AddNode("n1", lab.StartupTaint, oneInterface)
	n2 := l.AddNode("n2", lab.StartupTaint, oneInterface, lab.Proxy(lab.IPTables))
	untouched := n1.Net.Routing()

	t.Log("A labelled node gets an address from its own agent, and loses its taint")
	user := install(t, l)
	ip := n1.WaitForAddress()
	l.Check(
		l.Called(sim.Match{Action: sim.AssociateAddress, Writes: true}, 1),
		l.Called(sim.Match{Action: sim.AssociateAddress, Writes: true, Caller: n1.Caller()}, 1),
		lab.Expect(!n1.HasTaint(v1alpha1.DefaultStartupTaint), "n1 still has the startup taint"),
		lab.Expect(n2.HasTaint(v1alpha1.DefaultStartupTaint), "n2 lost the startup taint"),
	)

	t.Log("Pods are reached on it, and leave from it")
	checkPods(l, n1, ip)

	checkLifecycle(t, l, user, ip)

	t.Log("The address goes to the next labelled node, and leaves no trace on the first")
	l.Kubectl("-n", "default", "delete", "pods", "--all", "--grace-period=1")
	l.Kubectl("label", "node", "n1", v1alpha1.RequestLabel+"-")
	l.Kubectl("label", "node", "n2", v1alpha1.RequestLabel+"=true")
	l.Check(lab.Equal("the address of n2", n2.WaitForAddress(), ip), l.HasAddresses(1))
	checkPods(l, n2, ip)
	l.Eventually(func() error { return lab.Equal("the routing of n1", n1.Net.Routing(), untouched) })
	l.Check(lab.Expect(n1.HasTaint(v1alpha1.DefaultStartupTaint), "n1 did not get the startup taint back"))

	l.Kubectl("taint", "node", "n1", v1alpha1.DefaultStartupTaint+"-")
	l.Kubectl("-n", "default", "delete", "pods", "--all", "--grace-period=1")
	checkSecondaries(t, l, n1, n2)

	t.Log("The programs have stayed small")
	for _, operator := range l.Containers("operator") {
		status, err := operator.NewStatus()
		t.Logf("an operator's resident memory peaked at %.1f MiB", float64(status.VmHWM)/(1<<20))
		l.Check(err, lab.Expect(status.VmHWM <= 64<<20, "an operator took more than the 64 MiB that it requests"))
	}
	for _, agent := range l.Containers("agent") {
		status, err := agent.NewStatus()
		t.Logf("an agent's resident memory peaked at %.1f MiB", float64(status.VmHWM)/(1<<20))
		l.Check(err, lab.Expect(status.VmHWM <= 28<<20, "an agent took more than 28 MiB"))
	}

	checkServices(t, l, n1, n2)
	checkPurge(t, l, user)
}

func checkPods(l *lab.Lab, node *lab.Node, ip netip.Addr) {
	const port = 8081
	runPod(l, node, "server", true, fmt.Sprintf("/busybox mkdir /www; echo -n %s >/www/index.html; exec /busybox httpd -f -p %d -h /www", node.Name, port))
	l.Eventually(func() error {
		answer, err := l.GetFromOutside("http://" + netip.AddrPortFrom(ip, port).String())
		return errors.Join(err, lab.Equal("the host-network pod's answer", answer, node.Name))
	})

	path := "/from/" + node.Name
	runPod(l, node, "client", false, "for i in $(/busybox seq 60); do /busybox timeout 2 /busybox wget -qO- "+lab.OutsideURL(path)+"; /busybox sleep 1; done")
	l.Eventually(func() error { return lab.Expect(len(l.Callers(path)) > 0, "the pod has not called") })
	l.Check(lab.Expect(slices.Equal(slices.Compact(l.Callers(path)), []netip.Addr{ip}), "the pod called from %v, not %s", l.Callers(path), ip))
}

// runPod goes through the scheduler, so the pod runs only if the taint is gone.
func runPod(l *lab.Lab, node *lab.Node, name string, hostNetwork bool, script string) {
	l.Check(l.Client.Create(l.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name + "-" + node.Name},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{corev1.LabelHostname: node.Name},
			HostNetwork:  hostNetwork,
			Containers:   []corev1.Container{{Name: name, Image: lab.BusyboxImage, Command: []string{"/busybox", "sh", "-c", script}}},
		},
	}))
}
