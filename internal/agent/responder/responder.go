// Package responder speaks for the node in its lease. It answers the operator's pings, passes on
// AWS's notices, and makes the dry runs that kubectl eip doctor asks for. Package presence defines
// what a lease can say.
//
// The responder runs apart from the agent's main loop, so that a slow EC2 call never makes a live
// node look dead. Start reading at Responder.Run.
package responder

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/mooring-eip/mooring/internal/agent/imds"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/pkg/eip"
	"github.com/mooring-eip/mooring/pkg/nodeinfo"
)

const (
	// retryDelay is the pause after the lease could not be written.
	retryDelay = time.Second
	// shutdownTimeout keeps an unreachable API server from holding up a shutdown.
	shutdownTimeout = time.Second
)

// Leases caches and writes the node's lease. *apiclient.Leases implements it.
type Leases interface {
	Watch(ctx context.Context, name string)
	Cached() (state presence.State, found bool)
	Patch(ctx context.Context, name string, patch presence.Patch) error
}

// Metadata gives the latest reading of instance metadata. *imds.Poller implements it.
type Metadata interface {
	Latest() (snapshot imds.Snapshot, polled bool)
}

// Responder answers in the node's lease.
type Responder struct {
	Leases   Leases
	Metadata Metadata
	// Changed delivers a value after the cached lease or the metadata has changed.
	Changed <-chan struct{}
	// EC2 returns the client for a region.
	EC2 func(ctx context.Context, region string) (*eip.Client, error)
	// Warnings returns what is in the way of the node's addresses, for the doctor.
	Warnings func() []string
	Log      logrus.FieldLogger

	// lastCheck is the last of the doctor's requests that was begun, so that each runs once.
	lastCheck string
}

// Run answers until ctx ends, and then records in the lease that the agent has stopped.
func (r *Responder) Run(ctx context.Context) {
	// The lease is named after the instance.
	instance := r.waitForInstance(ctx)
	if instance == nil {
		return
	}
	leaseName := presence.LeaseName(instance.ID)
	go r.Leases.Watch(ctx, leaseName)

	for ctx.Err() == nil {
		var retry <-chan time.Time
		err := r.respond(ctx, leaseName)
		if err != nil && ctx.Err() == nil {
			r.Log.WithError(err).Warn("Could not write the node's lease")
			retry = time.After(retryDelay)
		}
		select {
		case <-r.Changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
	r.recordStop(ctx, leaseName)
}

// waitForInstance returns the instance once metadata has named it, or nil if ctx ends first.
func (r *Responder) waitForInstance(ctx context.Context) *nodeinfo.Instance {
	for {
		metadata, _ := r.Metadata.Latest()
		if metadata.Instance != nil {
			return metadata.Instance
		}
		select {
		case <-r.Changed:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil
		}
	}
}

// respond begins any check that the lease asks for, and writes the lease if it needs an answer.
func (r *Responder) respond(ctx context.Context, leaseName string) error {
	current, found := r.Leases.Cached()
	if !found {
		return nil
	}
	metadata, _ := r.Metadata.Latest()

	isNewCheck := current.Check != "" && current.Check != r.lastCheck
	if isNewCheck {
		r.lastCheck = current.Check
		// A check calls EC2, and a ping must not wait for that.
		go r.answerCheck(ctx, leaseName, current.Check, metadata.Instance)
	}

	desired := desiredState(current, metadata)
	if desired == current {
		return nil
	}
	return r.Leases.Patch(ctx, leaseName, presence.Diff(current, desired))
}

// desiredState returns what the lease should say, given that the agent is running.
func desiredState(state presence.State, metadata imds.Snapshot) presence.State {
	state.Ping = ""
	state.Stopped = time.Time{}
	state.Silent = time.Time{}
	state.SilentFor = 0
	// A running agent disproves Dead. Terminated comes from EC2, and stands.
	if state.Verdict == presence.Dead {
		state.Verdict = ""
	}
	// A restarted agent that has yet to read the notice must not erase one that it gave before.
	if metadata.NoticeKnown {
		state.Notice = metadata.Notice
	}
	return state
}

// recordStop tells the operator that the agent was told to stop. Only the probe and EC2 can then show
// whether the whole node is shutting down. It is called when ctx has ended.
func (r *Responder) recordStop(ctx context.Context, leaseName string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()

	patch := presence.Diff(presence.State{}, presence.State{Stopped: time.Now()})
	if err := r.Leases.Patch(ctx, leaseName, patch); err != nil {
		r.Log.WithError(err).Debug("Could not say that the agent is stopping")
	}
}
