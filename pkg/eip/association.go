package eip

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// AssociationID identifies one association of an address with a target. Each move makes
// a new one, even a move back to the same target.
type AssociationID string

// InterfaceID identifies an elastic network interface.
type InterfaceID string

// Target is a place for one address: a private IP of an interface.
type Target struct {
	Interface InterfaceID
	PrivateIP netip.Addr
}

// Association maps an address to a target.
type Association struct {
	ID     AssociationID
	Target Target
	// Instance is empty for a holder such as a NAT gateway.
	Instance InstanceID
}

// Exists reports whether there is an association at all.
func (a Association) Exists() bool { return a.ID != "" }

// Holder names the association's instance and interface for people.
func (a Association) Holder() string {
	if a.Instance == "" {
		return "interface " + string(a.Target.Interface)
	}
	return fmt.Sprintf("instance %s (interface %s)", a.Instance, a.Target.Interface)
}

// AssociateRequest asks for an address on a target.
type AssociateRequest struct {
	Address AllocationID
	Target  Target
	// CurrentIP is the target's public IP in instance metadata, if known.
	// Metadata may show another Elastic IP's arrival before EC2's reads do.
	CurrentIP netip.Addr
	// MayBeDone says that there is reason to think that the address is on the target already, such as
	// an Uncertain attempt. Only then does Associate believe a read that shows it there. Otherwise the
	// read may be a stale view of an earlier association.
	MayBeDone bool
	// Ended is an association that is known to be over, whatever a read shows.
	Ended AssociationID
	// Vacant says that the caller has just seen no Elastic IP on the target, so
	// that Associate need not look.
	Vacant bool
}

// OccupiedError says that another Elastic IP is on the target.
type OccupiedError struct {
	Occupant Address
}

func (e *OccupiedError) Error() string {
	return fmt.Sprintf("the target already has the Elastic IP %s (%s)", e.Occupant.IP, e.Occupant.ID)
}

// Associate puts a free address on a target. It never takes an address from a
// holder. EC2 would silently displace another Elastic IP on the target, so
// Associate looks first and returns an *OccupiedError if it sees one.
func (c *Client) Associate(ctx context.Context, request AssociateRequest) (AssociationID, error) {
	occupant, found, err := c.findOccupant(ctx, request)
	if err != nil {
		return "", err
	}
	if found {
		if occupant.ID != request.Address {
			return "", &OccupiedError{Occupant: occupant}
		}
		seen := occupant.Association
		alreadyDone := request.MayBeDone && seen.Target == request.Target && seen.ID != request.Ended
		if alreadyDone {
			return seen.ID, nil
		}
	}

	out, err := call(ctx, c, AssociateAddress, c.api.AssociateAddress, &ec2.AssociateAddressInput{
		AllocationId:       new(string(request.Address)),
		NetworkInterfaceId: new(string(request.Target.Interface)),
		PrivateIpAddress:   new(request.Target.PrivateIP.String()),
		AllowReassociation: new(false), // EC2's default is true.
	})
	if err != nil {
		return "", c.unlessGone(ctx, err, request.Address)
	}
	return AssociationID(aws.ToString(out.AssociationId)), nil
}

// findOccupant returns an Elastic IP that EC2 or metadata shows on the target. If one of them shows the
// requested address and the other shows a different one, it returns the different one.
func (c *Client) findOccupant(ctx context.Context, request AssociateRequest) (occupant Address, found bool, err error) {
	if request.Vacant {
		return Address{}, false, nil
	}
	onInterface, err := c.describeAddresses(ctx, filter("network-interface-id", request.Target.Interface))
	if err != nil {
		return Address{}, false, err
	}
	for _, address := range onInterface {
		if address.Association.Target == request.Target {
			occupant = address
			found = true
		}
	}
	foundAnother := found && occupant.ID != request.Address
	metadataAgrees := found && occupant.IP == request.CurrentIP
	if foundAnother || metadataAgrees || !request.CurrentIP.IsValid() {
		return occupant, found, nil
	}

	// Metadata shows a public IP that the read above does not. If EC2 lists it, it is an Elastic IP. If
	// not, it is an auto-assigned one, which may be replaced.
	current, err := c.describeAddresses(ctx, filter("public-ip", request.CurrentIP.String()))
	if err != nil {
		return Address{}, false, err
	}
	if len(current) > 0 {
		return current[0], true, nil
	}
	return occupant, found, nil
}

// Disassociate ends one association. If the address has since moved, its new
// association is left alone. One that has already ended counts as done.
func (c *Client) Disassociate(ctx context.Context, id AssociationID) error {
	_, err := call(ctx, c, DisassociateAddress, c.api.DisassociateAddress,
		&ec2.DisassociateAddressInput{AssociationId: new(string(id))})
	return ignoreNotFound(c.unlessGone(ctx, err, id))
}
