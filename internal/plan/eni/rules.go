package eni

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/firewall"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// fragmentationNeeded admits ICMP's type 3, code 4, from anywhere.
var fragmentationNeeded = eip.Rule{
	Protocol: eip.ICMP,
	FromPort: 3,
	ToPort:   4,
	Range:    netip.PrefixFrom(netip.IPv4Unspecified(), 0),
}

// DefaultRuleQuota is how many inbound rules a security group may have, unless AWS has raised that.
const DefaultRuleQuota = 60

// rulesFor returns the rules that an object's spec asks for in its security group.
func rulesFor(object *v1alpha1.ExternalIP) eip.Rules {
	return rulesOf(object.Spec.Firewall)
}

// HasRules reports whether a firewall, which may be nil, needs a security group.
func HasRules(spec *v1alpha1.Firewall) bool {
	return spec != nil && len(spec.Ingress) > 0
}

// workingRules returns the rules that an object has served with, and keeps until EC2 has accepted
// those of its spec. An object that has never served has none.
func workingRules(object *v1alpha1.ExternalIP) eip.Rules {
	if !object.HasServedClaim() || object.Spec.Firewall == nil {
		return eip.Rules{}
	}
	return rulesOf(object.Status.Served.Firewall)
}

// CountRules returns how many rules some objects need in a group that they share.
func CountRules(objects ...*v1alpha1.ExternalIP) int {
	all := eip.Rules{}
	for _, object := range objects {
		maps.Copy(all, rulesFor(object))
	}
	return len(all)
}

func rulesOf(spec *v1alpha1.Firewall) eip.Rules {
	rules := eip.Rules{}
	for rule, description := range firewall.Each(spec) {
		rules[rule] = description

		// EC2 does not track the connections of a port that is open to everyone. It would
		// therefore drop the ICMP errors from which those connections learn their path's MTU.
		hasPorts := rule.Protocol == eip.TCP || rule.Protocol == eip.UDP
		if hasPorts && rule.Range.Bits() == 0 {
			rules[fragmentationNeeded] = "Path MTU discovery"
		}
	}
	return rules
}

// rulesNotIn returns those of the rules that a set lacks, whatever their descriptions.
func rulesNotIn(set, rules eip.Rules) eip.Rules {
	lacking := eip.Rules{}
	for rule, description := range rules {
		if _, present := set[rule]; !present {
			lacking[rule] = description
		}
	}
	return lacking
}

// CheckFirewall returns why EC2 does not yet admit all that a placed object asks for, or
// nil. The failure is that of the last attempt to bring the group in line, if it failed.
func CheckFirewall(
	snapshot model.Snapshot, object *v1alpha1.ExternalIP, failure *v1alpha1.Problem,
) *v1alpha1.Problem {
	placement := object.Status.Placement
	wanted := rulesFor(object)
	if placement == nil || len(wanted) == 0 || admitsAll(snapshot.Network, object, wanted) {
		return nil
	}
	if failure != nil {
		return failure
	}
	return problem.New(v1alpha1.ReasonApplyingFirewall,
		"bringing the security group of interface %s in line with spec.firewall", placement.NetworkInterfaceID)
}

// WorkingRules says what has become of the rules that an address has served with.
type WorkingRules int

// The states of an address's working rules.
const (
	// WorkingRulesUnknown means that it has none, or that no listing shows its group.
	WorkingRulesUnknown WorkingRules = iota
	// WorkingRulesPresent means that EC2 admits them all, whatever the spec asks for now.
	WorkingRulesPresent
	// WorkingRulesLost means that the group lacks some of them.
	WorkingRulesLost
)

// CheckWorkingRules looks for an object's working rules on the interface that it is placed on.
func CheckWorkingRules(snapshot model.Snapshot, object *v1alpha1.ExternalIP) WorkingRules {
	working := workingRules(object)
	if object.Status.Placement == nil || len(working) == 0 {
		return WorkingRulesUnknown
	}
	group, found := groupInUse(snapshot.Network, object)
	switch {
	case !found:
		return WorkingRulesUnknown
	case len(rulesNotIn(group.Ingress, working)) > 0:
		return WorkingRulesLost
	default:
		return WorkingRulesPresent
	}
}

// admitsAll reports whether a placed object's group is in use, and has all of the rules.
func admitsAll(network model.NetworkView, object *v1alpha1.ExternalIP, rules eip.Rules) bool {
	group, found := groupInUse(network, object)
	return found && len(rulesNotIn(group.Ingress, rules)) == 0
}

// groupInUse returns a placed object's group, if the interface of its placement is in that group.
func groupInUse(network model.NetworkView, object *v1alpha1.ExternalIP) (group eip.Group, found bool) {
	placement := object.Status.Placement
	eni := network.Interface(model.TargetOf(placement).Interface)
	if eni == nil {
		return eip.Group{}, false
	}

	if model.IsSecondary(object) {
		group, _ = dedicatedGroupOf(network, *eni)
	} else {
		instance := eip.InstanceID(placement.InstanceID)
		group, _ = primaryGroupOf(network, instance, eip.AllocationID(object.Status.AddressID))
	}
	return group, slices.Contains(eni.Groups, group.ID)
}
