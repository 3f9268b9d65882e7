package scenarios

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
)

// applyDaemonSet applies a DaemonSet of kube-system that nothing runs. The container is YAML for all but its name.
func applyDaemonSet(t *testing.T, l *lab.Lab, name, container string) {
	t.Helper()
	applyInKubeSystem(t, l, "daemonset/"+name, fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: kube-system, name: %s},
		spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: %[1]s, %s}]}}}}`, name, container))
}

func applyConfigMap(t *testing.T, l *lab.Lab, name, data string) {
	t.Helper()
	applyInKubeSystem(t, l, "configmap/"+name, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: %s}, data: {%s}}`, name, data))
}

// applyInKubeSystem deletes the object after the test, because it would outlast the lab.
func applyInKubeSystem(t *testing.T, l *lab.Lab, object, manifest string) {
	t.Helper()
	l.Apply(manifest)
	t.Cleanup(func() { l.Kubectl("-n=kube-system", "delete", "--ignore-not-found", object) })
}

const calicoFirstFound = "image: calico, env: [{name: IP, value: autodetect}]"

func TestNoNewSecondaryAddressBesideCalicosFirstFound(t *testing.T) {
	l := parallel(t)
	applyDaemonSet(t, l, "calico-node", calicoFirstFound)
	withPodPool(l)
	n1 := l.AddNode("n1")
	pod, service, web := n1.RunPod("pod", claiming), l.Expose("s1", fromPool), l.Create("web", secondaryOn("n1"))

	web.WaitFor(v1alpha1.ReasonCNIConflict, "IP_AUTODETECTION_METHOD=kubernetes-internal-ip")
	service.WaitFor(v1alpha1.ReasonCNIConflict)
	l.WaitForEvent("pod", v1alpha1.ReasonCNIConflict)
	l.WaitForTraffic(l.Create("primary", lab.Spec{NodeName: "n1"}).WaitReady(), n1)
	l.Check(l.HasMade(0, 0, 0), l.HasAddresses(2))

	l.Kubectl("-n=kube-system", "set", "env", "daemonset/calico-node", "IP_AUTODETECTION_METHOD=kubernetes-internal-ip")
	web.WaitReady()
	service.WaitReady()
	pod.WaitUntilItHas(pod.WaitForAddress())
}

func TestAddressThatServesBesideCiliumStillMoves(t *testing.T) {
	l := parallel(t)
	operator := l.StartOperator(lab.NoElection)
	n1 := l.AddNode("n1")
	spec := secondaryOn("")
	spec.NodeSelector = &metav1.LabelSelector{}
	web := l.Create("web", spec)
	ip := web.WaitReady()

	operator.Stop()
	applyConfigMap(t, l, "cilium-config", "ipam: eni")
	operator.Start()
	late := l.Create("late", secondaryOn("n1"))
	late.WaitFor(v1alpha1.ReasonCNIConflict, "eni-exclude-interface-tags")
	l.Check(web.NeverWithdrawn(), l.Reaches(ip, n1))

	// The slot that is made on the standby is not for an address that has been refused.
	late.MoveTo("n2")
	late.WaitFor(v1alpha1.ReasonNodeNotFound)
	n2 := l.AddNode("n2")
	l.WaitForEvent("n2", v1alpha1.ReasonCNIConflict, "serves already")
	n2.WaitUntilPrepared()
	l.Create("later", secondaryOn("n2")).WaitFor(v1alpha1.ReasonCNIConflict)
	n1.Cordon()
	l.Eventually(serves(l, ip, n2))
	late.WaitFor(v1alpha1.ReasonCNIConflict)
}

func withOwnGroups(pod *corev1.Pod) {
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"vpc.amazonaws.com/pod-eni": resource.MustParse("1")}
}

func TestPodWithItsOwnGroupsIsRefusedInStrictMode(t *testing.T) {
	l := parallel(t)
	applyDaemonSet(t, l, "aws-node", "image: cni")
	l.ApplyPool("p", "allocate: {}, "+lab.PodPool)
	operator := l.StartOperator(lab.NoElection)
	n1 := l.AddNode("n1")
	first := n1.RunPod("first", claiming, withOwnGroups)
	l.WaitForEvent("first", v1alpha1.ReasonPodSecurityGroups, "SecurityGroupPolicy")
	l.Check(l.HasAddresses(0))

	l.Kubectl("-n=kube-system", "set", "env", "daemonset/aws-node", "POD_SECURITY_GROUP_ENFORCING_MODE=standard")
	ip := first.WaitForAddress()

	// The mode applies to the pods that start from now on.
	operator.Stop()
	l.Kubectl("-n=kube-system", "set", "env", "daemonset/aws-node", "POD_SECURITY_GROUP_ENFORCING_MODE=strict")
	operator.Start()
	n1.RunPod("second", claiming, withOwnGroups)
	l.WaitForEvent("second", v1alpha1.ReasonPodSecurityGroups)
	first.WaitUntilItHas(ip)
	l.Check(l.HasAddresses(1), l.ExternalIP("p-0").NeverWithdrawn())
}

func TestPodThatTurnsOutToHaveOnlyIPv6GivesItsAddressBack(t *testing.T) {
	l := parallel(t)
	pool, _ := withPodPool(l)
	l.AddNode("n1")
	l.AddNamespace("default")
	l.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: six, annotations: {mooring.dev/external-ip: p}}, spec: {nodeName: n1, containers: [{name: a, image: a}]}}`)
	pool.WaitForCounts(1, 1, 0, 0)

	l.Kubectl("patch", "pod/six", "--subresource=status", "--type=merge", `--patch={"status": {"podIP": "2001:db8::1", "podIPs": [{"ip": "2001:db8::1"}]}}`)

	l.WaitForEvent("six", v1alpha1.ReasonPodIPv6Only)
	pool.WaitForCounts(1, 0, 1, 0)
}
