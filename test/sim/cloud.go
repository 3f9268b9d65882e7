// Package sim is a stateful stand-in for one AWS account and region. It speaks
// EC2's wire protocol and IMDSv2 to the real SDK.
//
// It follows AWS's documented behaviour, however awkward for Mooring, and shares
// no code with it. Where AWS's behaviour is unknown or varies, Settings has a switch.
package sim

import (
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// The simulated account.
const (
	Region = "eu-west-1"
	Zone   = Region + "a"
	// LocalZoneGroup is the border group of the region's one Local Zone.
	LocalZoneGroup = Region + "-dub-1"
	Account        = "111122223333"
	VPC            = "vpc-0a1b2c3d"
)

// Settings is how the cloud behaves. It can be changed at any time.
type Settings struct {
	// Quota is the number of Elastic IPs that the account may hold.
	Quota int
	// OwnPools holds the size of each BYOIP and IPAM pool, by ID. BYOIP
	// addresses do not count against the quota.
	OwnPools map[string]int

	// RulesPerGroup is the number of ingress rules that a group may have.
	RulesPerGroup int
	// PageSize limits a page of the listings that have pages, unless it is 0.
	PageSize int

	// Unthrottled lifts the limits on the rate of calls.
	Unthrottled bool
	// ReadLatency and WriteLatency delay each call.
	ReadLatency, WriteLatency time.Duration
	// ReadLag is how far reads are behind writes.
	ReadLag time.Duration
	// StepBack makes the lag come and go at random, so that a read can be older
	// than the one before it.
	StepBack bool
	// LagWrites makes a new resource unknown to writes too, for ReadLag.
	LagWrites bool
	// MetadataLag is how far instance metadata is behind EC2.
	MetadataLag time.Duration
	// RemapDelay is how long traffic takes to follow a change. At 0, a node's
	// call that changes its own public IP cuts off its reply.
	RemapDelay time.Duration
	// AttachDelay is how long an interface takes to attach or to detach.
	AttachDelay time.Duration
	// StateDelay is how long an instance takes to start, to stop or to terminate, when a call asks for that.
	StateDelay time.Duration
	// ReassignDelay is how long an instance that may get a new auto-assigned
	// public IP goes without one. AWS says only "within minutes".
	ReassignDelay time.Duration

	// Repeat is what associating an address with its present target does.
	Repeat RepeatBehaviour
	// DisassociateUnknownFails makes an ended association's ID an error.
	DisassociateUnknownFails bool
	// GoneIsUnauthorized has IAM judge a resource that does not exist as one with no tags and no VPC, so that a
	// policy with conditions denies the call. Otherwise the call goes on to its own NotFound.
	GoneIsUnauthorized bool
	// DefaultVPC makes releasing an associated address detach and release it, and
	// revoking a rule that is absent succeed.
	DefaultVPC bool
	// VagueErrors makes InvalidParameterValue the answer to attaching an
	// interface too many, and to deleting one that is attached.
	VagueErrors bool
	// OmitAllocatedIP leaves the IP out of AllocateAddress's reply, as EC2 may
	// for a pool of the customer's own.
	OmitAllocatedIP bool
	// ZeroDeviceNumbers makes metadata give 0 as every interface's device number. AWS does so for a new
	// interface until the number has propagated, and states no bound for that.
	ZeroDeviceNumbers bool
}

// RepeatBehaviour is what a repeated AssociateAddress does.
type RepeatBehaviour int

// What EC2 might do.
const (
	RepeatFails RepeatBehaviour = iota
	RepeatKeepsID
	RepeatMakesNewID
)

// Cloud is the simulated account. It is safe for concurrent use.
type Cloud struct {
	mu       sync.Mutex
	settings Settings
	// history holds every state so far, for reads that lag. The last is the truth.
	history []snapshot
	random  *rand.Rand
	serial  int
	usedIPs map[netip.Addr]bool
	// created holds the interfaces by their client tokens.
	created map[string]Interface

	buckets map[Action]*rate.Limiter
	faults  []*Fault
	// disruptions counts the outages that are under way in each zone.
	disruptions map[string]int
	// policies holds the instances' under true, and the others' under false.
	policies map[bool]Policy
	// grants holds the policies of the callers that have a role of their own.
	grants   map[Caller]Policy
	calls    []Call
	metadata map[InstanceID]*metadataService

	onRemap func(Wiring)
	// remapped is the index in history that the gateway has reached.
	remapped int
}

type snapshot struct {
	at time.Time
	state
}

// New returns an account with no instances and no addresses. Of the switches, it
// starts on the side that is less forgiving.
func New() *Cloud {
	return &Cloud{
		settings: Settings{
			Quota:                    5,
			RulesPerGroup:            60,
			AttachDelay:              300 * time.Millisecond,
			StateDelay:               300 * time.Millisecond,
			RemapDelay:               50 * time.Millisecond,
			ReassignDelay:            500 * time.Millisecond,
			DisassociateUnknownFails: true,
			GoneIsUnauthorized:       true,
			DefaultVPC:               true,
			ZeroDeviceNumbers:        true,
		},
		history:  []snapshot{{state: newState()}},
		random:   rand.New(rand.NewPCG(1, 2)), //nolint:gosec // Repeatable on purpose.
		usedIPs:  map[netip.Addr]bool{},
		created:  map[string]Interface{},
		buckets:  newBuckets(),
		metadata: map[InstanceID]*metadataService{},

		grants:      map[Caller]Policy{},
		disruptions: map[string]int{},
	}
}

// Set changes the settings.
func (c *Cloud) Set(change func(*Settings)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.settings)
}

