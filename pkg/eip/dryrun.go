package eip

import (
	"context"
	"errors"
	"maps"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Specimens are the resources that dry runs name. IAM decides by a resource's tags and
// its VPC, so they must be real. Any of them may be missing.
type Specimens struct {
	// Tags are those of a resource that would be created.
	Tags     map[string]string
	Instance Instance
	// Address is one that the caller is to move, and Association one that it is to end.
	Address     AllocationID
	Association AssociationID
	// Allocated, Interface and Group are resources that the caller has created.
	Allocated AllocationID
	Interface Interface
	Group     GroupID
}

// ErrNotTried means that an action has no dry run, or lacks a specimen for one, or that its specimen is gone.
var ErrNotTried = errors.New("there is nothing to try it on")

// DryRun asks EC2 whether the caller may do an action, and returns nil if it may. It changes nothing.
func (c *Client) DryRun(ctx context.Context, action Action, on Specimens) error {
	run, known := c.dryRuns(on)[action]
	if !known || !run.hasSpecimens {
		return ErrNotTried
	}
	// EC2 answers a dry run that would have worked with this error code.
	err := run.send(ctx, action)
	if failure, ok := errors.AsType[*Error](err); ok && failure.Code == "DryRunOperation" {
		return nil
	}
	err = c.unlessGone(ctx, err, run.names...)
	if ClassOf(err) == NotFound {
		return ErrNotTried
	}
	return err
}

// dryRun is a request that is ready to be sent.
type dryRun struct {
	// hasSpecimens is false if a resource that the request must name is missing.
	hasSpecimens bool
	send         func(context.Context, Action) error
	// names holds the specimens that may have gone since they were chosen.
	names []resource
}

func (r dryRun) naming(specimens ...resource) dryRun {
	r.names = specimens
	return r
}

func newDryRun[In, Out any](c *Client, hasSpecimens bool, send operation[In, Out], input *In) dryRun {
	return dryRun{
		hasSpecimens: hasSpecimens,
		send: func(ctx context.Context, action Action) error {
			_, err := call(ctx, c, action, send, input)
			return err
		},
	}
}

// dryRuns returns the dry run of each action that has one. Every input must set DryRun, or the request
// would take effect.
func (c *Client) dryRuns(on Specimens) map[Action]dryRun {
	runs := c.readDryRuns(on)
	maps.Copy(runs, c.addressDryRuns(on))
	maps.Copy(runs, c.groupDryRuns(on))
	maps.Copy(runs, c.interfaceDryRuns(on))
	return runs
}

func (c *Client) readDryRuns(on Specimens) map[Action]dryRun {
	// While any zone is disrupted, EC2 may fail a call that names no instance.
	var instances []string
	if on.Instance.ID != "" {
		instances = []string{string(on.Instance.ID)}
	}

	return map[Action]dryRun{
		DescribeAddresses: newDryRun(c, true, c.api.DescribeAddresses,
			&ec2.DescribeAddressesInput{DryRun: new(true)}),
		DescribeInstances: newDryRun(c, true, c.api.DescribeInstances,
			&ec2.DescribeInstancesInput{DryRun: new(true), InstanceIds: instances}),
		DescribeRouteTables: newDryRun(c, true, c.api.DescribeRouteTables,
			&ec2.DescribeRouteTablesInput{DryRun: new(true)}),
		DescribeInstanceTypes: newDryRun(c, true, c.api.DescribeInstanceTypes,
			&ec2.DescribeInstanceTypesInput{DryRun: new(true)}),
		DescribeNetworkInterfaces: newDryRun(c, true, c.api.DescribeNetworkInterfaces,
			&ec2.DescribeNetworkInterfacesInput{DryRun: new(true)}),
		DescribeSecurityGroups: newDryRun(c, true, c.api.DescribeSecurityGroups,
			&ec2.DescribeSecurityGroupsInput{DryRun: new(true)}),
	}
}

func (c *Client) addressDryRuns(on Specimens) map[Action]dryRun {
	address := optional(string(on.Address))
	allocated := optional(string(on.Allocated))
	association := optional(string(on.Association))
	primary := optional(string(on.Instance.Primary.Interface))

	return map[Action]dryRun{
		AllocateAddress: newDryRun(c, true, c.api.AllocateAddress,
			&ec2.AllocateAddressInput{
				DryRun:            new(true),
				Domain:            types.DomainTypeVpc,
				TagSpecifications: tagSpecifications(types.ResourceTypeElasticIp, on.Tags),
			}),
		AssociateAddress: newDryRun(c, address != nil && primary != nil, c.api.AssociateAddress,
			&ec2.AssociateAddressInput{
				DryRun:             new(true),
				AllocationId:       address,
				NetworkInterfaceId: primary,
				PrivateIpAddress:   new(on.Instance.Primary.PrivateIP.String()),
				AllowReassociation: new(false),
			}).naming(on.Address),
		DisassociateAddress: newDryRun(c, association != nil, c.api.DisassociateAddress,
			&ec2.DisassociateAddressInput{
				DryRun:        new(true),
				AssociationId: association,
			}).naming(on.Association),
		ReleaseAddress: newDryRun(c, allocated != nil, c.api.ReleaseAddress,
			&ec2.ReleaseAddressInput{
				DryRun:       new(true),
				AllocationId: allocated,
			}).naming(on.Allocated),
	}
}

func (c *Client) groupDryRuns(on Specimens) map[Action]dryRun {
	vpc := optional(on.Instance.Subnet.VPC)
	group := optional(string(on.Group))
	primary := optional(string(on.Instance.Primary.Interface))
	rules := Rules{allowAll: ""}.permissions()

	return map[Action]dryRun{
		CreateSecurityGroup: newDryRun(c, vpc != nil, c.api.CreateSecurityGroup,
			&ec2.CreateSecurityGroupInput{
				DryRun:            new(true),
				VpcId:             vpc,
				GroupName:         new("mooring-dry-run"),
				Description:       new("A dry run"),
				TagSpecifications: tagSpecifications(types.ResourceTypeSecurityGroup, on.Tags),
			}),
		DeleteSecurityGroup: newDryRun(c, group != nil, c.api.DeleteSecurityGroup,
			&ec2.DeleteSecurityGroupInput{
				DryRun:  new(true),
				GroupId: group,
			}).naming(on.Group),
		AuthorizeSecurityGroupIngress: newDryRun(c, group != nil, c.api.AuthorizeSecurityGroupIngress,
			&ec2.AuthorizeSecurityGroupIngressInput{
				DryRun:        new(true),
				GroupId:       group,
				IpPermissions: rules,
			}).naming(on.Group),
		RevokeSecurityGroupIngress: newDryRun(c, group != nil, c.api.RevokeSecurityGroupIngress,
			&ec2.RevokeSecurityGroupIngressInput{
				DryRun:        new(true),
				GroupId:       group,
				IpPermissions: rules,
			}).naming(on.Group),
		RevokeSecurityGroupEgress: newDryRun(c, group != nil, c.api.RevokeSecurityGroupEgress,
			&ec2.RevokeSecurityGroupEgressInput{
				DryRun:        new(true),
				GroupId:       group,
				IpPermissions: rules,
			}).naming(on.Group),
		UpdateSecurityGroupRuleDescriptionsIngress: newDryRun(c, group != nil,
			c.api.UpdateSecurityGroupRuleDescriptionsIngress,
			&ec2.UpdateSecurityGroupRuleDescriptionsIngressInput{
				DryRun:        new(true),
				GroupId:       group,
				IpPermissions: rules,
			}).naming(on.Group),
		ModifyNetworkInterfaceAttribute: newDryRun(c, group != nil && primary != nil,
			c.api.ModifyNetworkInterfaceAttribute,
			&ec2.ModifyNetworkInterfaceAttributeInput{
				DryRun:             new(true),
				NetworkInterfaceId: primary,
				Groups:             []string{string(on.Group)},
			}).naming(on.Group),
	}
}

func (c *Client) interfaceDryRuns(on Specimens) map[Action]dryRun {
	subnet := optional(on.Instance.Subnet.ID)
	instance := optional(string(on.Instance.ID))
	eni := optional(string(on.Interface.ID))
	attachment := optional(on.Interface.Attachment.ID)

	return map[Action]dryRun{
		CreateNetworkInterface: newDryRun(c, subnet != nil, c.api.CreateNetworkInterface,
			&ec2.CreateNetworkInterfaceInput{
				DryRun:            new(true),
				SubnetId:          subnet,
				TagSpecifications: tagSpecifications(types.ResourceTypeNetworkInterface, on.Tags),
			}),
		AttachNetworkInterface: newDryRun(c, eni != nil && instance != nil, c.api.AttachNetworkInterface,
			&ec2.AttachNetworkInterfaceInput{
				DryRun:             new(true),
				NetworkInterfaceId: eni,
				InstanceId:         instance,
				DeviceIndex:        new(int32(1)),
			}).naming(on.Interface.ID),
		DetachNetworkInterface: newDryRun(c, attachment != nil, c.api.DetachNetworkInterface,
			&ec2.DetachNetworkInterfaceInput{
				DryRun:       new(true),
				AttachmentId: attachment,
			}).naming(on.Interface.Attachment),
		DeleteNetworkInterface: newDryRun(c, eni != nil, c.api.DeleteNetworkInterface,
			&ec2.DeleteNetworkInterfaceInput{
				DryRun:             new(true),
				NetworkInterfaceId: eni,
			}).naming(on.Interface.ID),
	}
}
