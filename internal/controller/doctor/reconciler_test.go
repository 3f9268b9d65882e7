package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	diagnosis "github.com/mooring-eip/mooring/internal/doctor"
	"github.com/mooring-eip/mooring/internal/ec2cache"
	"github.com/mooring-eip/mooring/internal/kube/kubetest"
	"github.com/mooring-eip/mooring/internal/kube/lease"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/model/modeltest"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/pkg/eip"
)

const (
	name       = "mooring/doctor"
	patchLease = "patch Lease mooring/agent-i-1"
	answer     = "patch ConfigMap mooring/doctor"
)

// fakeEC2 is an empty account in which every instance runs. It has none of the calls that change anything.
type fakeEC2 struct {
	listErr error
	denied  eip.Action
}

func (f *fakeEC2) Addresses(context.Context) ([]eip.Address, error) { return nil, f.listErr }

func (*fakeEC2) GroupsTagged(context.Context, string, string) ([]eip.Group, error) { return nil, nil }

func (*fakeEC2) InterfacesTaggedIn(context.Context, []string, string, string) ([]eip.Interface, error) {
	return nil, nil
}

func (*fakeEC2) InterfacesIn(context.Context, []eip.GroupID) ([]eip.Interface, error) {
	return nil, nil
}

func (*fakeEC2) Egress(context.Context, eip.Subnet) (eip.Egress, error) { return eip.Egress{}, nil }

func (*fakeEC2) PrimaryGroups(context.Context, ...eip.InstanceID) (map[eip.InstanceID][]eip.Group, error) {
	return map[eip.InstanceID][]eip.Group{}, nil
}

func (*fakeEC2) CredentialSource(context.Context) (eip.CredentialSource, error) {
	return eip.StaticKeys, nil
}

func (*fakeEC2) Quota(context.Context) (int, error) { return 5, nil }

func (*fakeEC2) Limits(context.Context, eip.InstanceType) (eip.Limits, error) {
	return eip.Limits{Interfaces: 3}, nil
}

func (*fakeEC2) Instances(_ context.Context, ids ...eip.InstanceID) (map[eip.InstanceID]eip.Instance, error) {
	instances := map[eip.InstanceID]eip.Instance{}
	for _, id := range ids {
		instances[id] = eip.Instance{
			ID:      id,
			State:   eip.InstanceRunning,
			Primary: modeltest.Target(1),
		}
	}
	return instances, nil
}

func (f *fakeEC2) DryRun(_ context.Context, action eip.Action, _ eip.Specimens) error {
	if action == f.denied {
		return errors.New("denied")
	}
	return nil
}

type fixture struct {
	*kubetest.Cluster

	t          *testing.T
	ec2        *fakeEC2
	reconciler *Reconciler
}

// withRequest runs a test on a simulated clock, in a cluster that has a request and the node n1.
func withRequest(t *testing.T, request string, test func(f fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := kubetest.New(t,
			new(modeltest.Node(1, "true")),
			&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: kubetest.Namespace, Name: "agent-i-1"}},
			&corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: kubetest.Namespace, Name: "doctor"},
				Data:       map[string]string{diagnosis.RequestKey: request},
			},
		)
		ec2 := &fakeEC2{}
		test(fixture{
			Cluster: c,
			t:       t,
			ec2:     ec2,
			reconciler: &Reconciler{
				Client:      c.Client,
				APIReader:   c.APIReader,
				Leases:      c.Leases(),
				EC2:         ec2,
				EC2Cache:    ec2cache.New(ec2, ec2cache.Options{Log: c.Log}),
				AssociateBy: model.ByAuto,
			},
		})
	})
}

func (f fixture) reconcile(requeueAfter time.Duration) {
	f.t.Helper()
	kubetest.ExpectRequeue(f.t, f.reconciler, name, requeueAfter)
}

// answerCheck plays an agent that answers the check a second from now, and has no problem.
func (f fixture) answerCheck() {
	time.AfterFunc(time.Second, func() {
		current := kubetest.Get[coordinationv1.Lease](f.Cluster, "mooring/agent-i-1")
		state := presence.Read(current.Annotations)
		state.Checked, _, _ = strings.Cut(state.Check, " ")
		if err := (lease.Client{Client: f.Server}).Write(f.t.Context(), current, state); err != nil {
			f.t.Error(err)
		}
	})
}

// expectFailures checks the subjects of the report's failures.
func (f fixture) expectFailures(want ...string) {
	f.t.Helper()
	var stored diagnosis.Report
	data := kubetest.Get[corev1.ConfigMap](f.Cluster, name).Data[diagnosis.ReportKey]
	if err := json.Unmarshal([]byte(data), &stored); err != nil {
		f.t.Fatal(err)
	}
	var got []string
	for _, finding := range stored.Findings {
		if finding.Level == diagnosis.Failure {
			got = append(got, finding.Subject)
		}
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("got failures of %v, want %v, in %s", got, want, data)
	}
}

func TestTheAgentIsAskedAndItsLeaseClearedBeforeTheOneAnswer(t *testing.T) {
	withRequest(t, "{}", func(f fixture) {
		f.answerCheck()
		f.reconcile(0)
		f.ExpectRequests("list ExternalIP", patchLease, patchLease, answer)
		f.expectFailures()
		if left := kubetest.Get[coordinationv1.Lease](f.Cluster, "mooring/agent-i-1").Annotations; len(left) > 0 {
			f.t.Errorf("the lease still has %v", left)
		}

		f.reconcile(0)
		f.ExpectRequests()
	})
}

func TestASilentAgentIsAFailureOnlyWhereAnAddressIsWanted(t *testing.T) {
	withRequest(t, "{}", func(f fixture) {
		f.reconcile(0)
		f.expectFailures("node/n1")
	})
	withRequest(t, "{}", func(f fixture) {
		kubetest.Edit(f.Cluster, "n1", func(node *corev1.Node) { node.Labels = nil })
		f.reconcile(0)
		f.expectFailures()
	})
}

func TestTheOperatorNeedNotAssociateIfOnlyAgentsDo(t *testing.T) {
	for by, want := range map[model.AssociateBy][]string{model.ByAuto: {"permissions"}, model.ByAgent: nil} {
		withRequest(t, "{}", func(f fixture) {
			f.ec2.denied = eip.AssociateAddress
			f.reconciler.AssociateBy = by
			f.answerCheck()
			f.reconcile(0)
			f.expectFailures(want...)
		})
	}
}

func TestTroubleWithEC2IsAFindingAndTroubleWithKubernetesIsAnError(t *testing.T) {
	withRequest(t, "{}", func(f fixture) {
		f.Fail("list ExternalIP", kubetest.ErrUnavailable)
		kubetest.ExpectError(f.t, f.reconciler, name, kubetest.ErrUnavailable)
		f.Fail("list ExternalIP", nil)

		f.ec2.listErr = errors.New("no credentials")
		f.reconcile(0)
		f.ExpectWrites(answer)
		f.expectFailures("credentials")
	})
}

func TestAnAnswerIsRetriedAfterAConflictButNotAfterADeletion(t *testing.T) {
	withRequest(t, `{"inventoryOnly": true}`, func(f fixture) {
		f.Fail(answer, kubetest.ErrConflict)
		f.reconcile(requeue.AfterRace)
		f.Fail(answer, kubetest.ErrNotFound)
		f.reconcile(0)
		f.ExpectWrites(answer, answer)
	})
}

func TestAMalformedRequestIsIgnored(t *testing.T) {
	withRequest(t, "not JSON", func(f fixture) {
		f.reconcile(0)
		f.ExpectRequests()
	})
}
