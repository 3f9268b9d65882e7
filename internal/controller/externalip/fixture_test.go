package externalip

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/ec2cache/ec2test"
	"github.com/mooring-eip/mooring/internal/kube/cni"
	"github.com/mooring-eip/mooring/internal/kube/kubetest"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/pace"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/pkg/eip"
	"github.com/mooring-eip/mooring/test/sim"
)

// fixture is a Reconciler with a cluster of two nodes, "a" and "b", and a simulated account. The ExternalIP under
// test is named "web". No agent runs, so a test does the agent's part itself.
type fixture struct {
	*kubetest.Cluster

	t          *testing.T
	account    *ec2test.Account
	reconciler *Reconciler
	instances  map[string]sim.Instance
	// leaderNode is the node that the operator steps down for.
	leaderNode string
}

// run runs a test on a fake clock.
func run(t *testing.T, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := kubetest.New(t)
		f := &fixture{
			Cluster:   c,
			t:         t,
			account:   ec2test.New(t, c.Log, c.Record),
			instances: map[string]sim.Instance{},
		}
		for _, name := range []string{"a", "b"} {
			node, instance := f.account.LaunchNode(name)
			f.instances[name] = instance
			f.must(c.Server.Create(t.Context(), node))
		}
		f.reconciler = &Reconciler{
			Client:           c.Client,
			APIReader:        c.APIReader,
			OwnWrites:        c.OwnWrites,
			ExternalIPs:      c.ExternalIPs,
			Locks:            c.Locks(),
			Leases:           c.Leases(),
			CNI:              &cni.Reader{APIReader: c.Server},
			EC2:              f.account.Client,
			EC2Cache:         f.account.Cache,
			Limiter:          pace.NewLimiter(),
			InstanceProblems: report.NewInstanceProblems(),
			Leadership:       f,
			Events:           c.Events(),
			Metrics:          report.NewMetrics(prometheus.NewRegistry()),
			Log:              c.Log,
			AssociateBy:      model.ByAuto,
		}
		test(f)
	})
}

func (f *fixture) StepDownFor(node string, _ eip.AssociationID) bool { return node == f.leaderNode }

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) create(name string, spec v1alpha1.ExternalIPSpec) {
	f.t.Helper()
	f.must(f.Server.Create(f.t.Context(), &v1alpha1.ExternalIP{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + name), Generation: 1},
		Spec:       spec,
	}))
}

// web returns the object as the API server has it, or nil.
func (f *fixture) web() *v1alpha1.ExternalIP {
	f.t.Helper()
	return kubetest.Get[v1alpha1.ExternalIP](f.Cluster, "web")
}

func (f *fixture) reconcile() reconcile.Result {
	f.t.Helper()
	result, err := kubetest.Reconcile(f.t, f.reconciler, "web")
	f.must(err)
	return result
}

// pass lets time go by, in which the EC2 cache goes on listing.
func (f *fixture) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// reserve makes web an object that has an address and no node.
func (f *fixture) reserve(policy v1alpha1.ReclaimPolicy) sim.Address {
	f.t.Helper()
	f.create("web", v1alpha1.ExternalIPSpec{ReclaimPolicy: policy})
	f.reconcile()
	f.pass(2 * time.Second)
	f.TakeWrites()
	return f.address()
}

// serveOnA makes web Ready on node "a", and labels the node as the node controller would.
func (f *fixture) serveOnA() {
	f.t.Helper()
	f.create("web", v1alpha1.ExternalIPSpec{NodeName: "a"})
	f.reconcile()
	f.reconciler.Locks.Flush(f.t.Context())

	f.account.Cloud.Associate(f.address().IP, f.instances["a"].Interfaces[0])
	kubetest.Edit(f.Cluster, "web", func(object *v1alpha1.ExternalIP) {
		object.Status.Agent = &v1alpha1.AgentReport{
			PlacementID:   object.Status.Placement.ID,
			Association:   v1alpha1.AssociationConfirmed,
			AssociationID: f.address().Association.ID,
			Routed:        true,
		}
	})
	kubetest.Edit(f.Cluster, "a", func(node *corev1.Node) {
		node.Labels = map[string]string{v1alpha1.PublicIPLabel: f.address().IP.String()}
	})
	f.reconcile()
	f.expectReason(v1alpha1.ReasonSucceeded)
	f.pass(2 * time.Second)
	f.TakeWrites()
}

func (f *fixture) moveTo(node string) {
	f.t.Helper()
	kubetest.Edit(f.Cluster, "web", func(object *v1alpha1.ExternalIP) {
		object.Spec.NodeName = node
		object.Generation++
	})
}

func (f *fixture) deleteWeb() {
	f.t.Helper()
	f.must(f.Server.Delete(f.t.Context(), f.web()))
}

// address returns the account's only address.
func (f *fixture) address() sim.Address {
	f.t.Helper()
	addresses := f.account.Cloud.Addresses()
	if len(addresses) != 1 {
		f.t.Fatalf("the account has the addresses %+v, want one", addresses)
	}
	return addresses[0]
}

func (f *fixture) expectReason(want v1alpha1.Reason) {
	f.t.Helper()
	if got := model.ReadyReason(f.web()); got != want {
		f.t.Fatalf("Ready has the reason %s, want %s: %+v", got, want, f.web().Status.Conditions)
	}
}

func (f *fixture) expectNoEC2Writes() {
	f.t.Helper()
	for _, line := range f.TakeWrites() {
		if strings.HasPrefix(line, "ec2 ") {
			f.t.Errorf("the controller made the call %q", line)
		}
	}
}

func (f *fixture) hasIntent() bool {
	return metav1.HasAnnotation(f.web().ObjectMeta, v1alpha1.AllocatingSinceAnnotation)
}

func lockLine[Name ~string](name Name) string { return "create Lease mooring/" + string(name) }

func unlockLine[Name ~string](name Name) string { return "delete Lease mooring/" + string(name) }
