package responder

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/mooring-eip/mooring/internal/agent/imds"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/pkg/eip"
	"github.com/mooring-eip/mooring/pkg/nodeinfo"
	"github.com/mooring-eip/mooring/test/sim"
	"github.com/mooring-eip/mooring/test/sim/simtest"
)

// fixture is a Responder with a fake lease and fake metadata.
type fixture struct {
	responder *Responder
	changed   chan struct{}

	mu          sync.Mutex
	metadata    imds.Snapshot
	annotations map[string]string
	watched     string
	writes      int
	// failures is how many of the next writes fail.
	failures int
}

func newFixture() *fixture {
	f := &fixture{
		changed:     make(chan struct{}, 1),
		metadata:    imds.Snapshot{Instance: &nodeinfo.Instance{ID: "i-1"}},
		annotations: map[string]string{},
	}
	log, _ := logtest.NewNullLogger()
	f.responder = &Responder{
		Warnings: func() []string { return nil },
		Leases:   f,
		Metadata: f,
		Changed:  f.changed,
		Log:      log,
	}
	return f
}

func (f *fixture) Latest() (imds.Snapshot, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.metadata, true
}

func (f *fixture) Watch(_ context.Context, name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watched = name
}

func (f *fixture) Cached() (presence.State, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return presence.Read(f.annotations), true
}

func (f *fixture) Patch(ctx context.Context, _ string, patch presence.Patch) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if f.failures > 0 {
		f.failures--
		return errors.New("the API server is down")
	}
	f.writes++
	f.apply(patch)
	return nil
}

func (f *fixture) apply(patch presence.Patch) {
	for key, value := range patch.Metadata.Annotations {
		delete(f.annotations, key)
		if value != nil {
			f.annotations[key] = *value
		}
	}
}

// operatorWrites adds to the lease, and waits until the Responder has done all that it can.
func (f *fixture) operatorWrites(state presence.State) {
	f.mu.Lock()
	f.apply(presence.Diff(presence.State{}, state))
	f.mu.Unlock()
	f.changed <- struct{}{}
	synctest.Wait()
}

func (f *fixture) lease() presence.State {
	state, _ := f.Cached()
	return state
}

func (f *fixture) start(ctx context.Context) {
	go f.responder.Run(ctx)
	synctest.Wait()
}

func TestDesiredState(t *testing.T) {
	then := time.Unix(1e9, 0)
	noticed := presence.State{Notice: nodeinfo.SpotInterruption}
	operatorsOwn := presence.State{Verdict: presence.Terminated, Probed: true, Unfit: then}

	tests := map[string]struct {
		lease    presence.State
		metadata imds.Snapshot
		want     presence.State
	}{
		"a ping is answered":           {lease: presence.State{Ping: "1"}},
		"the agent is back":            {lease: presence.State{Stopped: then}},
		"the node is not dead":         {lease: presence.State{Verdict: presence.Dead, Silent: then}},
		"the rest is the operator's":   {lease: operatorsOwn, want: operatorsOwn},
		"an unread notice stays":       {lease: noticed, want: noticed},
		"a notice that has ended goes": {lease: noticed, metadata: imds.Snapshot{NoticeKnown: true}},
		"a notice is passed on": {
			metadata: imds.Snapshot{Notice: nodeinfo.SpotInterruption, NoticeKnown: true},
			want:     noticed,
		},
	}
	for name, test := range tests {
		if got := desiredState(test.lease, test.metadata); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestWritesOnlyToAnswerAndToSayThatItStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		f.start(ctx)

		f.operatorWrites(presence.State{Probed: true})
		f.operatorWrites(presence.State{Ping: "1"})
		if f.lease().Ping != "" || f.writes != 1 {
			t.Errorf("the lease says %+v after %d writes, want one answer", f.lease(), f.writes)
		}

		stop()
		synctest.Wait()
		if f.lease().Stopped.IsZero() {
			t.Error("the lease does not say that the agent has stopped")
		}
	})
}

func TestWatchesOnceTheInstanceIsKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		known := f.metadata
		f.metadata = imds.Snapshot{Stale: true}
		f.start(t.Context())
		if f.watched != "" {
			t.Fatalf("watching %s with no metadata", f.watched)
		}

		f.metadata = known
		f.changed <- struct{}{}
		synctest.Wait()
		if f.watched != "agent-i-1" {
			t.Errorf("watching %q", f.watched)
		}
	})
}

func TestFailedAnswerIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		f.failures = 1
		f.start(t.Context())

		f.operatorWrites(presence.State{Ping: "1"})
		if f.lease().Ping == "" {
			t.Fatal("the retry did not wait")
		}
		time.Sleep(retryDelay)
		synctest.Wait()
		if f.lease().Ping != "" {
			t.Error("the ping is still unanswered")
		}
	})
}

func TestSlowCheckRunsOnceAndHoldsUpNoPing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		checks := make(chan struct{}, 10)
		f.responder.EC2 = func(ctx context.Context, _ string) (*eip.Client, error) {
			checks <- struct{}{}
			<-ctx.Done()
			return nil, ctx.Err()
		}
		f.start(t.Context())

		f.operatorWrites(presence.State{Check: "nonce eipalloc-1"})
		f.operatorWrites(presence.State{Ping: "1"})

		if f.lease().Ping != "" || len(checks) != 1 {
			t.Errorf("the lease says %+v, and %d checks have begun", f.lease(), len(checks))
		}
	})
}

func TestCheckNamesADeniedActionAndChangesNothing(t *testing.T) {
	cloud := sim.New()
	primary := cloud.Launch(sim.InstanceSpec{}).Interfaces[0]
	instance := &nodeinfo.Instance{Primary: nodeinfo.Interface{ID: primary.ID, PrivateIP: primary.PrivateIP}}
	request := "nonce " + cloud.Allocate(nil).ID

	f := newFixture()
	client := eip.NewClient(simtest.Config(t, cloud, ""))
	f.responder.EC2 = func(context.Context, string) (*eip.Client, error) { return client, nil }
	answerTo := func(request string) string {
		clear(f.annotations)
		f.responder.answerCheck(t.Context(), "agent-i-1", request, instance)
		return f.lease().Checked
	}

	if got := answerTo(request); got != "nonce" {
		t.Errorf("with every permission: got %q", got)
	}
	cloud.Deny(sim.Match{Action: sim.AssociateAddress})
	if got := answerTo(request); !strings.HasPrefix(got, "nonce the agent was refused ec2:AssociateAddress") {
		t.Errorf("with a denial: got %q", got)
	}
	if got := answerTo("nonce"); got != "nonce" {
		t.Errorf("with no address to try: got %q", got)
	}
	if writes := cloud.Calls(sim.Match{Writes: true}); len(writes) > 0 {
		t.Errorf("EC2 saw the writes %v", writes)
	}
}
