package derived_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/kube/kubetest"
	"github.com/mooring-eip/mooring/internal/model/modeltest"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/expose"
)

var owner = claim.ServiceKey("shop", "web")

// wanted returns the Service "shop/derived", which captures an IP, and an EndpointSlice of the given name.
func wanted(ip, sliceName string) *expose.Derived {
	owned := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace:   "shop",
			Name:        name,
			Annotations: map[string]string{v1alpha1.OwnerAnnotation: owner.String()},
		}
	}
	return &expose.Derived{
		Service: *kubetest.Showing(&corev1.Service{ObjectMeta: owned("derived")}, ip),
		Slices:  []discoveryv1.EndpointSlice{{ObjectMeta: owned(sliceName)}},
	}
}

// applied returns a cluster that has wanted("10.0.0.1", "first") already.
func applied(t *testing.T) *kubetest.Cluster {
	t.Helper()
	existing := wanted("10.0.0.1", "first")
	return kubetest.New(t, &existing.Service, &existing.Slices[0])
}

func expectFailure(t *testing.T, c *kubetest.Cluster, wanted *expose.Derived, want v1alpha1.Reason) {
	t.Helper()
	result, err := c.Derived().Apply(t.Context(), owner, wanted)
	if got := modeltest.ReasonOf(result.Failure); err != nil || got != want {
		t.Fatalf("got the failure %q and the error %v, want the failure %q", got, err, want)
	}
}

func TestTheServiceComesBeforeItsStatusAndItsSlices(t *testing.T) {
	c := kubetest.New(t)
	expectFailure(t, c, wanted("10.0.0.1", "first"), "")
	c.ExpectRequests(
		"get Service shop/derived",
		"create Service shop/derived",
		"patch status Service shop/derived",
		"create EndpointSlice shop/first",
	)
	expectFailure(t, c, wanted("10.0.0.1", "first"), "")
	c.ExpectRequests()
}

func TestANewSliceComesBeforeTheOldOneGoes(t *testing.T) {
	c := applied(t)
	expectFailure(t, c, wanted("10.0.0.1", "second"), "")
	c.ExpectWrites("create EndpointSlice shop/second", "delete EndpointSlice shop/first")
}

func TestALostIPIsWithdrawnEvenIfTheNewSpecIsRefused(t *testing.T) {
	c := applied(t)
	c.Fail("patch Service", kubetest.ErrForbidden)
	next := wanted("10.0.0.2", "first")
	next.Service.Spec.Ports = []corev1.ServicePort{{Port: 80}}

	expectFailure(t, c, next, v1alpha1.ReasonServiceRefused)
	c.ExpectWrites("patch status Service shop/derived", "patch Service shop/derived")
	if ip := claim.ShownIP(kubetest.Get[corev1.Service](c, "shop/derived")); ip != "" {
		t.Errorf("the Service still captures %s", ip)
	}
}

func TestSomeoneElsesServiceIsLeftAloneAndGetsNoEndpoints(t *testing.T) {
	c := applied(t)
	kubetest.Edit(c, "shop/derived", func(service *corev1.Service) { service.Annotations = nil })
	expectFailure(t, c, wanted("10.0.0.1", "first"), v1alpha1.ReasonNameTaken)
	c.ExpectWrites("delete EndpointSlice shop/first")
}

func TestAMissingNamespaceIsAFailureAndAnOutageIsAnError(t *testing.T) {
	c := kubetest.New(t)
	c.Fail("create Service", kubetest.ErrNotFound)
	expectFailure(t, c, wanted("10.0.0.1", "first"), v1alpha1.ReasonServiceRefused)

	c.Fail("create Service", kubetest.ErrUnavailable)
	_, err := c.Derived().Apply(t.Context(), owner, wanted("10.0.0.1", "first"))
	if !errors.Is(err, kubetest.ErrUnavailable) {
		t.Errorf("got the error %v", err)
	}
	c.ExpectWrites("create Service shop/derived", "create Service shop/derived")
}

func TestAServiceThatAFinalizerKeepsCapturesNothing(t *testing.T) {
	c := applied(t)
	kubetest.Edit(c, "shop/derived", func(service *corev1.Service) { service.Finalizers = []string{"example.com/f"} })

	expectFailure(t, c, nil, "")
	c.ExpectWrites(
		"delete EndpointSlice shop/first",
		"patch status Service shop/derived",
		"delete Service shop/derived",
	)
	expectFailure(t, c, nil, "")
	c.ExpectWrites()
}

func TestRefusedLabelHoldsUpNeitherAFailoverNorTheEndpoints(t *testing.T) {
	c := applied(t)
	c.Fail("patch Service", kubetest.ErrForbidden)
	next := wanted("10.0.0.2", "second")
	next.Service.Labels = map[string]string{"a": "b"}

	expectFailure(t, c, next, v1alpha1.ReasonServiceRefused)
	c.ExpectWrites(
		"patch status Service shop/derived", "patch Service shop/derived", "patch status Service shop/derived",
		"create EndpointSlice shop/second", "delete EndpointSlice shop/first",
	)
}

func TestSelectorGoesOnlyAfterTheCopiesHaveCome(t *testing.T) {
	existing := wanted("10.0.0.1", "first")
	existing.Service.Spec.Selector = map[string]string{"app": "web"}
	c := kubetest.New(t, &existing.Service)

	expectFailure(t, c, wanted("10.0.0.1", "first"), "")
	c.ExpectWrites("create EndpointSlice shop/first", "patch Service shop/derived")
}

func TestEndpointsAloneAreWrittenOnlyForAServiceThatExists(t *testing.T) {
	for c, want := range map[*kubetest.Cluster][]string{
		kubetest.New(t): nil,
		applied(t):      {"create EndpointSlice shop/second", "delete EndpointSlice shop/first"},
	} {
		if err := c.Derived().ApplyEndpoints(t.Context(), owner, wanted("10.0.0.2", "second")); err != nil {
			t.Fatal(err)
		}
		c.ExpectWrites(want...)
	}
}
