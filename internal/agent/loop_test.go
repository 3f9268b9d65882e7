package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/agent/association"
	"github.com/mooring-eip/mooring/internal/agent/datapath"
	"github.com/mooring-eip/mooring/internal/agent/imds"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/pkg/eip"
	"github.com/mooring-eip/mooring/pkg/nodeinfo"
	"github.com/mooring-eip/mooring/test/sim"
	"github.com/mooring-eip/mooring/test/sim/simtest"
)

// fixture is a main loop on a node that has one Primary address placed on it. EC2 is simulated, and
// the fixture itself stands in for the API server, the metadata poller and the router.
type fixture struct {
	loop     *mainLoop
	cloud    *sim.Cloud
	address  sim.Address
	object   *v1alpha1.ExternalIP
	metadata imds.Snapshot

	synced    bool
	polled    bool
	installed datapath.Installed
	writeErr  error

	// attempts holds the attempts that the workers have started. They run when the test says so.
	attempts []func()
	// steps holds the effects since the last call of expectSteps, in order.
	steps []string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	cloud := sim.New()
	launched := cloud.Launch(sim.InstanceSpec{})
	config := simtest.Config(t, cloud, launched.ID)
	metadataClient := nodeinfo.NewClient(config)
	instance, err := metadataClient.Instance(t.Context())
	if err != nil {
		t.Fatal(err)
	}

	f := &fixture{
		cloud:   cloud,
		address: cloud.Allocate(nil),
		object:  placedObject("web", &instance),
		metadata: imds.Snapshot{
			Instance: &instance,
			PublicIP: cloud.PublicIP(launched.ID),
		},
		synced: true,
		polled: true,
	}
	f.object.Status.AddressID = f.address.ID
	f.object.Status.PublicIPAddress = f.address.IP.String()

	ec2 := eip.NewClient(config, eip.WithObserver(func(action eip.Action, _ *eip.Error) {
		if action == eip.AssociateAddress {
			f.record("associate")
		}
	}))
	log, _ := logtest.NewNullLogger()
	newWorker := func() *addressWorker {
		return &addressWorker{
			reports:  f,
			metadata: f,
			associator: &association.Associator{
				APIReader: f,
				Metadata:  metadataClient,
				EC2:       func(context.Context, string) (*eip.Client, error) { return ec2, nil },
				Reconnect: func() {},
				Log:       log,
			},
			runInBackground: func(attempt func()) { f.attempts = append(f.attempts, attempt) },
			onAttemptDone:   func() { f.record("wake") },
			log:             log,
		}
	}
	f.loop = &mainLoop{
		externalIPs: f,
		metadata:    f,
		router:      f,
		briefing:    func() *presence.Briefing { return nil },
		reconnect:   func() { f.record("reconnect") },
		newWorker:   newWorker,
	}
	return f
}

func placedObject(name string, instance *nodeinfo.Instance) *v1alpha1.ExternalIP {
	object := &v1alpha1.ExternalIP{}
	object.Name = name
	object.Status.Placement = &v1alpha1.Placement{
		ID:                 "p1",
		InstanceID:         instance.ID,
		NetworkInterfaceID: instance.Primary.ID,
		PrivateIPAddress:   instance.Primary.PrivateIP.String(),
		Associator:         v1alpha1.AssociatorAgent,
	}
	return object
}

func (f *fixture) record(step string) { f.steps = append(f.steps, step) }

func (f *fixture) Latest() (imds.Snapshot, bool) { return f.metadata, f.polled }
func (*fixture) SetDedicatedInterfaces([]string) {}
func (*fixture) PollNow()                        {}
func (*fixture) ExpectChange()                   {}

func (*fixture) UntilPublicIPChanges(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(ctx)
}

func (f *fixture) Cached() ([]*v1alpha1.ExternalIP, bool) {
	return []*v1alpha1.ExternalIP{f.object.DeepCopy()}, f.synced
}

func (f *fixture) Get(context.Context, string) (*v1alpha1.ExternalIP, error) {
	f.record("reread")
	return f.object.DeepCopy(), nil
}

func (f *fixture) WriteReport(_ context.Context, _ string, report v1alpha1.AgentReport) error {
	f.record("report " + string(report.Association))
	if f.writeErr == nil {
		f.object.Status.Agent = &report
	}
	return f.writeErr
}

func (f *fixture) Apply(desired datapath.Desired) (datapath.Installed, map[string]datapath.Result) {
	if desired.Primary == nil {
		f.record("no routes")
		return f.installed, nil
	}
	f.record("routes")
	return f.installed, map[string]datapath.Result{desired.Primary.Name: {Routed: true}}
}

func (f *fixture) runAttempts() {
	for _, attempt := range f.attempts {
		attempt()
	}
	f.attempts = nil
}

// expectSync runs one sync and then the attempts, and checks the effects since the last check.
func (f *fixture) expectSync(t *testing.T, want ...string) (requeueAfter time.Duration) {
	t.Helper()
	requeueAfter = f.loop.sync(t.Context())
	f.runAttempts()
	if !slices.Equal(f.steps, want) {
		t.Fatalf("the steps were %q, want %q", f.steps, want)
	}
	f.steps = nil
	return requeueAfter
}

func TestRoutesComeBeforeTheAssociationAndMetadataConfirmsIt(t *testing.T) {
	f := newFixture(t)

	f.expectSync(t, "routes", "report Absent", "reread", "associate", "wake")
	f.expectSync(t, "routes", "report Made")
	f.metadata.PublicIP = f.address.IP
	f.expectSync(t, "reconnect", "routes", "report Confirmed")

	if requeueAfter := f.expectSync(t, "routes"); requeueAfter != 0 {
		t.Errorf("a settled address asks for another sync in %v", requeueAfter)
	}
}

