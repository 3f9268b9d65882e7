package doctor

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/mooring-eip/mooring/pkg/eip"
)

func running(container corev1.Container) *appsv1.DaemonSet {
	set := &appsv1.DaemonSet{}
	set.Spec.Template.Spec.Containers = []corev1.Container{container}
	return set
}

// expectWarning wants one warning that has the text, or with "" none.
func expectWarning(t *testing.T, name any, text string, findings ...Finding) {
	t.Helper()
	var warnings []string
	for _, finding := range findings {
		if finding.Level == Warning {
			warnings = append(warnings, finding.Message)
		}
	}
	if len(warnings) != min(len(text), 1) || !strings.Contains(fmt.Sprint(warnings), text) {
		t.Errorf("%v: got the warnings %q, want %q", name, warnings, text)
	}
}

func TestVersionsOfTheVPCCNI(t *testing.T) {
	for image, want := range map[string]string{
		"example.com/amazon-k8s-cni:v1.19.6-eksbuild.7": "",
		"example.com/amazon-k8s-cni:v1.20.0-eksbuild.1": "v1.20.0",
		"example.com:5000/cni:v1.22.4@sha256:0123":      "v1.22.4",
		"cni:1.21.2":                       "v1.21.2",
		"cni:v1.23.0":                      "",
		"example.com:5000/cni@sha256:1.21": "",
		"cni:latest":                       "",
	} {
		expectWarning(t, image, want, VPCCNI(running(corev1.Container{Image: image}))...)
	}
}

func TestInternalRanges(t *testing.T) {
	for _, c := range []struct {
		excluded string
		args     []string
		want     string
	}{
		{"10.1.0.0/16, 100.64.0.0/10,2001:db8::/32,junk", nil, ""},
		{"10.1.0.0/16,11.0.0.0/8", nil, "[11.0.0.0/8]"},
		{"10.0.0.0/7", nil, "[10.0.0.0/7]"},
		{"10.0.0.0/7", []string{"--internal-cidrs=11.0.0.0/8"}, ""},
		{"11.0.0.0/8,12.0.0.0/8", []string{"--internal-cidrs", "11.0.0.0/9, 12.0.0.0/7"}, "[11.0.0.0/8]"},
		{"11.0.0.0/8", []string{"--internal-cidrs=11.128.0.0/9", "--internal-cidrs=11.0.0.0/9"}, ""},
	} {
		cni := running(corev1.Container{Env: []corev1.EnvVar{{Name: excludedRangesVariable, Value: c.excluded}}})
		expectWarning(t, c, c.want, InternalRanges(ExcludedRanges(cni), running(corev1.Container{Args: c.args})))
	}
}

func TestKubeProxy(t *testing.T) {
	for _, c := range []struct{ script, file, want string }{
		{"kube-proxy", "", ""},
		{"kube-proxy --config=/config", "mode: nftables", ""},
		{"kube-proxy --config=/config", "ipvs: {scheduler: rr}\nmode: \"ipvs\"", "ipvs mode"},
		{"kube-proxy --proxy-mode=ipvs --v=2", "", "ipvs mode"},
		{"kube-proxy --proxy-mode ipvs --config=/config", "mode: iptables", ""},
	} {
		mounted := []corev1.ConfigMap{{Data: map[string]string{"config": c.file, "other": "not: [yaml"}}}
		expectWarning(t, c, c.want, KubeProxy(running(corev1.Container{Command: []string{"sh", "-c", c.script}}), mounted))
	}
}

func TestCilium(t *testing.T) {
	for want, data := range map[string]map[string]string{
		"":                       {"ipam": "kubernetes", "cluster-id": "0"},
		"eni-exclude":            {"ipam": "eni"},
		"cluster ID 1":           {"ipam": "kubernetes", "cluster-id": "1"},
		"cluster ID 2":           {"ipam": "eni", "cluster-id": "2", "eni-exclude-interface-tags": "node.k8s.amazonaws.com/no_manage=true"},
		"CNI configuration file": {"ipam": "eni", "read-cni-conf": "/file"},
	} {
		expectWarning(t, data, want, Cilium(&corev1.ConfigMap{Data: data})...)
	}
}

func TestPodCapacityOfAnM5Large(t *testing.T) {
	for _, c := range []struct {
		pods, dedicated int64
		podIPs          PodIPs
		want            string
	}{
		{29, 1, PodIPs{}, "IPs for 18"},
		{18, 1, PodIPs{}, ""},
		{18, 2, PodIPs{}, "IPs for 9"},
		{18, 1, PodIPs{CustomNetworking: true}, "IPs for 9"},
		{110, 1, PodIPs{Prefixes: true}, ""},
	} {
		node := &corev1.Node{}
		node.Status.Capacity = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(c.pods, resource.DecimalSI)}
		var facts NodeFacts
		facts.Limits = eip.Limits{Interfaces: 3, IPsPerInterface: 10}
		expectWarning(t, c, c.want, PodCapacity(node, facts, c.dedicated, c.podIPs)...)
	}
}
