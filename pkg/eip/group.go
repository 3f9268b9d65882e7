package eip

import (
	"context"
	"maps"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// GroupID identifies a security group.
type GroupID string

// Group is a security group.
type Group struct {
	ID              GroupID
	VPC             string
	Tags            map[string]string
	Ingress, Egress Rules
}

// GroupsTagged lists the groups that have a tag.
func (c *Client) GroupsTagged(ctx context.Context, key, value string) ([]Group, error) {
	return c.describeGroups(ctx, filter("tag:"+key, value))
}

func (c *Client) describeGroups(ctx context.Context, by types.Filter) (groups []Group, err error) {
	input := &ec2.DescribeSecurityGroupsInput{
		Filters:    []types.Filter{by},
		MaxResults: new(int32(pageSize)),
	}
	for {
		out, err := call(ctx, c, DescribeSecurityGroups, c.api.DescribeSecurityGroups, input)
		if err != nil {
			return nil, err
		}
		for _, described := range out.SecurityGroups {
			groups = append(groups, Group{
				ID:      GroupID(aws.ToString(described.GroupId)),
				VPC:     aws.ToString(described.VpcId),
				Tags:    newTags(described.Tags),
				Ingress: newRules(described.IpPermissions),
				Egress:  newRules(described.IpPermissionsEgress),
			})
		}
		if aws.ToString(out.NextToken) == "" {
			return groups, nil
		}
		input.NextToken = out.NextToken
	}
}

// CreateGroupRequest describes a group to create.
type CreateGroupRequest struct {
	VPC, Name, Description string
	// Tags are the only way to find the group after an Uncertain failure.
	Tags map[string]string
}

// CreateGroup creates a group that admits nothing in and everything out.
func (c *Client) CreateGroup(ctx context.Context, request CreateGroupRequest) (Group, error) {
	out, err := call(ctx, c, CreateSecurityGroup, c.api.CreateSecurityGroup, &ec2.CreateSecurityGroupInput{
		VpcId:             &request.VPC,
		GroupName:         &request.Name,
		Description:       &request.Description,
		TagSpecifications: tagSpecifications(types.ResourceTypeSecurityGroup, request.Tags),
	})
	if err != nil {
		return Group{}, err
	}
	return Group{
		ID:      GroupID(aws.ToString(out.GroupId)),
		VPC:     request.VPC,
		Tags:    maps.Clone(request.Tags),
		Ingress: Rules{},
		Egress:  Rules{allowAll: ""},
	}, nil
}

// DeleteGroup deletes a group that no interface is in. One that is gone counts as done.
func (c *Client) DeleteGroup(ctx context.Context, id GroupID) error {
	input := &ec2.DeleteSecurityGroupInput{GroupId: new(string(id))}
	_, err := call(ctx, c, DeleteSecurityGroup, c.api.DeleteSecurityGroup, input)
	return ignoreNotFound(c.unlessGone(ctx, err, id))
}

// Authorize adds ingress rules: all of them, or none.
func (c *Client) Authorize(ctx context.Context, id GroupID, rules Rules) error {
	input := &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId:       new(string(id)),
		IpPermissions: rules.permissions(),
	}
	_, err := call(ctx, c, AuthorizeSecurityGroupIngress, c.api.AuthorizeSecurityGroupIngress, input)
	return c.unlessGone(ctx, err, id)
}

// Revoke removes ingress rules. Connections that they admitted may go on.
func (c *Client) Revoke(ctx context.Context, id GroupID, rules Rules) error {
	input := &ec2.RevokeSecurityGroupIngressInput{
		GroupId:       new(string(id)),
		IpPermissions: rules.permissions(),
	}
	_, err := call(ctx, c, RevokeSecurityGroupIngress, c.api.RevokeSecurityGroupIngress, input)
	return c.unlessGone(ctx, err, id)
}

// CloseEgress removes every egress rule. It reads them first, because the rules of a new group
// depend on whether its VPC has IPv6.
func (c *Client) CloseEgress(ctx context.Context, id GroupID) error {
	found, err := c.describeGroups(ctx, filter("group-id", id))
	switch {
	case err != nil:
		return err
	case len(found) == 0:
		return unlisted(DescribeSecurityGroups, id)
	case len(found[0].Egress) == 0:
		return nil
	}
	input := &ec2.RevokeSecurityGroupEgressInput{
		GroupId:       new(string(id)),
		IpPermissions: found[0].Egress.permissions(),
	}
	_, err = call(ctx, c, RevokeSecurityGroupEgress, c.api.RevokeSecurityGroupEgress, input)
	return c.unlessGone(ctx, err, id)
}

// Redescribe changes the descriptions of ingress rules.
func (c *Client) Redescribe(ctx context.Context, id GroupID, rules Rules) error {
	input := &ec2.UpdateSecurityGroupRuleDescriptionsIngressInput{
		GroupId:       new(string(id)),
		IpPermissions: rules.permissions(),
	}
	_, err := call(ctx, c, UpdateSecurityGroupRuleDescriptionsIngress,
		c.api.UpdateSecurityGroupRuleDescriptionsIngress, input)
	return c.unlessGone(ctx, err, id)
}
