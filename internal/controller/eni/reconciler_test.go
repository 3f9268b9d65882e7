package eni

import (
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/ec2cache"
	"github.com/mooring-eip/mooring/internal/ec2cache/ec2test"
	"github.com/mooring-eip/mooring/internal/kube/cni"
	"github.com/mooring-eip/mooring/internal/kube/kubetest"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/model/modeltest"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/pkg/eip"
	"github.com/mooring-eip/mooring/test/sim"
)

// fixture is a Reconciler with a cluster of one node, "a", and a simulated account.
type fixture struct {
	*kubetest.Cluster

	t          *testing.T
	account    *ec2test.Account
	reconciler *Reconciler
	instance   eip.InstanceID
}

// run runs a test on a fake clock.
func run(t *testing.T, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := kubetest.New(t)
		account := ec2test.New(t, c.Log, c.Record)
		account.Cloud.Set(func(s *sim.Settings) { s.AttachDelay = 0 })
		node, instance := account.LaunchNode("a")
		f := &fixture{
			Cluster:  c,
			t:        t,
			account:  account,
			instance: eip.InstanceID(instance.ID),
			reconciler: &Reconciler{
				Cache:            c.Client,
				APIReader:        c.APIReader,
				ExternalIPs:      c.ExternalIPs,
				Locks:            c.Locks(),
				CNI:              &cni.Reader{APIReader: c.Server},
				EC2:              account.Client,
				EC2Cache:         account.Cache,
				NodeGroups:       &ec2cache.NodeGroups{EC2: account.Client},
				InstanceProblems: report.NewInstanceProblems(),
				Events:           c.Events(),
				Log:              c.Log,
			},
		}
		f.must(c.Server.Create(t.Context(), node))
		test(f)
	})
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// askForSlot creates a Secondary ExternalIP named "web" that has an address and wants the node.
func (f *fixture) askForSlot(rules ...v1alpha1.IngressRule) {
	f.t.Helper()
	object := &v1alpha1.ExternalIP{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       v1alpha1.ExternalIPSpec{NodeName: "a", Attachment: v1alpha1.AttachmentSecondary},
	}
	if len(rules) > 0 {
		object.Spec.Firewall = &v1alpha1.Firewall{Ingress: rules}
	}
	f.must(f.Server.Create(f.t.Context(), object))
	address := f.account.Cloud.Allocate(nil)
	kubetest.Edit(f.Cluster, "web", func(o *v1alpha1.ExternalIP) { o.Status.AddressID = address.ID })
	f.must(f.account.Cache.Addresses.Refresh(f.t.Context()))
}

// settle reconciles for as long as the controller asks to go on at once, and returns the delay that it then asks for.
func (f *fixture) settle() time.Duration {
	f.t.Helper()
	for range 20 {
		result, err := kubetest.Reconcile(f.t, f.reconciler, string(f.instance))
		f.must(err)
		if result.RequeueAfter != time.Nanosecond {
			return result.RequeueAfter
		}
	}
	f.t.Fatal("the controller does not come to rest")
	return 0
}

// abandonSlot provides a slot, deletes the object that asked for it, and waits until the slot is due for removal.
func (f *fixture) abandonSlot() {
	f.t.Helper()
	f.askForSlot()
	f.settle()
	f.TakeWrites()
	f.must(f.Server.Delete(f.t.Context(), kubetest.Get[v1alpha1.ExternalIP](f.Cluster, "web")))

	grace := f.settle()
	f.ExpectWrites()
	time.Sleep(grace)
}

func allow(port int32) v1alpha1.IngressRule {
	return v1alpha1.IngressRule{Protocol: v1alpha1.ProtocolTCP, Port: port, CIDRs: []v1alpha1.CIDR{"192.0.2.0/24"}}
}

func TestInstanceThatNeedsNothingCostsNothing(t *testing.T) {
	run(t, func(f *fixture) {
		calls := len(f.account.Cloud.Calls(sim.Match{}))

		kubetest.ExpectRequeue(f.t, f.reconciler, string(f.instance), 0)

		f.ExpectRequests()
		if extra := f.account.Cloud.Calls(sim.Match{})[calls:]; len(extra) > 0 {
			f.t.Errorf("the reconcile called EC2: %+v", extra)
		}
	})
}

func TestSlotIsProvidedOnceAlthoughTheListingsLag(t *testing.T) {
	run(t, func(f *fixture) {
		f.askForSlot()
		f.account.Cloud.Set(func(s *sim.Settings) { s.ReadLag = 5 * time.Second })
		time.Sleep(10 * time.Second)

		f.settle()
		f.ExpectRequests(
			"ec2 CreateSecurityGroup",
			"ec2 CreateNetworkInterface",
			"ec2 AttachNetworkInterface",
			"ec2 ModifyNetworkInterfaceAttribute",
		)

		f.must(f.account.Cache.Network.Refresh(f.t.Context()))
		kubetest.ExpectRequeue(f.t, f.reconciler, string(f.instance), 0)
		f.ExpectRequests()
	})
}

