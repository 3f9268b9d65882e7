package datapath

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/agent/imds"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/pkg/netlink"
	"github.com/mooring-eip/mooring/pkg/nodeinfo"
)

// fakeKernel has no links. It remembers the Primary address, and counts the attempts at Secondary ones.
type fakeKernel struct {
	primary    netip.Addr
	primaryErr error

	secondaryAttempts int
	// secondaryFailures is how many of the first attempts fail.
	secondaryFailures int

	routed bool
	// routedErr is what a node with no nftables answers.
	routedErr error
}

func (k *fakeKernel) PublicIP() (netip.Addr, error)           { return k.primary, nil }
func (*fakeKernel) Secondaries() ([]netlink.Secondary, error) { return nil, nil }
func (*fakeKernel) Survey() (netlink.Survey, error)           { return netlink.Survey{}, nil }

func (k *fakeKernel) HasPrimary(want *netlink.Primary) (bool, error) {
	return k.primary == want.PublicIP, nil
}

func (k *fakeKernel) ApplyPrimary(want *netlink.Primary) (bool, error) {
	if k.primaryErr != nil {
		return false, k.primaryErr
	}
	before := k.primary
	k.primary = netip.Addr{}
	if want != nil {
		k.primary = want.PublicIP
	}
	return k.primary != before, nil
}

func (k *fakeKernel) ApplySecondaries(netlink.Secondaries) (bool, error) {
	k.secondaryAttempts++
	if k.secondaryAttempts <= k.secondaryFailures {
		return false, errors.New("no such device")
	}
	return false, nil
}

func (*fakeKernel) ForeignIPs([]netlink.Secondary) (map[string][]netip.Prefix, error) {
	return map[string][]netip.Prefix{}, nil
}

func (k *fakeKernel) ApplyRouted(want *netlink.Routed) (bool, error) {
	before := k.routed
	if k.routedErr == nil {
		k.routed = want != nil
	}
	return k.routed != before, k.routedErr
}

// fixture is a Router with what it has announced.
type fixture struct {
	router    *Router
	registry  *prometheus.Registry
	callbacks int
}

func newFixture(t *testing.T, kernel *fakeKernel) *fixture {
	t.Helper()
	f := &fixture{registry: prometheus.NewRegistry()}
	log, _ := logtest.NewNullLogger()
	router, err := NewRouter(Config{Kernel: kernel, Log: log, Registry: f.registry, OnChange: func() { f.callbacks++ }})
	if err != nil {
		t.Fatal(err)
	}
	f.router = router
	return f
}

func (f *fixture) repairsCounted(t *testing.T) float64 {
	t.Helper()
	families, err := f.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	return families[0].GetMetric()[0].GetCounter().GetValue()
}

func withPrimary() Desired {
	object := nodesAddress()
	object.Status.Placement.DedicatedInterface = nil
	return Desired{
		Primary:  object,
		Metadata: imds.Snapshot{Instance: &nodeinfo.Instance{}},
	}
}

func TestPrimaryWithNoObjectStaysUntilItIsKnownToHaveLeft(t *testing.T) {
	kernel := &fakeKernel{primary: elasticIP}
	router := newFixture(t, kernel).router

	router.repair()
	router.Apply(Desired{Metadata: imds.Snapshot{Stale: true}})
	router.Apply(Desired{Metadata: imds.Snapshot{PublicIP: elasticIP}})
	if kernel.primary != elasticIP {
		t.Fatal("the routes went while the address may have been there")
	}

	installed, _ := router.Apply(Desired{})
	if kernel.primary.IsValid() || installed.Primary.IsValid() {
		t.Error("the routes outlived the address")
	}
}

func TestDamageIsRepairedAndCounted(t *testing.T) {
	kernel := &fakeKernel{}
	f := newFixture(t, kernel)
	f.router.Apply(withPrimary())
	f.router.repair()

	kernel.primary = netip.Addr{}
	f.router.repair()

	if repairs := f.repairsCounted(t); kernel.primary != elasticIP || repairs != 1 || f.callbacks != 0 {
		t.Errorf("the kernel has %v after %v repairs and %d callbacks", kernel.primary, repairs, f.callbacks)
	}
}

