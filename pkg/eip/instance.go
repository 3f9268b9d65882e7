package eip

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"
)

// InstanceID identifies an EC2 instance.
type InstanceID string

// InstanceType is a name such as m5.large.
type InstanceType string

// InstanceState is an instance's place in its lifecycle, in EC2's words.
type InstanceState string

// The states that callers tell apart. There are others.
const (
	InstancePending      InstanceState = "pending"
	InstanceRunning      InstanceState = "running"
	InstanceStopping     InstanceState = "stopping"
	InstanceStopped      InstanceState = "stopped"
	InstanceShuttingDown InstanceState = "shutting-down"
	InstanceTerminated   InstanceState = "terminated"
)

// Instance is what matters about an instance for giving it an address.
type Instance struct {
	ID    InstanceID
	State InstanceState
	Zone  string
	Type  InstanceType
	// Devices holds the interfaces on the first network card, by device index.
	Devices map[int32]InterfaceID
	// Primary is the primary interface's primary IP.
	Primary Target
	// IdleTimeouts are the primary interface's.
	IdleTimeouts IdleTimeouts
	// PublicIP is the zero Addr if the instance has none.
	PublicIP netip.Addr
	// AutoAssigned is true if EC2 says that PublicIP is no Elastic IP.
	AutoAssigned bool
	Subnet       Subnet
	// MetadataDisabled is true if its metadata endpoint is turned off.
	MetadataDisabled bool
	// Managed is true if an AWS service, such as EKS Auto Mode, runs it.
	Managed bool
}

const (
	// maxInstanceIDs keeps a request small. EC2 pages no reply to a request that names its instances.
	maxInstanceIDs = 200
	// maxSingleCalls bounds how many instances of a failed batch are asked about at once.
	maxSingleCalls = 8
)

// Instances describes instances. One that EC2 does not know is left out, and one that was
// just launched may be such an instance.
//
// While a zone is disrupted, EC2 can describe only the instances of other zones. So beside an
// error, the result still holds those that could be described.
func (c *Client) Instances(ctx context.Context, ids ...InstanceID) (map[InstanceID]Instance, error) {
	instances := make(map[InstanceID]Instance, len(ids))
	var firstErr error
	for batch := range slices.Chunk(ids, maxInstanceIDs) {
		described, err := c.describeInstances(ctx, batch...)
		if len(batch) > 1 && mayLieWithOneInstance(err) {
			described, err = c.describeSingly(ctx, batch)
		}
		for _, instance := range described {
			instances[instance.ID] = instance
		}
		firstErr = cmp.Or(firstErr, ignoreNotFound(err))
	}
	return instances, firstErr
}

// mayLieWithOneInstance reports whether a batch may have failed for the sake of only some of
// its instances. EC2 fails the whole call for one that is unknown, or is in a disrupted zone.
func mayLieWithOneInstance(err error) bool {
	class := ClassOf(err)
	return class == NotFound || class == Uncertain || class == Rejected
}

// describeSingly makes one call for each instance. It returns what it got, and the first error.
func (c *Client) describeSingly(ctx context.Context, ids []InstanceID) ([]Instance, error) {
	described := make([][]Instance, len(ids))
	var calls errgroup.Group
	calls.SetLimit(maxSingleCalls)
	for i, id := range ids {
		calls.Go(func() (err error) {
			described[i], err = c.describeInstances(ctx, id)
			return ignoreNotFound(err)
		})
	}
	err := calls.Wait()
	return slices.Concat(described...), err
}

// describeInstances names the instances by ID. A filter would tolerate an unknown ID, but a call
// that names no instance fails while any zone is disrupted.
func (c *Client) describeInstances(ctx context.Context, ids ...InstanceID) ([]Instance, error) {
	input := &ec2.DescribeInstancesInput{}
	for _, id := range ids {
		input.InstanceIds = append(input.InstanceIds, string(id))
	}
	out, err := call(ctx, c, DescribeInstances, c.api.DescribeInstances, input)
	if err != nil {
		return nil, err
	}

	var instances []Instance
	for _, reservation := range out.Reservations {
		for _, described := range reservation.Instances {
			instances = append(instances, newInstance(described))
		}
	}
	return instances, nil
}

func newInstance(described types.Instance) Instance {
	instance := Instance{
		ID:       InstanceID(aws.ToString(described.InstanceId)),
		Type:     InstanceType(described.InstanceType),
		Devices:  map[int32]InterfaceID{},
		PublicIP: optionalIP(described.PublicIpAddress),
		Subnet:   Subnet{ID: aws.ToString(described.SubnetId), VPC: aws.ToString(described.VpcId)},
		Managed:  described.Operator != nil && aws.ToBool(described.Operator.Managed),
	}
	if options := described.MetadataOptions; options != nil {
		instance.MetadataDisabled = options.HttpEndpoint == types.InstanceMetadataEndpointStateDisabled
	}
	if described.Placement != nil {
		instance.Zone = aws.ToString(described.Placement.AvailabilityZone)
	}
	if described.State != nil {
		instance.State = InstanceState(described.State.Name)
	}
	// Interfaces come in any order, and every network card has a device 0. The
	// primary one is the one with the instance's own private IP.
	ip := optionalIP(described.PrivateIpAddress)
	for _, eni := range described.NetworkInterfaces {
		id := InterfaceID(aws.ToString(eni.NetworkInterfaceId))
		onFirstCard := eni.Attachment != nil && aws.ToInt32(eni.Attachment.NetworkCardIndex) == 0
		if onFirstCard {
			instance.Devices[aws.ToInt32(eni.Attachment.DeviceIndex)] = id
		}
		isPrimary := ip.IsValid() && optionalIP(eni.PrivateIpAddress) == ip
		if isPrimary {
			instance.Primary = Target{
				Interface: id,
				PrivateIP: ip,
			}
			instance.AutoAssigned = isAutoAssigned(instance.PublicIP, eni.Association)
			instance.IdleTimeouts = newIdleTimeouts(eni.ConnectionTrackingConfiguration)
		}
	}
	return instance
}

// isAutoAssigned reports whether an interface's association shows that the public IP is Amazon's own.
func isAutoAssigned(publicIP netip.Addr, association *types.InstanceNetworkInterfaceAssociation) bool {
	if association == nil {
		return false
	}
	return aws.ToString(association.IpOwnerId) == "amazon" && optionalIP(association.PublicIp) == publicIP
}

// Limits is how much an instance type's first network card holds.
type Limits struct {
	Interfaces int32
	// IPsPerInterface counts an interface's primary IP too.
	IPsPerInterface int32
}

// Limits describes an instance type. It returns the zero Limits if EC2 gives no network facts for it.
func (c *Client) Limits(ctx context.Context, of InstanceType) (limits Limits, err error) {
	out, err := call(ctx, c, DescribeInstanceTypes, c.api.DescribeInstanceTypes,
		&ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(of)}})
	if err != nil {
		return Limits{}, err
	}
	if len(out.InstanceTypes) == 0 || out.InstanceTypes[0].NetworkInfo == nil {
		return Limits{}, nil
	}
	network := out.InstanceTypes[0].NetworkInfo
	limits = Limits{
		Interfaces:      aws.ToInt32(network.MaximumNetworkInterfaces),
		IPsPerInterface: aws.ToInt32(network.Ipv4AddressesPerInterface),
	}
	for _, card := range network.NetworkCards {
		if aws.ToInt32(card.NetworkCardIndex) == 0 {
			limits.Interfaces = aws.ToInt32(card.MaximumNetworkInterfaces)
		}
	}
	return limits, nil
}
