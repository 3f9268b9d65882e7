package model

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// The firewall of a Primary address is a security group on the node's primary interface. Other
// controllers have expectations of that interface's groups, and this file knows them.

const (
	// karpenterLabel is on every node that Karpenter has launched.
	karpenterLabel = "karpenter.sh/nodepool"
	// clusterTagPrefix is followed by the cluster's name in EKS. That need not be the name that
	// Mooring was given, so any name will do.
	clusterTagPrefix = "kubernetes.io/cluster/"
)

// OfKarpenter reports whether Karpenter has launched a node.
func OfKarpenter(node *corev1.Node) bool {
	_, labelled := node.Labels[karpenterLabel]
	return labelled
}

// CheckMayJoinGroup returns the harm that a group of Mooring's does on a node's primary interface,
// or nil. The groups are those of that interface, and are nil if they are unknown.
func CheckMayJoinGroup(node *corev1.Node, groups []eip.Group) *v1alpha1.Problem {
	if OfKarpenter(node) {
		return problem.New(v1alpha1.ReasonSecurityGroupDrift,
			"Karpenter replaces node %q if it is in a security group that its EC2NodeClass does not select, "+
				"and a Primary address's firewall is such a group; "+
				"remove the firewall and open the ports in the EC2NodeClass's own groups, or use a Secondary address",
			node.Name)
	}
	if lone := LoneUntaggedGroup(groups); lone != "" {
		return problem.New(v1alpha1.ReasonClusterTagMissing,
			"load balancer controllers cannot tell which security group of node %q to use "+
				"if a Primary address's firewall adds a second; give %s the tag %s<the cluster's name>=owned",
			node.Name, lone, clusterTagPrefix)
	}
	return nil
}

// LoneUntaggedGroup returns an interface's only group, not counting Mooring's, if that lacks the
// cluster's tag. Otherwise it returns "". Load balancer controllers use a lone group as it is, but
// among several they need one to have the tag.
func LoneUntaggedGroup(groups []eip.Group) eip.GroupID {
	var others []eip.Group
	for _, group := range groups {
		if group.Tags[TagAddress] == "" {
			others = append(others, group)
		}
	}
	if len(others) != 1 {
		return ""
	}
	for key := range others[0].Tags {
		if strings.HasPrefix(key, clusterTagPrefix) {
			return ""
		}
	}
	return others[0].ID
}
