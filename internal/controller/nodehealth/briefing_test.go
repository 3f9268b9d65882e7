package nodehealth

import (
	"context"
	"net"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/kube/kubetest"
	"github.com/mooring-eip/mooring/internal/model/modeltest"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// fakeNetwork gives every instance the same interfaces.
type fakeNetwork struct {
	macs     []net.HardwareAddr
	unlisted bool
}

func (n fakeNetwork) AttachedTo(eip.InstanceID) ([]net.HardwareAddr, bool) {
	return n.macs, !n.unlisted
}
func (fakeNetwork) WatchAttachments(func(eip.InstanceID))  {}
func (fakeNetwork) WaitForFirstList(context.Context) error { return nil }

func TestBriefing(t *testing.T) {
	const interfaces, routed = "mooring.dev/interfaces", "mooring.dev/routed"
	two := []net.HardwareAddr{{2, 0, 0, 0, 0, 9}, {2, 0, 0, 0, 0, 1}}
	routedPool := &v1alpha1.ExternalIPPool{
		ObjectMeta: metav1.ObjectMeta{Name: "campus"},
		Spec:       v1alpha1.ExternalIPPoolSpec{Routed: &v1alpha1.RoutedSource{}},
	}
	routedAddress := &v1alpha1.ExternalIP{
		ObjectMeta: metav1.ObjectMeta{Name: "routed-172-30-0-1"},
		Spec:       v1alpha1.ExternalIPSpec{Routed: true},
	}
	briefed := map[string]string{interfaces: "02:00:00:00:00:01 02:00:00:00:00:09", routed: "true"}

	tests := map[string]struct {
		stored, want map[string]string
		network      fakeNetwork
		object       client.Object
		wantWrite    bool
	}{
		"nothing to tell":        {},
		"interfaces and a pool":  {network: fakeNetwork{macs: two}, object: routedPool.DeepCopy(), want: briefed, wantWrite: true},
		"told already":           {stored: briefed, network: fakeNetwork{macs: two}, object: routedPool.DeepCopy(), want: briefed},
		"all of them gone":       {stored: briefed, wantWrite: true},
		"an address but no pool": {object: routedAddress, want: map[string]string{routed: "true"}, wantWrite: true},
		"EC2 not yet listed":     {stored: briefed, network: fakeNetwork{unlisted: true}, object: routedPool.DeepCopy(), want: briefed},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			lease := newLease("n1")
			lease.Annotations = test.stored
			objects := []client.Object{new(modeltest.Node(1, "true")), lease}
			if test.object != nil {
				objects = append(objects, test.object)
			}
			c := kubetest.New(t, objects...)
			r := newReconciler(c)
			r.Network = test.network

			kubetest.ExpectRequeue(t, r, leaseName, 0)

			if test.wantWrite {
				c.ExpectRequests("patch Lease " + leaseName)
			} else {
				c.ExpectRequests()
			}
			got := kubetest.Get[coordinationv1.Lease](c, leaseName).Annotations
			if got[interfaces] != test.want[interfaces] || got[routed] != test.want[routed] {
				t.Errorf("the lease has %v, want %v", got, test.want)
			}
		})
	}
}
