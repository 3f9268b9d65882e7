package assign

import (
	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/problem"
)

// This file keeps addresses from the workloads that the cluster's network plugin would not let use them.

// cni returns the network plugins' settings, and notes that the decision rests on them.
func (v *clusterView) cni() model.CNI {
	v.cniConsulted = true
	return v.input.CNI
}

// checkCNI returns why a workload that waits for a pool is to be given no address, or nil. One that
// has had an address, as before a reinstall, may be serving on it still.
func (v *clusterView) checkCNI(claimant claim.Claimant, pool *poolInfo) *v1alpha1.Problem {
	if refusal := v.checkPodNetwork(claimant); refusal != nil {
		return refusal
	}
	if pool.source.Routed() || claimant.KnownIP() != "" {
		return nil
	}
	conflict := v.cni().Conflict
	if conflict != nil {
		v.clock.recheckIn(settingsRecheck)
	}
	return conflict
}

// checkPodNetwork returns why the node could not lead an address to a pod, or nil.
func (v *clusterView) checkPodNetwork(claimant claim.Claimant) *v1alpha1.Problem {
	switch {
	case claimant.IPv6Only:
		return problem.New(v1alpha1.ReasonPodIPv6Only,
			"the pod has only an IPv6 address, and an Elastic IP must lead to an IPv4 one; "+
				"remove the annotation %s, and give the pod's node an address instead", v1alpha1.RequestAnnotation)
	case claimant.HasOwnGroups && v.cni().IsolatesPodsWithGroups:
		v.clock.recheckIn(settingsRecheck)
		return problem.New(v1alpha1.ReasonPodSecurityGroups,
			"the pod has security groups of its own, and in the VPC CNI's strict mode its traffic bypasses the "+
				"node's routing; take it out of its SecurityGroupPolicy and replace it, and use the pool's firewall")
	default:
		return nil
	}
}

// checkClaimedPod is checkPodNetwork for a pod that has a member. One that its address has reached
// keeps that, because the CNI's settings apply only to the pods that start later.
func (v *clusterView) checkClaimedPod(member *v1alpha1.ExternalIP, claimant claim.Claimant) *v1alpha1.Problem {
	if hasReached(member, claimant) {
		return nil
	}
	return v.checkPodNetwork(claimant)
}

// hasReached reports whether the node has led a member's address to this very pod.
func hasReached(member *v1alpha1.ExternalIP, claimant claim.Claimant) bool {
	placement := member.Status.Placement
	if placement == nil || placement.Pod == nil || placement.Pod.UID != claimant.UID {
		return false
	}
	return placement.Pod.Link != "" || model.IsReady(member)
}
