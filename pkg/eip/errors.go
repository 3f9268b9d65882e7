package eip

import (
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Class groups failures by what a caller can do about them.
type Class string

// The classes of failure.
const (
	// NoCredentials means that no credentials could be fetched in time. Nothing was sent.
	NoCredentials Class = "NoCredentials"
	// Unreachable means that no connection could be made, directly or through a proxy. Nothing was sent.
	Unreachable Class = "Unreachable"
	// Uncertain means that the reply was lost or was a server error. The call
	// may have taken effect.
	Uncertain Class = "Uncertain"
	// Denied means that EC2 refused the caller: for its policy, its credentials, its clock or its account.
	Denied Class = "Denied"
	// Throttled means that a rate limit was reached.
	Throttled Class = "Throttled"
	// QuotaExceeded means that the account may hold no more addresses.
	QuotaExceeded Class = "QuotaExceeded"
	// NoCapacity means that the pool to allocate from has no address left.
	NoCapacity Class = "NoCapacity"
	// InterfaceQuotaExceeded means that the account may hold no more interfaces.
	InterfaceQuotaExceeded Class = "InterfaceQuotaExceeded"
	// GroupQuotaExceeded means that a limit on security groups or their rules
	// was reached.
	GroupQuotaExceeded Class = "GroupQuotaExceeded"
	// InstanceFull means that an instance or an interface has no room left.
	InstanceFull Class = "InstanceFull"
	// SubnetFull means that a subnet has no private IP left.
	SubnetFull Class = "SubnetFull"
	// RulesChanged means that a group's rules are not as the caller thought.
	RulesChanged Class = "RulesChanged"
	// NotFound means that a resource is gone, or is too new to be visible.
	NotFound Class = "NotFound"
	// AlreadyAssociated means that the address has a holder, which may be the
	// very target that was asked for.
	AlreadyAssociated Class = "AlreadyAssociated"
	// InstanceNotRunning means that the target's instance is in no state to
	// take an address.
	InstanceNotRunning Class = "InstanceNotRunning"
	// Rejected is any other refusal.
	Rejected Class = "Rejected"
)

var errNoProvider = errors.New("no credential provider is configured")

// Error is a failed EC2 call.
type Error struct {
	Action Action
	Class  Class
	// Code and Message are EC2's own, and are empty if it did not answer.
	Code, Message string
	// Credentials is the source of those that the call was signed with.
	Credentials CredentialSource

	cause error
}

func (e *Error) Error() string {
	if e.Code != "" {
		return fmt.Sprintf("ec2:%s: %s: %s", e.Action, e.Code, e.Message)
	}
	return fmt.Sprintf("ec2:%s: %s: %v", e.Action, e.Class, e.cause)
}

func (e *Error) Unwrap() error { return e.cause }

// ClassOf returns the class of the *Error in err's chain, or "" if there is none.
func ClassOf(err error) Class {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Class
	}
	return ""
}

// DeniedByPolicy reports whether IAM refused the call itself, rather than the caller's credentials or account.
func DeniedByPolicy(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Code == "UnauthorizedOperation"
}

// unlisted is the error for a resource that a read by filter did not return.
func unlisted[ID ~string](action Action, id ID) *Error {
	return &Error{
		Action:  action,
		Class:   NotFound,
		Code:    string(NotFound),
		Message: "EC2 does not list " + string(id),
	}
}

// ignoreNotFound makes the removal of something that is not there count as done.
func ignoreNotFound(err error) error {
	if ClassOf(err) == NotFound {
		return nil
	}
	return err
}

// classByCode holds the error codes that callers tell apart.
var classByCode = map[string]Class{
	"UnauthorizedOperation":                   Denied,
	"AuthFailure":                             Denied,
	"InvalidClientTokenId":                    Denied,
	"SignatureDoesNotMatch":                   Denied,
	"RequestExpired":                          Denied,
	"OptInRequired":                           Denied,
	"PendingVerification":                     Denied,
	"Blocked":                                 Denied,
	"RequestLimitExceeded":                    Throttled,
	"AddressLimitExceeded":                    QuotaExceeded,
	"InsufficientAddressCapacity":             NoCapacity,
	"InvalidAddress.NotFound":                 NotFound,
	"InvalidAddressID.NotFound":               NotFound,
	"InvalidAllocationID.NotFound":            NotFound,
	"InvalidAssociationID.NotFound":           NotFound,
	"InvalidInstanceID.Malformed":             NotFound,
	"InvalidInstanceID.NotFound":              NotFound,
	"InvalidNetworkInterfaceID.NotFound":      NotFound,
	"InvalidAttachmentID.NotFound":            NotFound,
	"InvalidGroup.NotFound":                   NotFound,
	"InvalidSecurityGroupID.NotFound":         NotFound,
	"NetworkInterfaceLimitExceeded":           InterfaceQuotaExceeded,
	"RulesPerSecurityGroupLimitExceeded":      GroupQuotaExceeded,
	"SecurityGroupsPerInterfaceLimitExceeded": GroupQuotaExceeded,
	"SecurityGroupsPerInstanceLimitExceeded":  GroupQuotaExceeded,
	"SecurityGroupLimitExceeded":              GroupQuotaExceeded,
	"AttachmentLimitExceeded":                 InstanceFull,
	"PrivateIpAddressLimitExceeded":           InstanceFull,
	"InsufficientFreeAddressesInSubnet":       SubnetFull,
	"InvalidPermission.Duplicate":             RulesChanged,
	"InvalidPermission.NotFound":              RulesChanged,
	"Resource.AlreadyAssociated":              AlreadyAssociated,
	"IncorrectInstanceState":                  InstanceNotRunning,
	// EC2 also gives this code for a pending instance. It has a second meaning, but only with
	// AssociateAddress's InstanceId parameter, which this package never sends.
	"InvalidInstanceID": InstanceNotRunning,
}

// classify turns an error from the SDK into an *Error. Unless something shows that the call had no
// effect, its class is Uncertain.
func classify(action Action, err error, neverConnected bool) *Error {
	failure := &Error{Action: action, Class: Uncertain, cause: err}

	op, isNetwork := errors.AsType[*net.OpError](err)
	dialFailed := isNetwork && op.Op == "dial"
	if neverConnected || dialFailed {
		failure.Class = Unreachable
		return failure
	}
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return failure
	}
	failure.Code = answer.ErrorCode()
	failure.Message = answer.ErrorMessage()

	if class, known := classByCode[failure.Code]; known {
		failure.Class = class
		return failure
	}
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if ok && response.HTTPStatusCode() < http.StatusInternalServerError {
		failure.Class = Rejected
	}
	return failure
}
