package eip

import (
	"context"
	"fmt"
	"maps"
	"net/netip"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// AllocationID identifies an Elastic IP.
type AllocationID string

// Address is an Elastic IP.
type Address struct {
	ID          AllocationID
	IP          netip.Addr
	BorderGroup string
	// Pool is the BYOIP or IPAM pool that it came from, or "amazon".
	Pool string
	Tags map[string]string
	// ManagedBy names the AWS service that manages the address, if one does.
	ManagedBy string
	// Association is the zero value while the address is free.
	Association Association
}

// Addresses lists every Elastic IP of the account in this region. Like every
// EC2 read, the result may be stale, and older than an earlier result.
func (c *Client) Addresses(ctx context.Context) ([]Address, error) {
	return c.describeAddresses(ctx)
}

func (c *Client) describeAddresses(ctx context.Context, filters ...types.Filter) ([]Address, error) {
	out, err := call(ctx, c, DescribeAddresses, c.api.DescribeAddresses, &ec2.DescribeAddressesInput{Filters: filters})
	if err != nil {
		return nil, err
	}
	addresses := make([]Address, 0, len(out.Addresses))
	for _, described := range out.Addresses {
		addresses = append(addresses, newAddress(described))
	}
	return addresses, nil
}

func newAddress(described types.Address) Address {
	address := Address{
		ID:          AllocationID(aws.ToString(described.AllocationId)),
		IP:          optionalIP(described.PublicIp),
		BorderGroup: aws.ToString(described.NetworkBorderGroup),
		Pool:        aws.ToString(described.PublicIpv4Pool),
		Tags:        newTags(described.Tags),
		ManagedBy:   string(described.ServiceManaged),
	}
	if id := aws.ToString(described.AssociationId); id != "" {
		address.Association = Association{
			ID:       AssociationID(id),
			Instance: InstanceID(aws.ToString(described.InstanceId)),
			Target: Target{
				Interface: InterfaceID(aws.ToString(described.NetworkInterfaceId)),
				PrivateIP: optionalIP(described.PrivateIpAddress),
			},
		}
	}
	return address
}

// AllocateRequest describes an address to allocate.
type AllocateRequest struct {
	// Tags are set in the same call. They are the only way to find the address
	// after an Uncertain failure.
	Tags map[string]string
	// PublicIPv4Pool or IPAMPool names a pool to draw on in place of Amazon's.
	PublicIPv4Pool, IPAMPool string
	// BorderGroup is empty for the region's own.
	BorderGroup string
}

// Allocate allocates an address. EC2 may leave its IP out of the reply, and
// then a later listing has it.
func (c *Client) Allocate(ctx context.Context, request AllocateRequest) (Address, error) {
	input := &ec2.AllocateAddressInput{
		Domain:             types.DomainTypeVpc,
		PublicIpv4Pool:     optional(request.PublicIPv4Pool),
		IpamPoolId:         optional(request.IPAMPool),
		NetworkBorderGroup: optional(request.BorderGroup),
		TagSpecifications:  tagSpecifications(types.ResourceTypeElasticIp, request.Tags),
	}
	out, err := call(ctx, c, AllocateAddress, c.api.AllocateAddress, input)
	if err != nil {
		return Address{}, err
	}
	return Address{
		ID:          AllocationID(aws.ToString(out.AllocationId)),
		IP:          optionalIP(out.PublicIp),
		BorderGroup: aws.ToString(out.NetworkBorderGroup),
		Pool:        aws.ToString(out.PublicIpv4Pool),
		Tags:        maps.Clone(request.Tags),
	}, nil
}

// Release gives an address back to AWS for good. It refuses an address that was seen
// with a holder, because in a default VPC, EC2 would disassociate it and release it.
//
// A NotFound error does not prove that the address is gone: it may be too new.
func (c *Client) Release(ctx context.Context, address Address) error {
	if address.Association.Exists() {
		return fmt.Errorf("not releasing %s: it is associated with %s", address.IP, address.Association.Holder())
	}
	_, err := call(ctx, c, ReleaseAddress, c.api.ReleaseAddress, &ec2.ReleaseAddressInput{
		AllocationId:       new(string(address.ID)),
		NetworkBorderGroup: optional(address.BorderGroup),
	})
	return c.unlessGone(ctx, err, address.ID)
}

// optional leaves an empty parameter out of a call.
func optional(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}

// optionalIP returns the zero Addr for a field that EC2 left out or empty.
func optionalIP(field *string) netip.Addr {
	ip, _ := netip.ParseAddr(aws.ToString(field))
	return ip
}
