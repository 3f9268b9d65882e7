package nodehealth

import (
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/internal/kube/kubetest"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/model/modeltest"
	"github.com/mooring-eip/mooring/internal/plan/health"
)

const leaseName = "mooring/agent-i-1"

func newReconciler(c *kubetest.Cluster) *Reconciler {
	return &Reconciler{Client: c.Client, Leases: c.Leases(), Network: fakeNetwork{}}
}

// newLease returns the Lease of instance i-1.
func newLease(holder string) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: kubetest.Namespace, Name: "agent-i-1"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder},
	}
}

func TestLeaseFollowsItsNode(t *testing.T) {
	node := modeltest.Node(1, "true")
	windows := modeltest.Node(1, "true")
	windows.Labels[corev1.LabelOSStable] = "windows"

	tests := map[string]struct {
		objects    []client.Object
		wantWrite  string
		wantHolder string
	}{
		"a new node":          {[]client.Object{node.DeepCopy()}, "create", "n1"},
		"a renamed node":      {[]client.Object{node.DeepCopy(), newLease("old")}, "patch", "n1"},
		"a node that is gone": {[]client.Object{newLease("n1")}, "delete", ""},
		"an unsupported node": {[]client.Object{&windows, newLease("n1")}, "delete", ""},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			c := kubetest.New(t, test.objects...)

			kubetest.ExpectRequeue(t, newReconciler(c), leaseName, 0)

			c.ExpectRequests(test.wantWrite + " Lease " + leaseName)
			holder := ""
			if stored := kubetest.Get[coordinationv1.Lease](c, leaseName); stored != nil {
				holder = *stored.Spec.HolderIdentity
			}
			if holder != test.wantHolder {
				t.Errorf("the holder is %q, want %q", holder, test.wantHolder)
			}

			kubetest.ExpectRequeue(t, newReconciler(c), leaseName, 0)
			c.ExpectRequests()
		})
	}
}

func TestLeaseThatTheCacheLacksIsARaceAndNoError(t *testing.T) {
	node := modeltest.Node(1, "true")
	c := kubetest.New(t, &node)
	c.FreezeCache()
	kubetest.ExpectRequeue(t, newReconciler(c), leaseName, 0)

	kubetest.ExpectRequeue(t, newReconciler(c), leaseName, requeue.AfterRace)
}

func TestLeaseNamesTheLiveOneOfAnInstancesNodes(t *testing.T) {
	older, newer := modeltest.Node(1, "true"), modeltest.Node(2, "true")
	newer.Spec.ProviderID = older.Spec.ProviderID
	c := kubetest.New(t, &older, &newer)
	expectHolder := func(want string) {
		t.Helper()
		kubetest.ExpectRequeue(t, newReconciler(c), leaseName, 0)
		if got := *kubetest.Get[coordinationv1.Lease](c, leaseName).Spec.HolderIdentity; got != want {
			t.Errorf("the holder is %q, want %q", got, want)
		}
	}

	expectHolder("n2")

	kubetest.Edit(c, "n2", func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	})
	expectHolder("n1")
}

func TestUnfitMarkLastsItsTimeWhateverItsDate(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			node, marked := modeltest.Node(1, "true"), newLease("n1")
			marked.Annotations = map[string]string{
				"mooring.dev/unfit":         time.Now().Add(skew).Format(time.RFC3339),
				"mooring.dev/unfit-because": "SubnetNotPublic: the subnet is private",
			}
			c := kubetest.New(t, &node, marked)
			r := newReconciler(c)

			kubetest.ExpectRequeue(t, r, leaseName, health.PassOverFor)
			time.Sleep(health.PassOverFor)
			kubetest.ExpectRequeue(t, r, leaseName, 0)

			if left := kubetest.Get[coordinationv1.Lease](c, leaseName).Annotations; len(left) > 0 {
				t.Errorf("the lease still says %v", left)
			}
		})
	}
}
