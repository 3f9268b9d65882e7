//go:build upgrade

// Package upgrade proves in the light lab that a cluster can go from each release to the working tree
// unnoticed. Run it with "make upgrade".
//
// Start reading at TestUpgrade. cluster_test.go has what the release sets up, and steps_test.go has the steps
// of an upgrade. traffic_test.go and objects_test.go watch the packets and the objects meanwhile, and
// afterwards_test.go makes the new programs work with what the release left.
package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mooring-eip/mooring/hack/release"
	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/lab/sandbox"
	"github.com/mooring-eip/mooring/test/lab/tools"
	"github.com/mooring-eip/mooring/test/sim"
)

func TestMain(m *testing.M) { os.Exit(sandbox.Main(sandbox.Config{Prepare: prepare}, m.Run)) }

// prepare builds the releases and the working tree. It runs outside the sandbox, where Go can fetch modules.
func prepare() ([]*os.File, error) {
	root, err := tools.Root()
	if err != nil {
		return nil, err
	}
	for _, released := range release.All {
		if err := released.Build(context.Background(), root); err != nil {
			return nil, err
		}
	}
	return lab.Prepare()
}

func TestUpgrade(t *testing.T) {
	orders := map[string][]step{
		"OperatorFirst": {upgradeManifests, upgradeOperator, upgradeAgents},
		"AgentsFirst":   {upgradeManifests, upgradeAgents, upgradeOperator},
	}
	for _, released := range release.All {
		for name, steps := range orders {
			t.Run(released.String()+"/"+name, func(t *testing.T) {
				t.Parallel()
				c := setUpCluster(t, released)
				releasedMetrics := c.servedMetrics()
				upgradeUnnoticed(t, c, steps)

				t.Log("Using the upgraded cluster")
				c.checkSpareIsUsed()
				c.checkFailover()
				c.checkRetainedAddressReturns()
				c.checkDeletionCleansUp()
				c.checkMetricsAreServed(releasedMetrics)
				c.Check(c.NeverShared())
			})
		}
	}
}

// upgradeUnnoticed takes the steps, and fails after the first one that EC2, a node, an object or a packet shows.
func upgradeUnnoticed(t *testing.T, c *cluster, steps []step) {
	t.Helper()
	writesBefore := len(c.Cloud.Calls(writes))
	kernelsBefore := c.kernels()
	objects := watchObjects(t, c.Lab)
	traffic := startTraffic(t, c)

	for _, step := range steps {
		t.Log("Upgrading", step.what)
		step.take(c)

		err := errors.Join(
			noCalls(c.Cloud.Calls(writes)[writesBefore:]),
			sameKernels(kernelsBefore, c.kernels()),
			objects.unchanged(),
			traffic.undisturbed(),
		)
		if err != nil {
			t.Fatalf("after upgrading %s:\n%v", step.what, err)
		}
		c.Eventually(c.serves)
	}
	c.Check(traffic.stop())
	c.checkAdditions()
}

var writes = sim.Match{Writes: true}

func noCalls(calls []sim.Call) error {
	var errs []error
	for _, call := range calls {
		errs = append(errs, fmt.Errorf("EC2 saw a write by %s: %s", call.Caller, call.Params.Encode()))
	}
	return errors.Join(errs...)
}

func sameKernels(before, after map[string][]string) error {
	diff := cmp.Diff(before, after)
	return lab.Expect(diff == "", "a node's links, routes or rules changed (-before +after):\n%s", diff)
}
