package scenarios

import (
	"testing"

	"github.com/mooring-eip/mooring/test/lab"
)

func TestDoctorWarnsOfItsNeighboursSettings(t *testing.T) {
	l := parallel(t)
	l.StartOperator()
	l.AddNode("n1")
	l.AddNode("n2")
	l.Create("web", secondaryOn("n1")).WaitReady()
	for _, node := range []string{"n1", "n2"} {
		l.Kubectl("patch", "node", node, "--subresource=status", "--type=merge", `--patch={"status": {"capacity": {"pods": "110"}}}`)
	}
	applyDaemonSet(t, l, "aws-node", `image: "example.com/amazon-k8s-cni:v1.21.1-eksbuild.3",
		env: [{name: AWS_VPC_K8S_CNI_EXCLUDE_SNAT_CIDRS, value: "10.9.0.0/16,11.0.0.0/8"}]`)
	applyDaemonSet(t, l, "calico-node", calicoFirstFound)
	applyConfigMap(t, l, "cilium-config", `ipam: eni, cluster-id: "2"`)
	l.Expose("s1", fromPool)

	waitForDiagnosis(l, "", 1,
		"WARN CNI the VPC CNI v1.21.1", "has [11.0.0.0/8]", "agent.internalCIDRs", "WARN node/n1 it accepts 110 pods",
		"WARN Calico", "eni-exclude-interface-tags", "cluster ID 2", "WARN kube-proxy kube-system has no DaemonSet")
	l.Check(lab.Not(prints(l, "", "doctor", 1, "node/n2 it accepts"), "a node with no dedicated interface is warned of"))

	// This is how EKS sets kube-proxy up.
	applyConfigMap(t, l, "kube-proxy-config", `config: "mode: ipvs"`)
	applyDaemonSet(t, l, "kube-proxy", "image: proxy")
	l.Kubectl("-n=kube-system", "patch", "daemonset/kube-proxy", "--type=merge",
		`--patch={"spec": {"template": {"spec": {"volumes": [{"name": "config", "configMap": {"name": "kube-proxy-config"}}]}}}}`)
	l.Kubectl("-n", lab.Namespace, "patch", "daemonset/mooring-agent", "--type=json",
		`--patch=[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--internal-cidrs=11.0.0.0/8"}]`)
	waitForDiagnosis(l, "", 1, "WARN kube-proxy it is set to ipvs mode", "OK CNI the agents know every range")
}
