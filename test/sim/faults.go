package sim

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Action is an EC2 API action.
type Action string

// The actions that the simulator knows.
const (
	AllocateAddress     Action = "AllocateAddress"
	AssociateAddress    Action = "AssociateAddress"
	DisassociateAddress Action = "DisassociateAddress"
	ReleaseAddress      Action = "ReleaseAddress"
	DescribeAddresses   Action = "DescribeAddresses"
	DescribeInstances   Action = "DescribeInstances"
	DescribeRouteTables Action = "DescribeRouteTables"
	DescribeSubnets     Action = "DescribeSubnets"
	CreateTags          Action = "CreateTags"

	RunInstances       Action = "RunInstances"
	StopInstances      Action = "StopInstances"
	TerminateInstances Action = "TerminateInstances"

	DescribeAccountAttributes       Action = "DescribeAccountAttributes"
	DescribeInstanceTypes           Action = "DescribeInstanceTypes"
	DescribeNetworkInterfaces       Action = "DescribeNetworkInterfaces"
	CreateNetworkInterface          Action = "CreateNetworkInterface"
	DeleteNetworkInterface          Action = "DeleteNetworkInterface"
	AttachNetworkInterface          Action = "AttachNetworkInterface"
	DetachNetworkInterface          Action = "DetachNetworkInterface"
	ModifyNetworkInterfaceAttribute Action = "ModifyNetworkInterfaceAttribute"
	AssignPrivateIPAddresses        Action = "AssignPrivateIpAddresses"
	UnassignPrivateIPAddresses      Action = "UnassignPrivateIpAddresses"

	DescribeSecurityGroups                     Action = "DescribeSecurityGroups"
	CreateSecurityGroup                        Action = "CreateSecurityGroup"
	DeleteSecurityGroup                        Action = "DeleteSecurityGroup"
	AuthorizeSecurityGroupIngress              Action = "AuthorizeSecurityGroupIngress"
	RevokeSecurityGroupIngress                 Action = "RevokeSecurityGroupIngress"
	RevokeSecurityGroupEgress                  Action = "RevokeSecurityGroupEgress"
	UpdateSecurityGroupRuleDescriptionsIngress Action = "UpdateSecurityGroupRuleDescriptionsIngress"
)

// IsWrite reports whether the action changes anything.
func (a Action) IsWrite() bool { return !strings.HasPrefix(string(a), "Describe") }

// Caller is the access key ID that signed a call. An instance profile's is the
// instance's ID.
type Caller string

// Call is an entry of the call log.
type Call struct {
	// Began is just before its effect, and At just after.
	Began, At time.Time
	Caller    Caller
	// From is the source address, as EC2 saw it.
	From   netip.Addr
	Action Action
	Params url.Values
	// Code is the error code, or "" for a success.
	Code string
	// NamesGone is true for a write that failed, and that named a resource that did not exist.
	NamesGone bool
}

// Match selects calls. An empty field matches anything.
type Match struct {
	Caller Caller
	// Except leaves out one caller's calls.
	Except Caller
	Action Action
	// Writes leaves out the reads and the dry runs.
	Writes bool
}

func (m Match) matches(call Call) bool {
	return (m.Except == "" || m.Except != call.Caller) && (m.Caller == "" || m.Caller == call.Caller) && (m.Action == "" || m.Action == call.Action) &&
		(!m.Writes || call.Action.IsWrite() && call.Params.Get("DryRun") != "true")
}

// Calls returns the calls that match, refused ones too, in the order that they
// were carried out.
func (c *Cloud) Calls(match Match) []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.calls), func(call Call) bool { return !match.matches(call) })
}

// Fault is something that goes wrong with the calls that match, until it is cleared.
type Fault struct {
	match Match
	kind  faultKind
	// refusal is for kind refuse.
	refusal *apiError
	// once spares every call after the first.
	once, spent bool

	hit, cleared       chan struct{}
	markHit, markClear func()
}

type faultKind int

const (
	refuse faultKind = iota
	holdRequest
	holdReply
	loseReply
)

// Hit is closed once a call has met the fault.
func (f *Fault) Hit() <-chan struct{} { return f.hit }

// Clear ends the fault, and lets any held calls go on.
func (f *Fault) Clear() { f.markClear() }

// Deny refuses calls as IAM does.
func (c *Cloud) Deny(match Match) *Fault {
	return c.inject(&Fault{match: match, kind: refuse, refusal: errUnauthorized})
}

// Fail refuses calls with an error code and its HTTP status.
func (c *Cloud) Fail(match Match, status int, code string) *Fault {
	return c.inject(&Fault{match: match, kind: refuse, refusal: &apiError{status, code, "Injected failure."}})
}

// Hold delays calls before they take effect. They do take effect once it is
// cleared, even if their caller has given up.
func (c *Cloud) Hold(match Match) *Fault { return c.inject(&Fault{match: match, kind: holdRequest}) }

// HoldNext holds only the next call.
func (c *Cloud) HoldNext(match Match) *Fault {
	return c.inject(&Fault{match: match, kind: holdRequest, once: true})
}

// HoldReply lets calls take effect and delays their replies.
func (c *Cloud) HoldReply(match Match) *Fault { return c.inject(&Fault{match: match, kind: holdReply}) }

// LoseReply lets the next call take effect and drops its connection.
func (c *Cloud) LoseReply(match Match) *Fault {
	return c.inject(&Fault{match: match, kind: loseReply, once: true})
}

func (c *Cloud) inject(f *Fault) *Fault {
	f.hit, f.cleared = make(chan struct{}), make(chan struct{})
	f.markHit = sync.OnceFunc(func() { close(f.hit) })
	f.markClear = sync.OnceFunc(func() { close(f.cleared) })

	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, f)
	return f
}

// ClearFaults clears every fault.
func (c *Cloud) ClearFaults() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.faults {
		f.Clear()
	}
}

// meet returns the first fault of a kind that applies to the call, or nil.
func (c *Cloud) meet(call Call, kind faultKind) *Fault {
	c.mu.Lock()
	defer c.mu.Unlock()

	for _, f := range c.faults {
		select {
		case <-f.cleared:
			continue
		default:
		}
		if f.kind == kind && !f.spent && f.match.matches(call) {
			f.markHit()
			f.spent = f.once
			return f
		}
	}
	return nil
}
