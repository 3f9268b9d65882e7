package cni

import (
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/internal/kube/kubetest"
	"github.com/mooring-eip/mooring/internal/model"
)

func besideCalico(t *testing.T) (*kubetest.Cluster, *Reader) {
	t.Helper()
	c := kubetest.New(t, &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "calico-system", Name: "calico-node"}})
	return c, &Reader{APIReader: c.APIReader}
}

func TestSettingsAreReadOnceAndOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, reader := besideCalico(t)
		for range 3 {
			if settings, err := reader.Get(t.Context()); err != nil || settings.Conflict == nil {
				t.Fatalf("got %+v and %v", settings, err)
			}
		}
		c.ExpectRequests("get DaemonSet kube-system/aws-node", "get DaemonSet kube-system/calico-node",
			"get DaemonSet calico-system/calico-node", "get ConfigMap kube-system/cilium-config")

		time.Sleep(lifetime)
		c.Fail("get DaemonSet", kubetest.ErrUnavailable)
		if _, err := reader.Get(t.Context()); err == nil || reader.Known().Conflict == nil {
			t.Errorf("in an outage: got %+v and %v", reader.Known(), err)
		}
	})
}

func TestMissingPermissionBlocksNothing(t *testing.T) {
	c, reader := besideCalico(t)
	c.Fail("get DaemonSet", kubetest.ErrForbidden)
	if settings, err := reader.Get(t.Context()); err != nil || settings != (model.CNI{}) {
		t.Errorf("got %+v and %v", settings, err)
	}
}
