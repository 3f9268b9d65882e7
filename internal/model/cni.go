package model

import (
	"encoding/json"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/problem"
)

// Where the network plugins keep their settings. The operator's role names these objects.
var (
	// VPCCNIKey is the DaemonSet of the Amazon VPC CNI.
	VPCCNIKey = types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "aws-node"}
	// CalicoKeys are Calico's DaemonSet, as its manifests install it and as its operator does.
	CalicoKeys = []types.NamespacedName{
		{Namespace: metav1.NamespaceSystem, Name: "calico-node"},
		{Namespace: "calico-system", Name: "calico-node"},
	}
	// CiliumKey is Cilium's ConfigMap.
	CiliumKey = types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "cilium-config"}
)

// TagUnmanaged keeps the VPC CNI from giving an interface's IPs to pods, if its value is "true". The
// CNI reads it only when the interface is attached.
const TagUnmanaged = "node.k8s.amazonaws.com/no_manage"

// CNI is what the settings of the cluster's network plugins mean for Mooring. The zero value
// stands in nobody's way, and so is also what is assumed of settings that may not be read.
type CNI struct {
	// Conflict is why no new Secondary address may be placed, or nil.
	Conflict *v1alpha1.Problem
	// IsolatesPodsWithGroups is true if a pod with its own security groups bypasses the node's routing.
	IsolatesPodsWithGroups bool
}

// IsolatesPodsWithGroups reports whether the VPC CNI is in its strict mode, which is the default.
// The DaemonSet may be nil.
func IsolatesPodsWithGroups(vpcCNI *appsv1.DaemonSet) bool {
	mode, known := MainContainer(vpcCNI).Variable("POD_SECURITY_GROUP_ENFORCING_MODE")
	return known && mode != "standard"
}

// CheckCalico returns why Secondary addresses would break Calico, or nil. The DaemonSet may be nil.
//
// The method first-found takes the last link that has an IPv4 address, and looks again every minute.
// That link is the dedicated interface as soon as there is one.
func CheckCalico(calico *appsv1.DaemonSet) *v1alpha1.Problem {
	if calico == nil {
		return nil
	}
	container := MainContainer(calico)
	backend, _ := container.Variable("CALICO_NETWORKING_BACKEND")
	ip, ipKnown := container.Variable("IP")
	method, methodKnown := container.Variable("IP_AUTODETECTION_METHOD")

	isPolicyOnly := backend == "none"
	detects := !isPolicyOnly && ipKnown && (ip == "" || ip == "autodetect")
	if !detects || !methodKnown || (method != "" && method != "first-found") {
		return nil
	}
	return problem.New(v1alpha1.ReasonCNIConflict,
		"Calico finds a node's IP by the method first-found, so it would move to the interface of a Secondary "+
			"address and cut the node's pods off; set IP_AUTODETECTION_METHOD=kubernetes-internal-ip on the "+
			"DaemonSet %s/%s, or nodeAddressAutodetectionV4.kubernetes=NodeInternalIP in its operator's Installation",
		calico.Namespace, calico.Name)
}

// CheckCilium returns why Secondary addresses cannot work beside Cilium in ENI mode, or nil. The
// ConfigMap may be nil.
func CheckCilium(config *corev1.ConfigMap) *v1alpha1.Problem {
	if !CiliumManagesInterfaces(config) {
		return nil
	}
	if !CiliumHasOwnCNIFile(config) && !excludesDedicatedInterfaces(config.Data["eni-exclude-interface-tags"]) {
		return problem.New(v1alpha1.ReasonCNIConflict,
			"Cilium in ENI mode would give the private IP of a Secondary address to a pod; set "+
				"eni-exclude-interface-tags in the ConfigMap %s to %s=true and nothing else, and restart Cilium",
			CiliumKey, TagUnmanaged)
	}
	return CheckCiliumClusterID(config)
}

// CheckCiliumClusterID returns a problem if Cilium has a cluster ID. It keeps that in the bits of a
// packet's mark by which the agent routes. The ConfigMap may be nil.
func CheckCiliumClusterID(config *corev1.ConfigMap) *v1alpha1.Problem {
	if config == nil {
		return nil
	}
	id := strings.TrimSpace(config.Data["cluster-id"])
	if id == "" || id == "0" {
		return nil
	}
	return problem.New(v1alpha1.ReasonCNIConflict,
		"Cilium marks packets with its cluster ID %s, and the routing of a Secondary address may take those for "+
			"its own; set cluster-id in the ConfigMap %s to 0, or use only Primary addresses", id, CiliumKey)
}

// CiliumManagesInterfaces reports whether Cilium is in ENI mode. The ConfigMap may be nil.
func CiliumManagesInterfaces(config *corev1.ConfigMap) bool {
	return config != nil && config.Data["ipam"] == "eni"
}

// CiliumHasOwnCNIFile reports whether Cilium reads a CNI configuration of the user's. What that
// excludes cannot be seen in the ConfigMap.
func CiliumHasOwnCNIFile(config *corev1.ConfigMap) bool {
	return config.Data["read-cni-conf"] != ""
}

// excludesDedicatedInterfaces reads a set of tags, written as JSON or as key=value. Cilium skips only
// an interface that has all of them, so a second tag would undo the first.
func excludesDedicatedInterfaces(setting string) bool {
	var tags map[string]string
	if err := json.Unmarshal([]byte(setting), &tags); err != nil {
		return strings.TrimSpace(setting) == TagUnmanaged+"=true"
	}
	return len(tags) == 1 && tags[TagUnmanaged] == "true"
}
