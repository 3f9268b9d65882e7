package eip

import (
	"context"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Interface is an elastic network interface. Its lists are sorted.
type Interface struct {
	ID           InterfaceID
	MAC          string
	PrimaryIP    netip.Addr
	SecondaryIPs []netip.Addr
	Groups       []GroupID
	Tags         map[string]string
	// Attachment is the zero value while the interface is on no instance, or is
	// on its way off one.
	Attachment Attachment
}

// Attachment joins an interface to an instance.
type Attachment struct {
	ID                  string
	Instance            InstanceID
	DeviceIndex         int32
	DeleteOnTermination bool
}

// Exists reports whether there is an attachment at all.
func (a Attachment) Exists() bool { return a.ID != "" }

// InterfacesTagged lists the interfaces that have a tag.
func (c *Client) InterfacesTagged(ctx context.Context, key, value string) ([]Interface, error) {
	return c.describeInterfaces(ctx, filter("tag:"+key, value))
}

// InterfacesTaggedIn is InterfacesTagged within some VPCs, or with none in all of them. In a large account, EC2
// answers much sooner when it is given the VPC.
func (c *Client) InterfacesTaggedIn(ctx context.Context, vpcs []string, key, value string) ([]Interface, error) {
	if len(vpcs) == 0 {
		return c.InterfacesTagged(ctx, key, value)
	}
	return c.describeInterfaces(ctx, filter("tag:"+key, value), filter("vpc-id", vpcs...))
}

// InterfacesIn lists the interfaces that are in any of the groups.
func (c *Client) InterfacesIn(ctx context.Context, groups []GroupID) (interfaces []Interface, err error) {
	for batch := range slices.Chunk(groups, maxFilterValues) {
		found, err := c.describeInterfaces(ctx, filter("group-id", batch...))
		if err != nil {
			return nil, err
		}
		interfaces = append(interfaces, found...)
	}
	return interfaces, nil
}

func (c *Client) describeInterfaces(ctx context.Context, by ...types.Filter) (interfaces []Interface, err error) {
	input := &ec2.DescribeNetworkInterfacesInput{
		Filters:    by,
		MaxResults: new(int32(pageSize)),
	}
	for {
		out, err := call(ctx, c, DescribeNetworkInterfaces, c.api.DescribeNetworkInterfaces, input)
		if err != nil {
			return nil, err
		}
		for _, described := range out.NetworkInterfaces {
			interfaces = append(interfaces, newInterface(described))
		}
		if aws.ToString(out.NextToken) == "" {
			return interfaces, nil
		}
		input.NextToken = out.NextToken
	}
}

func newInterface(described types.NetworkInterface) Interface {
	eni := Interface{
		ID:         InterfaceID(aws.ToString(described.NetworkInterfaceId)),
		MAC:        aws.ToString(described.MacAddress),
		PrimaryIP:  optionalIP(described.PrivateIpAddress),
		Tags:       newTags(described.TagSet),
		Attachment: newAttachment(described.Attachment),
	}
	for _, private := range described.PrivateIpAddresses {
		ip := optionalIP(private.PrivateIpAddress)
		if ip != eni.PrimaryIP {
			eni.SecondaryIPs = append(eni.SecondaryIPs, ip)
		}
	}
	slices.SortFunc(eni.SecondaryIPs, netip.Addr.Compare)
	for _, group := range described.Groups {
		eni.Groups = append(eni.Groups, GroupID(aws.ToString(group.GroupId)))
	}
	slices.Sort(eni.Groups)
	return eni
}

// newAttachment returns the zero value for an attachment that is absent, is ending or has ended.
func newAttachment(described *types.NetworkInterfaceAttachment) Attachment {
	if described == nil {
		return Attachment{}
	}
	if described.Status == types.AttachmentStatusDetaching || described.Status == types.AttachmentStatusDetached {
		return Attachment{}
	}
	return Attachment{
		ID:                  aws.ToString(described.AttachmentId),
		Instance:            InstanceID(aws.ToString(described.InstanceId)),
		DeviceIndex:         aws.ToInt32(described.DeviceIndex),
		DeleteOnTermination: aws.ToBool(described.DeleteOnTermination),
	}
}

// CreateInterfaceRequest describes an interface to create.
type CreateInterfaceRequest struct {
	// Token makes a repeat of the same request return the same interface.
	Token        string
	Subnet       Subnet
	Description  string
	Group        GroupID
	SecondaryIPs int32
	Tags         map[string]string
	IdleTimeouts IdleTimeouts
}

// CreateInterface creates an interface, with its tags in the same call.
func (c *Client) CreateInterface(ctx context.Context, request CreateInterfaceRequest) (Interface, error) {
	out, err := call(ctx, c, CreateNetworkInterface, c.api.CreateNetworkInterface, &ec2.CreateNetworkInterfaceInput{
		ClientToken:                     &request.Token,
		SubnetId:                        &request.Subnet.ID,
		Description:                     &request.Description,
		Groups:                          []string{string(request.Group)},
		SecondaryPrivateIpAddressCount:  &request.SecondaryIPs,
		TagSpecifications:               tagSpecifications(types.ResourceTypeNetworkInterface, request.Tags),
		ConnectionTrackingSpecification: request.IdleTimeouts.specification(),
	})
	if err != nil {
		return Interface{}, c.unlessGone(ctx, err, request.Group)
	}
	var described types.NetworkInterface
	if out.NetworkInterface != nil {
		described = *out.NetworkInterface
	}
	return newInterface(described), nil
}

// DeleteInterface deletes a detached interface. One that is gone counts as done.
func (c *Client) DeleteInterface(ctx context.Context, id InterfaceID) error {
	input := &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: new(string(id))}
	_, err := call(ctx, c, DeleteNetworkInterface, c.api.DeleteNetworkInterface, input)
	return ignoreNotFound(c.unlessGone(ctx, err, id))
}

