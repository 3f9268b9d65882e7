package doctor

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/internal/model"
)

// PodIPs says how the VPC CNI gets the IPs for pods.
type PodIPs struct {
	// Prefixes is true if each of an interface's places holds a /28, and not one IP.
	Prefixes bool `json:"prefixes,omitempty"`
	// CustomNetworking is true if the primary interface holds none.
	CustomNetworking bool `json:"customNetworking,omitempty"`
}

// PodIPsOf reads that from the VPC CNI's DaemonSet.
func PodIPsOf(cni *appsv1.DaemonSet) *PodIPs {
	container := model.MainContainer(cni)
	return &PodIPs{
		Prefixes:         container.IsOn("ENABLE_PREFIX_DELEGATION"),
		CustomNetworking: container.IsOn("AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"),
	}
}

const ipsPerPrefix = 16

// DedicatedInterfaces counts those that are attached to a node's instance.
func DedicatedInterfaces(s model.Snapshot, node *corev1.Node) (count int64) {
	for _, eni := range s.Network.Interfaces {
		if eni.Attachment.Exists() && eni.Attachment.Instance == model.InstanceOf(node) {
			count++
		}
	}
	return count
}

// PodCapacity warns of a node that accepts more pods than its dedicated interfaces leave IPs for.
// The node must have its whole status.
func PodCapacity(node *corev1.Node, facts NodeFacts, dedicated int64, podIPs PodIPs) []Finding {
	if facts.Limits.Interfaces == 0 {
		return nil
	}
	interfaces := int64(facts.Limits.Interfaces) - dedicated
	if podIPs.CustomNetworking {
		interfaces--
	}
	left := max(interfaces, 0) * int64(facts.Limits.IPsPerInterface-1) // One IP is the interface's own.
	if podIPs.Prefixes {
		left *= ipsPerPrefix
	}

	capacity := node.Status.Capacity.Pods().Value()
	if capacity <= left {
		return nil
	}
	return []Finding{Find(Warning, nodeSubject(node),
		"it accepts %d pods, and Mooring's interfaces leave the VPC CNI IPs for %d, so a pod may get none; "+
			"lower kubelet's maxPods to that", capacity, left)}
}
