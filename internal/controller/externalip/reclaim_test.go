package externalip

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/ec2cache/ec2test"
	"github.com/mooring-eip/mooring/internal/kube/kubetest"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/test/sim"
	"github.com/mooring-eip/mooring/test/sim/simtest"
)

func TestReleaseFollowsFreshReadsUnderTheLock(t *testing.T) {
	run(t, func(f *fixture) {
		address := f.reserve(v1alpha1.ReclaimRelease)
		f.deleteWeb()

		f.reconcile()

		f.ExpectRequests(
			"get CustomResourceDefinition externalips.mooring.dev",
			lockLine(address.ID),
			"list ExternalIP",
			"get ExternalIP web",
			"ec2 ReleaseAddress",
			unlockLine(address.ID),
			"event Normal Released ExternalIP web",
			"patch ExternalIP web",
		)
		if f.web() != nil || len(f.account.Cloud.Addresses()) > 0 {
			f.t.Error("the object or its address is still there")
		}
	})
}

func TestNothingIsReleasedOnAStaleOrFailedRead(t *testing.T) {
	tests := map[string]func(*fixture, sim.Address){
		"another object has just asked for the address": func(f *fixture, address sim.Address) {
			f.FreezeCache()
			f.create("heir", v1alpha1.ExternalIPSpec{Address: address.ID})
		},
		"someone has just associated the address": func(f *fixture, address sim.Address) {
			f.account.Cloud.Associate(address.IP, f.account.Cloud.Launch(sim.InstanceSpec{}).Interfaces[0])
		},
		"the user has just changed the policy": func(f *fixture, _ sim.Address) {
			f.FreezeCache()
			kubetest.Edit(f.Cluster, "web", func(o *v1alpha1.ExternalIP) {
				o.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain
			})
		},
		"the addresses cannot be listed": func(f *fixture, _ sim.Address) {
			f.account.Cloud.Deny(sim.Match{Action: sim.DescribeAddresses})
		},
		"the objects cannot be listed": func(f *fixture, _ sim.Address) {
			f.Fail("list ExternalIP", kubetest.ErrUnavailable)
		},
		"the CRD cannot be read": func(f *fixture, _ sim.Address) {
			f.Fail("get CustomResourceDefinition", kubetest.ErrUnavailable)
		},
	}
	for name, interfere := range tests {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				address := f.reserve(v1alpha1.ReclaimRelease)
				f.deleteWeb()
				interfere(f, address)

				result, err := kubetest.Reconcile(f.t, f.reconciler, "web")

				f.expectNoEC2Writes()
				if f.web() == nil {
					f.t.Error("the finalizer was removed")
				}
				if err == nil && result.RequeueAfter == 0 {
					f.t.Error("the object is not tried again")
				}
			})
		})
	}
}

func TestRetainedAddressStaysInTheAccount(t *testing.T) {
	run(t, func(f *fixture) {
		f.reserve(v1alpha1.ReclaimRetain)
		f.deleteWeb()

		f.reconcile()

		f.ExpectWrites("event Normal Retained ExternalIP web", "patch ExternalIP web")
		if f.web() != nil {
			f.t.Error("the object is still there")
		}
	})
}

func TestRemovingTheCRDNeitherDisassociatesNorReleases(t *testing.T) {
	run(t, func(f *fixture) {
		f.serveOnA()
		kubetest.Edit(f.Cluster, "web", func(o *v1alpha1.ExternalIP) { o.Spec.ReclaimPolicy = v1alpha1.ReclaimRelease })
		crd := kubetest.Get[apiextensionsv1.CustomResourceDefinition](f.Cluster, "externalips.mooring.dev")
		crd.Finalizers = []string{apiextensionsv1.CustomResourceCleanupFinalizer}
		f.must(f.Server.Update(f.t.Context(), crd))
		f.must(f.Server.Delete(f.t.Context(), crd))
		f.deleteWeb()

		f.reconcile()

		f.ExpectWrites("patch ExternalIP web")
		if f.web() != nil {
			f.t.Error("the object holds up the removal of the CRD")
		}
	})
}

func TestAddressThatGoesJustBeforeItsReleaseIsNoFailure(t *testing.T) {
	run(t, func(f *fixture) {
		address := f.reserve(v1alpha1.ReclaimRelease)
		f.account.Cloud.Grant("test", simtest.ShippedPolicy(f.t, "operator", ec2test.Cluster))
		f.deleteWeb()
		f.Before("ec2 ReleaseAddress", func() { f.account.Cloud.Release(address.IP) })

		f.reconcile()
		f.expectReason(v1alpha1.ReasonDeleting)
		f.reconcile() // This one meets the backoff.
		f.expectReason(v1alpha1.ReasonDeleting)

		f.pass(2 * model.SettleTime)
		f.reconcile()
		if f.web() != nil {
			f.t.Errorf("the object is still there: %+v", f.web().Status.Conditions)
		}
	})
}