func TestOneReportCoversAVacantNode(t *testing.T) {
	f := newFixture(t)
	f.object.Status.Placement.Vacancy = &v1alpha1.Vacancy{
		PublicIPAddress: f.metadata.PublicIP.String(),
		Seen:            metav1.Now(),
	}

	f.expectSync(t, "routes", "reread", "associate", "wake")
	f.expectSync(t, "routes")
	f.metadata.PublicIP = f.address.IP
	f.expectSync(t, "reconnect", "routes", "report Confirmed")
}

func TestReportWaitsOnlyAMomentForMetadata(t *testing.T) {
	f := newFixture(t)
	f.object.Status.Placement.Vacancy = &v1alpha1.Vacancy{
		PublicIPAddress: f.metadata.PublicIP.String(),
		Seen:            metav1.Now(),
	}
	f.expectSync(t, "routes", "reread", "associate", "wake")

	time.Sleep(f.expectSync(t, "routes"))

	f.expectSync(t, "routes", "report Made")
}

func TestNothingHappensUntilBothCachesAreFilled(t *testing.T) {
	f := newFixture(t)
	f.synced = false
	f.expectSync(t)

	f.synced = true
	f.polled = false
	f.expectSync(t)
}

func TestOneAttemptIsInFlightAtATime(t *testing.T) {
	f := newFixture(t)
	f.loop.sync(t.Context())
	f.expectSync(t, "routes", "report Absent", "routes", "reread", "associate", "wake")
}

func TestOutcomeUnderAnEarlierPlacementIsDropped(t *testing.T) {
	f := newFixture(t)
	f.expectSync(t, "routes", "report Absent", "reread", "associate", "wake")

	f.object.Status.Placement.ID = "p2"
	f.object.Status.Placement.Associator = v1alpha1.AssociatorOperator
	f.expectSync(t, "routes", "report Absent")
}

func TestFailedAttemptIsReportedAndRetriedLater(t *testing.T) {
	f := newFixture(t)
	f.cloud.Deny(sim.Match{Action: sim.AssociateAddress})
	f.expectSync(t, "routes", "report Absent", "reread", "associate", "wake")

	requeueAfter := f.expectSync(t, "routes", "report Absent")

	if problem := f.object.Status.Agent.AssociationProblem; problem == nil || requeueAfter == 0 {
		t.Errorf("the problem is %+v, and the next sync is in %v", problem, requeueAfter)
	}
}

func TestFailedReportIsRetriedAndHoldsUpNoAssociation(t *testing.T) {
	f := newFixture(t)
	f.writeErr = errors.New("the API server is down")

	requeueAfter := f.expectSync(t, "routes", "report Absent", "reread", "associate", "wake")
	if requeueAfter != reportRetryDelay {
		t.Errorf("the next sync is in %v", requeueAfter)
	}
	f.writeErr = nil
	f.metadata.PublicIP = f.address.IP
	f.expectSync(t, "reconnect", "routes", "report Confirmed")
}

var confirmedReport = v1alpha1.AgentReport{
	PlacementID: "p1",
	Association: v1alpha1.AssociationConfirmed,
	Routed:      true,
}

func TestAnotherInstancesPlacementIsRefused(t *testing.T) {
	f := newFixture(t)
	f.object.Status.Placement.InstanceID = "i-other"

	f.object.Status.Agent = new(confirmedReport)
	f.expectSync(t, "no routes")

	f.object.Status.Agent = nil
	f.expectSync(t, "no routes", "report Absent")
}

func TestReportIsWithdrawnOnceAfterARebootWithMetadataDown(t *testing.T) {
	f := newFixture(t)
	f.metadata = imds.Snapshot{Stale: true}
	f.object.Status.Agent = new(confirmedReport)

	// While the kernel has the routes, only the agent has restarted, and the report is still true.
	f.installed.Primary = f.address.IP
	f.expectSync(t, "no routes")

	f.installed = datapath.Installed{}
	f.expectSync(t, "no routes", "report Absent")

	// A report that comes back is another agent's.
	f.object.Status.Agent = new(confirmedReport)
	f.expectSync(t, "no routes")
}

func TestOnePrimaryIsSelected(t *testing.T) {
	instance := &nodeinfo.Instance{ID: "i-1"}
	associate := func(object *v1alpha1.ExternalIP) *v1alpha1.ExternalIP {
		object.Status.PrivateIPAddress = object.Status.Placement.PrivateIPAddress
		return object
	}
	lingering := associate(placedObject("a-lingering", &nodeinfo.Instance{ID: "i-old"}))
	waiting := placedObject("b-waiting", instance)
	waitingToo := placedObject("c-waiting", instance)
	held := associate(placedObject("d-held", instance))
	secondary := placedObject("e-secondary", instance)
	secondary.Status.Placement.DedicatedInterface = &v1alpha1.DedicatedInterface{}

	tests := map[string][]*v1alpha1.ExternalIP{
		"a-lingering":        {lingering},
		"b-waiting":          {waitingToo, lingering, waiting},
		"d-held e-secondary": {secondary, lingering, waiting, held},
	}
	for want, placed := range tests {
		var names []string
		for _, object := range selectAddresses(placed, instance).all() {
			names = append(names, object.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("selected %q, want %q", got, want)
		}
	}
}
