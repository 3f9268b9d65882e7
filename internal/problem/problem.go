// Package problem describes failures for the people who read an object's status. Start reading at
// FromEC2, which has a message for each class of error.
//
// The same failure always gets the same words, with no request ID, port or
// time, so that a retry does not rewrite the status. Details go to the log.
package problem

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// maxMessage is the CRD's limit on Problem.Message.
const maxMessage = 1024

// New returns a problem with a formatted message, which it cuts to the length that the CRD allows.
func New(reason v1alpha1.Reason, format string, args ...any) *v1alpha1.Problem {
	message := fmt.Sprintf(format, args...)
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "")
	}
	return &v1alpha1.Problem{Reason: reason, Message: message}
}

// ForeignAddress says that the node already has an Elastic IP.
func ForeignAddress(occupant eip.Address) *v1alpha1.Problem {
	return New(v1alpha1.ReasonForeignAddress,
		"the node already has the Elastic IP %s (%s), which Mooring will not displace; "+
			"disassociate it, or adopt it with spec.address",
		occupant.IP, occupant.ID)
}

// groupRemedies says what to do about each of the error codes of eip.GroupQuotaExceeded.
var groupRemedies = map[string]string{
	"RulesPerSecurityGroupLimitExceeded": `each CIDR of each address on an interface is a rule: use fewer, ` +
		`or raise the VPC quota "Inbound or outbound rules per security group"`,
	"SecurityGroupsPerInterfaceLimitExceeded": `take a group off the interface, ` +
		`or raise the VPC quota "Security groups per network interface"`,
	"SecurityGroupsPerInstanceLimitExceeded": `take a group off the instance's interfaces, ` +
		`or raise the VPC quota "Security groups per network interface"`,
	"SecurityGroupLimitExceeded": `delete a group, or raise the VPC quota "VPC security groups per Region"`,
}

// rejectionRemedies says what to do about those error codes of eip.Rejected that have a known cause.
var rejectionRemedies = map[string]string{
	"Gateway.NotAttached": "attach an internet gateway to the VPC, and route the node's subnet to it",
	"InvalidAddress.PtrSet": "remove the address's reverse DNS record with aws ec2 reset-address-attribute, " +
		"which takes some minutes to apply",
	"InvalidAddress.Locked": "remove the address's reverse DNS record with aws ec2 reset-address-attribute, " +
		"and if it stays locked, ask AWS Support to unlock it",
}

// FromEC2 explains an error from package eip. The caller is a phrase such as
// "the operator".
func FromEC2(caller string, err error) *v1alpha1.Problem {
	if occupied, ok := errors.AsType[*eip.OccupiedError](err); ok {
		return ForeignAddress(occupied.Occupant)
	}
	failure, ok := errors.AsType[*eip.Error](err)
	if !ok {
		return New(v1alpha1.ReasonEC2Error, "%s: %v", caller, err)
	}

	switch failure.Class {
	case eip.NoCredentials:
		return New(v1alpha1.ReasonCredentialsUnavailable,
			"%s could not get AWS credentials for ec2:%s; "+
				"check its IRSA role, its Pod Identity association or the node's instance profile; %s",
			caller, failure.Action, restartAdvice)
	case eip.Unreachable:
		return New(v1alpha1.ReasonEC2Unreachable,
			"%s cannot connect to EC2 for ec2:%s; it needs a public IP, a NAT gateway or a VPC endpoint, "+
				"and any proxy that it is given must let it through",
			caller, failure.Action)
	case eip.Uncertain:
		return New(v1alpha1.ReasonEC2NoAnswer,
			"%s got no usable answer to ec2:%s, and will look before it tries again",
			caller, failure.Action)
	case eip.Denied:
		return denial(caller, failure)
	case eip.Throttled:
		return New(v1alpha1.ReasonEC2Throttled,
			"%s is rate limited on ec2:%s, and will try again",
			caller, failure.Action)
	case eip.QuotaExceeded:
		return New(v1alpha1.ReasonAddressQuotaExceeded,
			"the account's quota of Elastic IPs in this region is used up (%s); "+
				"release one, or raise the quota \"EC2-VPC Elastic IPs\" (L-0263D0A3)",
			failure.Code)
	case eip.NoCapacity:
		return New(v1alpha1.ReasonNoAddressCapacity,
			"the range that the pool allocates from has no address left (%s); "+
				"free one or add to it, as Mooring uses no other range",
			failure.Code)
	case eip.InterfaceQuotaExceeded:
		return New(v1alpha1.ReasonInterfaceQuotaExceeded,
			"the account's quota of network interfaces is used up (%s); "+
				"delete some, or raise the VPC quota \"Network interfaces per Region\"",
			failure.Code)
	case eip.GroupQuotaExceeded:
		return New(v1alpha1.ReasonFirewallQuotaExceeded,
			"ec2:%s failed with %s; %s",
			failure.Action, failure.Code, groupRemedies[failure.Code])
	case eip.InstanceFull:
		return New(v1alpha1.ReasonNoFreeSlot,
			"the node's instance has no room for another interface or private IP (%s); "+
				"keep an interface slot from the CNI, or use a larger type",
			failure.Code)
	case eip.SubnetFull:
		return New(v1alpha1.ReasonSubnetFull,
			"the node's subnet has no private IP left (%s); free some, or use a node in another subnet",
			failure.Code)
	case eip.RulesChanged:
		return New(v1alpha1.ReasonApplyingFirewall,
			"the security group has been changed by someone else, and is being read again")
	case eip.AlreadyAssociated:
		return New(v1alpha1.ReasonAssociating,
			"%s found the address still associated, and is waiting for EC2 to show where",
			caller)
	case eip.InstanceNotRunning:
		return New(v1alpha1.ReasonInstanceNotRunning,
			"EC2 says that the node's instance is not running; the address is attached once it is")
	default:
		return rejection(caller, failure)
	}
}

// rejection passes on EC2's own words, with a remedy if one is known.
func rejection(caller string, failure *eip.Error) *v1alpha1.Problem {
	message := fmt.Sprintf("%s failed on ec2:%s: %s: %s", caller, failure.Action, failure.Code, failure.Message)
	if remedy, known := rejectionRemedies[failure.Code]; known {
		message = strings.TrimSuffix(message, ".") + "; " + remedy
	}
	return New(v1alpha1.ReasonEC2Error, "%s", message)
}
