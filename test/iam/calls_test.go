//go:build iam

package iam

import (
	"maps"
	"slices"
)

const (
	account = "111122223333"
	cluster = "production"
	vpcID   = "vpc-0a1b2c3d"
)

// resource is an ARN with the condition keys that EC2 gives for it.
type resource struct {
	arn  string
	keys map[string]string
}

func arn(path string) string { return "arn:aws:ec2:eu-west-1:" + account + ":" + path }

func named(path string) resource { return resource{arn: arn(path), keys: map[string]string{}} }

func (r resource) with(key, value string) resource {
	r.keys = maps.Clone(r.keys)
	r.keys[key] = value
	return r
}

func (r resource) in(vpc string) resource { return r.with("ec2:Vpc", arn("vpc/"+vpc)) }

func (r resource) ownedBy(name string) resource {
	return r.with("aws:ResourceTag/mooring.dev/cluster", name)
}

func (r resource) adoptedBy(name string) resource {
	return r.with("aws:ResourceTag/mooring.dev/adopt", name)
}

func (r resource) createdFor(name string) resource {
	return r.with("aws:RequestTag/mooring.dev/cluster", name)
}

var (
	address        = named("elastic-ip/eipalloc-1")
	ownAddress     = address.ownedBy(cluster)
	adoptedAddress = address.adoptedBy(cluster)

	nodeInterface    = named("network-interface/eni-1").in(vpcID)
	ownInterface     = nodeInterface.ownedBy(cluster)
	distantInterface = nodeInterface.in("vpc-other")

	nodeGroup = named("security-group/sg-1").in(vpcID)
	ownGroup  = nodeGroup.ownedBy(cluster)
	rule      = named("security-group-rule/sgr-1")

	instance = named("instance/i-1")
	subnet   = named("subnet/subnet-1").in(vpcID)
	vpc      = named("vpc/" + vpcID)
)

// access is one action on one resource.
type access struct {
	action string
	resource
}

// call is a request to EC2, which is allowed if each of its accesses is.
type call struct {
	name     string
	accesses []access
}

func do(action, what string, on ...resource) call {
	c := call{name: action + " " + what}
	for _, r := range on {
		c.accesses = append(c.accesses, access{action, r})
	}
	return c
}

// create is a call that tags the resource that it makes.
func create(action, what string, created resource, on ...resource) call {
	c := do(action, what, append(on, created)...)
	c.accesses = append(c.accesses, access{"CreateTags", created.with("ec2:CreateAction", action)})
	return c
}

func reads(actions ...string) (calls []call) {
	for _, action := range actions {
		calls = append(calls, do(action, "of the account", resource{arn: "*", keys: map[string]string{}}))
	}
	return calls
}

// The calls that each feature makes.
var (
	associating = append(reads("DescribeAddresses"), do("AssociateAddress", "of an own address", ownAddress, nodeInterface))

	core = slices.Concat(associating, reads("DescribeInstances", "DescribeRouteTables"), []call{
		create("AllocateAddress", "for the cluster", address.createdFor(cluster)),
		do("DisassociateAddress", "of an own address", ownAddress, nodeInterface),
		do("ReleaseAddress", "of an own address", ownAddress),
	})

	associatingAdopted = []call{do("AssociateAddress", "of an adopted address", adoptedAddress, nodeInterface)}
	adopting           = slices.Concat(associatingAdopted, []call{do("DisassociateAddress", "of an adopted address", adoptedAddress, nodeInterface)})

	ownRanges = []call{
		create("AllocateAddress", "from a BYOIP pool", address.createdFor(cluster), named("ipv4pool-ec2/ipv4pool-ec2-1")),
		create("AllocateAddress", "from an IPAM pool", address.createdFor(cluster),
			resource{arn: "arn:aws:ec2::" + account + ":ipam-pool/ipam-pool-1", keys: map[string]string{}}),
	}

	doctor = reads("DescribeAccountAttributes", "DescribeInstanceTypes")

	firewalls = slices.Concat(reads("DescribeInstanceTypes", "DescribeNetworkInterfaces", "DescribeSecurityGroups"), []call{
		create("CreateSecurityGroup", "for the cluster", named("security-group/sg-1").createdFor(cluster), vpc),
		do("AuthorizeSecurityGroupIngress", "in an own group", ownGroup, rule),
		do("RevokeSecurityGroupIngress", "in an own group", ownGroup),
		do("RevokeSecurityGroupEgress", "in an own group", ownGroup),
		do("UpdateSecurityGroupRuleDescriptionsIngress", "in an own group", ownGroup),
		do("DeleteSecurityGroup", "of an own group", ownGroup),
		do("ModifyNetworkInterfaceAttribute", "of a node's groups", nodeInterface, nodeGroup, ownGroup, instance),
		// Only Secondary addresses need this one, but the same statements allow it.
		do("ModifyNetworkInterfaceAttribute", "of an own attachment", ownInterface, instance),
	})

	secondary = []call{
		create("CreateNetworkInterface", "for the cluster", named("network-interface/eni-1").createdFor(cluster), subnet, ownGroup),
		do("AttachNetworkInterface", "of an own interface", ownInterface, instance),
		do("AssignPrivateIpAddresses", "on an own interface", ownInterface),
		do("UnassignPrivateIpAddresses", "on an own interface", ownInterface),
		do("DetachNetworkInterface", "of an own interface", ownInterface, instance),
		do("DeleteNetworkInterface", "of an own interface", ownInterface),
	}
)

