package assignment

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/ec2cache"
	"github.com/mooring-eip/mooring/internal/ec2cache/ec2test"
	"github.com/mooring-eip/mooring/internal/kube/cni"
	"github.com/mooring-eip/mooring/internal/kube/kubetest"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/model/modeltest"
	"github.com/mooring-eip/mooring/internal/pace"
	"github.com/mooring-eip/mooring/internal/plan/health"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/internal/report"
)

// fixture is a Reconciler with a cluster and a simulated account. It stands in for the monitor.
type fixture struct {
	*kubetest.Cluster

	t          *testing.T
	account    *ec2test.Account
	reconciler *Reconciler
	// watched holds the nodes that the monitor was last given.
	watched []health.WatchedNode
	// failoverIsNear is what the monitor answers.
	failoverIsNear bool
}

// run runs a test on a fake clock, in a cluster that has a default pool.
func run(t *testing.T, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		pool := modeltest.Pool(v1alpha1.DefaultPool)
		c := kubetest.New(t, &pool)
		f := &fixture{Cluster: c, t: t, account: ec2test.New(t, c.Log, c.Record)}
		f.reconciler = &Reconciler{
			Client:           c.Client,
			APIReader:        c.APIReader,
			OwnWrites:        c.OwnWrites,
			ExternalIPs:      c.ExternalIPs,
			Workloads:        c.Workloads(),
			Locks:            c.Locks(),
			CNI:              &cni.Reader{APIReader: c.Server},
			Leases:           c.Leases(),
			EC2Cache:         f.account.Cache,
			NodeGroups:       &ec2cache.NodeGroups{EC2: f.account.Client},
			Monitor:          f,
			Limiter:          pace.NewLimiter(),
			InstanceProblems: report.NewInstanceProblems(),
			Unschedulable:    &report.UnschedulableClaims{},
			Events:           c.Events(),
			Metrics:          report.NewMetrics(prometheus.NewRegistry()),
			Log:              c.Log,
		}
		f.reconciler.initState()
		f.reconciler.queues.onIdle = func(queueKey) {}
		test(f)
		f.awaitQueues()
	})
}

func (f *fixture) Watch(nodes []health.WatchedNode) { f.watched = nodes }

func (f *fixture) FailoverIsNear() bool { return f.failoverIsNear }

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// addNode adds a node that asks a pool for an address.
func (f *fixture) addNode(name, pool string) {
	f.t.Helper()
	node, _ := f.account.LaunchNode(name)
	node.UID = types.UID("uid-" + name)
	node.Labels = map[string]string{v1alpha1.RequestLabel: pool}
	f.must(f.Server.Create(f.t.Context(), node))
}

// startCycle runs a cycle, and lets the work that follows go on until it ends or blocks.
func (f *fixture) startCycle() (requeueAfter time.Duration) {
	f.t.Helper()
	f.reconciler.hurry()
	result, err := kubetest.Reconcile(f.t, f.reconciler, "")
	f.must(err)
	synctest.Wait()
	return result.RequeueAfter
}

func (f *fixture) awaitQueues() {
	f.reconciler.queues.running.Wait()
	f.reconciler.Locks.Flush(f.t.Context())
}

// cycle runs a cycle and all the work that follows from it.
func (f *fixture) cycle() (requeueAfter time.Duration) {
	f.t.Helper()
	requeueAfter = f.startCycle()
	f.awaitQueues()
	return requeueAfter
}

// hang makes the next request that begins with a prefix wait until the returned function is called.
func (f *fixture) hang(prefix string) (resume func()) {
	resumed := make(chan struct{})
	f.Before(prefix, func() { <-resumed })
	return func() { close(resumed) }
}

func (f *fixture) addPool(name string, maxAddresses int32) {
	f.t.Helper()
	pool := modeltest.Pool(name)
	pool.Spec.MaxAddresses = &maxAddresses
	f.must(f.Server.Create(f.t.Context(), &pool))
}

// declareHolderDead writes the verdict on the node "holder".
func (f *fixture) declareHolderDead() *coordinationv1.Lease {
	f.t.Helper()
	key := f.Leases().Key(model.InstanceOf(kubetest.Get[corev1.Node](f.Cluster, "holder")))
	verdict := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Namespace:   key.Namespace,
		Name:        key.Name,
		Labels:      map[string]string{presence.Label: "true"},
		Annotations: map[string]string{"mooring.dev/verdict": "Dead", "mooring.dev/silent-for": "1m"},
	}}
	f.must(f.Server.Create(f.t.Context(), verdict))
	return verdict
}

func (f *fixture) nodeOf(member string) string {
	f.t.Helper()
	return kubetest.Get[v1alpha1.ExternalIP](f.Cluster, member).Spec.NodeName
}

// countRequests takes the requests so far, and counts them by their verb and kind.
func (f *fixture) countRequests() map[string]int {
	counts := map[string]int{}
	for _, line := range f.TakeRequests() {
		counts[strings.Join(strings.Fields(line)[:2], " ")]++
	}
	return counts
}

func (f *fixture) members() []*v1alpha1.ExternalIP {
	f.t.Helper()
	members, err := store.ListExternalIPs(f.t.Context(), f.Server)
	f.must(err)
	return members
}

// serve adds a node with a member that has an address, and returns the member's name.
func (f *fixture) serve(node, pool string) string {
	f.t.Helper()
	f.addNode(node, pool)
	f.cycle()
	members := f.members()
	i := slices.IndexFunc(members, func(member *v1alpha1.ExternalIP) bool { return member.Spec.NodeName == node })
	address := f.account.Cloud.Allocate(nil)
	kubetest.Edit(f.Cluster, members[i].Name, func(member *v1alpha1.ExternalIP) {
		member.Status.AddressID = address.ID
		member.Status.NodeName = node
	})
	f.must(f.account.Cache.Addresses.Refresh(f.t.Context()))
	f.cycle()
	f.TakeWrites()
	return members[i].Name
}

func (f *fixture) stopAsking(node string) {
	f.t.Helper()
	kubetest.Edit(f.Cluster, node, func(node *corev1.Node) { node.Labels = nil })
}