// OnRemap has the wiring passed to apply as it changes, unless that is nil.
func (c *Cloud) OnRemap(apply func(Wiring)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onRemap = apply
}

// now returns the true state, which must not be modified.
func (c *Cloud) now() state { return c.history[len(c.history)-1].state }

// at returns the state as it was at a time.
func (c *Cloud) at(t time.Time) state {
	for i := len(c.history) - 1; i > 0; i-- {
		if !c.history[i].at.After(t) {
			return c.history[i].state
		}
	}
	return c.history[0].state
}

// visible returns the state that an EC2 read sees.
func (c *Cloud) visible() state {
	if c.settings.StepBack && c.random.IntN(2) == 0 {
		return c.now()
	}
	return c.at(time.Now().Add(-c.settings.ReadLag))
}

// writable returns the states that must all have a resource for a write to find it.
func (c *Cloud) writable() []state {
	if c.settings.LagWrites {
		return []state{c.now(), c.at(time.Now().Add(-c.settings.ReadLag))}
	}
	return []state{c.now()}
}

// write applies a change. The caller holds the lock.
func (c *Cloud) write(change func(state)) {
	before, after := c.now(), c.now().clone()
	change(after)
	after.byPrivateIP = make(map[netip.Addr]Address, len(after.addresses))
	for _, address := range after.addresses {
		after.byPrivateIP[address.Association.PrivateIP] = address
	}
	c.history = append(c.history, snapshot{at: time.Now(), state: after})

	for id, instance := range after.instances {
		if !after.publicIP(instance).IsValid() && before.publicIP(before.instances[id]).IsValid() {
			c.later(c.settings.ReassignDelay, func() { c.reassign(id) })
		}
	}
	if version := len(c.history) - 1; c.settings.RemapDelay == 0 {
		c.remap(version)
	} else {
		c.later(c.settings.RemapDelay, func() { c.remap(version) })
	}
}

func (c *Cloud) later(delay time.Duration, do func()) {
	time.AfterFunc(delay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		do()
	})
}

func (c *Cloud) remap(version int) {
	if version > c.remapped && c.onRemap != nil {
		c.remapped = version
		c.onRemap(c.history[version].wiring())
	}
}

// reassign gives an instance that lost its Elastic IP a new public IP, which
// AWS does only if the instance has a single interface.
func (c *Cloud) reassign(id InstanceID) {
	instance := c.now().instances[id]
	if instance.State != Running || !instance.autoAssign || len(instance.Interfaces) != 1 || c.now().publicIP(instance).IsValid() {
		return
	}
	instance.autoIP = c.nextIP(AutoAssignedRange)
	c.write(func(s state) { s.instances[id] = instance })
}