// Attach begins to attach an interface to an instance's first network card.
func (c *Client) Attach(
	ctx context.Context, id InterfaceID, instance InstanceID, deviceIndex int32,
) (Attachment, error) {
	out, err := call(ctx, c, AttachNetworkInterface, c.api.AttachNetworkInterface, &ec2.AttachNetworkInterfaceInput{
		NetworkInterfaceId: new(string(id)),
		InstanceId:         new(string(instance)),
		DeviceIndex:        &deviceIndex,
		// Without a card, EC2 has been seen to check the device index against every card.
		NetworkCardIndex: new(int32(0)),
	})
	if err != nil {
		return Attachment{}, c.unlessGone(ctx, err, id)
	}
	return Attachment{
		ID:          aws.ToString(out.AttachmentId),
		Instance:    instance,
		DeviceIndex: deviceIndex,
	}, nil
}

// Detach begins to end an attachment. One that has ended counts as done.
func (c *Client) Detach(ctx context.Context, attachment Attachment) error {
	input := &ec2.DetachNetworkInterfaceInput{AttachmentId: &attachment.ID}
	_, err := call(ctx, c, DetachNetworkInterface, c.api.DetachNetworkInterface, input)
	return ignoreNotFound(c.unlessGone(ctx, err, attachment))
}

// DeleteOnTermination makes an attached interface end with its instance.
func (c *Client) DeleteOnTermination(ctx context.Context, eni Interface) error {
	input := &ec2.ModifyNetworkInterfaceAttributeInput{
		NetworkInterfaceId: new(string(eni.ID)),
		Attachment: &types.NetworkInterfaceAttachmentChanges{
			AttachmentId:        &eni.Attachment.ID,
			DeleteOnTermination: new(true),
		},
	}
	_, err := call(ctx, c, ModifyNetworkInterfaceAttribute, c.api.ModifyNetworkInterfaceAttribute, input)
	return c.unlessGone(ctx, err, eni.ID)
}

// AssignIPs gives an interface more private IPs. It is not idempotent: each call adds as many again.
func (c *Client) AssignIPs(ctx context.Context, id InterfaceID, count int32) (assigned []netip.Addr, err error) {
	input := &ec2.AssignPrivateIpAddressesInput{
		NetworkInterfaceId:             new(string(id)),
		SecondaryPrivateIpAddressCount: &count,
	}
	out, err := call(ctx, c, AssignPrivateIPAddresses, c.api.AssignPrivateIpAddresses, input)
	if err != nil {
		return nil, c.unlessGone(ctx, err, id)
	}
	for _, private := range out.AssignedPrivateIpAddresses {
		assigned = append(assigned, optionalIP(private.PrivateIpAddress))
	}
	return assigned, nil
}

// UnassignIPs takes private IPs off an interface. EC2 silently detaches any
// Elastic IP that is on them.
func (c *Client) UnassignIPs(ctx context.Context, id InterfaceID, ips []netip.Addr) error {
	input := &ec2.UnassignPrivateIpAddressesInput{NetworkInterfaceId: new(string(id))}
	for _, ip := range ips {
		input.PrivateIpAddresses = append(input.PrivateIpAddresses, ip.String())
	}
	_, err := call(ctx, c, UnassignPrivateIPAddresses, c.api.UnassignPrivateIpAddresses, input)
	return c.unlessGone(ctx, err, id)
}

// Regroup adds an interface to one group and takes it out of others, and returns
// the interface as it then is. An empty join adds it to none. EC2 can only replace the whole
// list of groups, with no version check, so Regroup reads the list just before.
func (c *Client) Regroup(ctx context.Context, id InterfaceID, join GroupID, leave []GroupID) (Interface, error) {
	found, err := c.describeInterfaces(ctx, filter("network-interface-id", id))
	if err != nil {
		return Interface{}, err
	}
	if len(found) == 0 {
		return Interface{}, unlisted(DescribeNetworkInterfaces, id)
	}
	eni := found[0]
	eni.Groups = append(eni.Groups, join)
	eni.Groups = slices.DeleteFunc(eni.Groups, func(group GroupID) bool {
		return group == "" || slices.Contains(leave, group)
	})
	slices.Sort(eni.Groups)
	eni.Groups = slices.Compact(eni.Groups)

	input := &ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: new(string(id))}
	for _, group := range eni.Groups {
		input.Groups = append(input.Groups, string(group))
	}
	_, err = call(ctx, c, ModifyNetworkInterfaceAttribute, c.api.ModifyNetworkInterfaceAttribute, input)
	err = c.unlessGone(ctx, err, id)
	if join != "" {
		err = c.unlessGone(ctx, err, join)
	}
	return eni, err
}