func TestFailureIsReportedAndRetried(t *testing.T) {
	kernel := &fakeKernel{primaryErr: errors.New("operation not permitted")}
	f := newFixture(t, kernel)

	_, results := f.router.Apply(withPrimary())
	if got := results["web"]; got.Routed || reasonOf(got) != v1alpha1.ReasonRoutingFailed {
		t.Fatalf("while the kernel refuses: got %+v", got)
	}

	kernel.primaryErr = nil
	f.router.repair()
	_, results = f.router.Apply(withPrimary())
	if repairs := f.repairsCounted(t); !results["web"].Routed || f.callbacks != 1 || repairs != 0 {
		t.Errorf("afterwards: got %+v with %d callbacks and %v repairs", results, f.callbacks, repairs)
	}
}

func TestSuspendedPrimaryIsOnlyChecked(t *testing.T) {
	kernel := &fakeKernel{}
	desired := withPrimary()
	desired.Primary.Spec.Suspend = true

	_, results := newFixture(t, kernel).router.Apply(desired)

	if kernel.primary.IsValid() || results["web"].Routed {
		t.Errorf("the kernel has %v, and the result is %+v", kernel.primary, results["web"])
	}
}

func TestSecondariesWaitForTheVPCsRanges(t *testing.T) {
	kernel := &fakeKernel{}

	_, results := newFixture(t, kernel).router.Apply(Desired{Secondaries: []*v1alpha1.ExternalIP{nodesAddress()}})

	if kernel.secondaryAttempts != 0 || len(results) != 0 {
		t.Errorf("got %+v after %d attempts", results, kernel.secondaryAttempts)
	}
}

func TestSecondariesAreTriedTwiceBeforeTheyFail(t *testing.T) {
	desired := Desired{
		Secondaries: []*v1alpha1.ExternalIP{nodesAddress()},
		Metadata:    imds.Snapshot{VPCRanges: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/16")}},
	}
	for failures, wantFailed := range map[int]bool{1: false, 2: true} {
		_, results := newFixture(t, &fakeKernel{secondaryFailures: failures}).router.Apply(desired)
		if failed := reasonOf(results["web"]) == v1alpha1.ReasonRoutingFailed; failed != wantFailed {
			t.Errorf("after %d failures: got %+v", failures, results["web"].Problem)
		}
	}
}

func TestNodeWithNoAddressIsNotPolled(t *testing.T) {
	kernel := &fakeKernel{}
	router := newFixture(t, kernel).router

	router.Apply(Desired{})
	router.repair()

	if kernel.secondaryAttempts != 1 {
		t.Errorf("the kernel was read %d times, want once", kernel.secondaryAttempts)
	}
}

func TestRuleForRoutedAddressesFollowsTheBriefing(t *testing.T) {
	kernel := &fakeKernel{routed: true}
	f := newFixture(t, kernel)
	apply := func(briefing *presence.Briefing) {
		f.router.Apply(Desired{Metadata: imds.Snapshot{Instance: &nodeinfo.Instance{}}, Briefing: briefing})
	}

	if apply(nil); !kernel.routed {
		t.Error("an earlier process's rule went before the lease was read")
	}
	apply(&presence.Briefing{Routed: true})
	kernel.routed = false
	if f.router.repair(); !kernel.routed || f.repairsCounted(t) != 1 {
		t.Error("the rule was not repaired")
	}
	if apply(&presence.Briefing{}); kernel.routed {
		t.Error("the rule outlived the routed addresses")
	}
}

func TestNodeWithNoRoutedAddressesNeedsNoNftables(t *testing.T) {
	router := newFixture(t, &fakeKernel{routedErr: errors.New("not supported")}).router

	router.Apply(Desired{Briefing: &presence.Briefing{}})

	if router.lastFailure != "" {
		t.Errorf("the router reports %q", router.lastFailure)
	}
}