func TestLostReplyIsRetriedWithTheSameToken(t *testing.T) {
	run(t, func(f *fixture) {
		f.askForSlot()
		f.account.LoseNextReply(sim.CreateNetworkInterface)
		f.account.Cloud.Set(func(s *sim.Settings) { s.ReadLag = 5 * time.Second })
		time.Sleep(10 * time.Second)

		f.settle()
		time.Sleep(2 * time.Second)
		f.settle()

		calls := f.account.Cloud.Calls(sim.Match{Action: sim.CreateNetworkInterface})
		if len(calls) != 2 || calls[0].Params.Get("ClientToken") != calls[1].Params.Get("ClientToken") {
			f.t.Errorf("got the calls %+v, want two with one token", calls)
		}
	})
}

func TestRefusalIsPublishedAndBackedOff(t *testing.T) {
	run(t, func(f *fixture) {
		f.askForSlot()
		denial := f.account.Cloud.Deny(sim.Match{Action: sim.CreateNetworkInterface})
		problems := f.reconciler.InstanceProblems

		f.settle()
		f.TakeWrites()
		kubetest.ExpectRequeue(f.t, f.reconciler, string(f.instance), requeue.WhileWaiting)
		f.ExpectWrites()
		if got := problems.SlotProblem(f.instance); modeltest.ReasonOf(got) != v1alpha1.ReasonAccessDenied {
			f.t.Errorf("the published problem is %+v", got)
		}

		denial.Clear()
		time.Sleep(2 * time.Second)
		f.settle()
		if got := problems.SlotProblem(f.instance); got != nil {
			f.t.Errorf("the problem %+v outlasted its cause", got)
		}
	})
}

func TestSlotIsRemovedUnderTheLockAfterALiveList(t *testing.T) {
	run(t, func(f *fixture) {
		f.abandonSlot()

		_, err := kubetest.Reconcile(f.t, f.reconciler, string(f.instance))
		f.must(err)

		f.ExpectRequests(
			"create Lease mooring/"+string(f.instance),
			"list ExternalIP",
			"ec2 DetachNetworkInterface",
			"delete Lease mooring/"+string(f.instance),
		)
	})
}

func TestSlotThatIsWantedAgainIsNotRemoved(t *testing.T) {
	run(t, func(f *fixture) {
		f.abandonSlot()
		f.FreezeCache()
		f.askForSlot()

		kubetest.ExpectRequeue(f.t, f.reconciler, string(f.instance), requeue.AfterRace)

		f.ExpectWrites("create Lease mooring/"+string(f.instance), "delete Lease mooring/"+string(f.instance))
	})
}

func TestNothingIsRemovedWhileTheAddressesCannotBeListed(t *testing.T) {
	run(t, func(f *fixture) {
		f.abandonSlot()
		f.account.Cloud.Deny(sim.Match{Action: sim.DescribeAddresses})

		kubetest.ExpectRequeue(f.t, f.reconciler, string(f.instance), requeue.WhileWaiting)

		f.ExpectWrites()
	})
}

func TestReplacementRuleIsAddedBeforeTheOldOneGoes(t *testing.T) {
	replaceRule := func(f *fixture) {
		f.askForSlot(allow(80))
		f.settle()
		f.TakeWrites()
		kubetest.Edit(f.Cluster, "web", func(o *v1alpha1.ExternalIP) { o.Spec.Firewall.Ingress[0] = allow(443) })
	}
	const (
		authorize = "ec2 AuthorizeSecurityGroupIngress"
		revoke    = "ec2 RevokeSecurityGroupIngress"
	)

	t.Run("with room for both", func(t *testing.T) {
		run(t, func(f *fixture) {
			replaceRule(f)
			f.settle()
			f.ExpectWrites(authorize, revoke)
		})
	})
	t.Run("a refusal keeps the old rule", func(t *testing.T) {
		run(t, func(f *fixture) {
			replaceRule(f)
			f.account.Cloud.Deny(sim.Match{Action: sim.AuthorizeSecurityGroupIngress})
			f.settle()
			f.ExpectWrites(authorize)
		})
	})
	t.Run("at the quota the old rule makes room", func(t *testing.T) {
		run(t, func(f *fixture) {
			replaceRule(f)
			f.account.Cloud.Set(func(s *sim.Settings) { s.RulesPerGroup = 1 })
			f.settle()
			time.Sleep(2 * time.Second)
			f.settle()
			f.ExpectWrites(authorize, revoke, authorize)
		})
	})
}