// forbidden returns the calls that docs/design/security.md says neither role may make.
func forbidden() []call {
	calls := []call{
		do("AllocateAddress", "with no tag", address),
		create("AllocateAddress", "for another cluster", address.createdFor("staging")),
		do("ReleaseAddress", "of an adopted address", adoptedAddress),
		do("AssociateAddress", "in another VPC", ownAddress, distantInterface),
		do("DisassociateAddress", "in another VPC", ownAddress, distantInterface),
		do("CreateTags", "on an existing address", address.createdFor(cluster)),
		do("CreateTags", "on an existing own address", ownAddress.createdFor("staging")),
		do("CreateTags", "on an existing interface", nodeInterface.createdFor(cluster)),
		do("CreateTags", "on an existing group", nodeGroup.createdFor(cluster)),
		do("DeleteTags", "of an own address", ownAddress),

		do("CreateSecurityGroup", "with no tag", named("security-group/sg-1"), vpc),
		create("CreateSecurityGroup", "in another VPC", named("security-group/sg-1").createdFor(cluster), named("vpc/vpc-other")),
		do("ModifyNetworkInterfaceAttribute", "in another VPC", distantInterface, ownGroup, instance),
		do("CreateNetworkInterface", "with no tag", named("network-interface/eni-1"), subnet, ownGroup),
		create("CreateNetworkInterface", "in another VPC", named("network-interface/eni-1").createdFor(cluster), subnet.in("vpc-other"), ownGroup),
		do("TerminateInstances", "of a node", instance),
	}
	for whose, other := range map[string]resource{
		"of an untagged address":       address,
		"of another cluster's address": address.ownedBy("staging"),
		"that another cluster adopted": address.adoptedBy("staging"),
	} {
		calls = append(calls,
			do("AssociateAddress", whose, other, nodeInterface),
			do("DisassociateAddress", whose, other, nodeInterface),
			do("ReleaseAddress", whose, other))
	}
	for whose, group := range map[string]resource{"in the nodes' group": nodeGroup, "in another cluster's group": nodeGroup.ownedBy("staging")} {
		calls = append(calls,
			do("AuthorizeSecurityGroupIngress", whose, group, rule),
			do("RevokeSecurityGroupIngress", whose, group),
			do("RevokeSecurityGroupEgress", whose, group),
			do("UpdateSecurityGroupRuleDescriptionsIngress", whose, group),
			do("DeleteSecurityGroup", whose, group))
	}
	for whose, eni := range map[string]resource{"on the CNI's interface": nodeInterface, "on another cluster's interface": nodeInterface.ownedBy("staging")} {
		calls = append(calls,
			do("AttachNetworkInterface", whose, eni, instance),
			do("DetachNetworkInterface", whose, eni, instance),
			do("DeleteNetworkInterface", whose, eni),
			do("AssignPrivateIpAddresses", whose, eni),
			do("UnassignPrivateIpAddresses", whose, eni))
	}
	return calls
}

// except returns the calls that are not among the others.
func except(calls, others []call) []call {
	return slices.DeleteFunc(slices.Clone(calls), func(c call) bool {
		return slices.ContainsFunc(others, func(other call) bool { return other.name == c.name })
	})
}
