package scenarios

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
)

const ownerS1 = "Service/default/s1"

func derivedOfS1(l *lab.Lab) lab.Service {
	services, _ := l.DerivedOf(ownerS1)
	l.Check(lab.Equal("the number of derived Services", len(services), 1))
	return l.Service(services[0].Name)
}

func slicesOf(l *lab.Lab, service string) []discoveryv1.EndpointSlice {
	var list discoveryv1.EndpointSliceList
	l.Check(l.Client.List(l.Context(), &list, client.MatchingLabels{discoveryv1.LabelServiceName: service}))
	return list.Items
}

// keepSlice does what one of Kubernetes' controllers would for a Service with one pod.
func keepSlice(l *lab.Lab, controller, service string, pod *lab.Pod) {
	l.Apply(fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
		metadata: {name: %[2]s-%[1]s, labels: {kubernetes.io/service-name: %[2]s, endpointslice.kubernetes.io/managed-by: %[1]s-controller.k8s.io}},
		endpoints: [{addresses: [%[3]s], nodeName: n1, conditions: {ready: true}}], ports: [{name: web, port: %[4]d}]}`, controller, service, pod.IP, lab.NamePort))
}

func TestDerivedObjectsSatisfyPoliciesAndKeepWhatOthersAdd(t *testing.T) {
	l := parallel(t)
	const lacksMetadata = `!has(object.metadata.labels) || !("team" in object.metadata.labels) || !("example.com/contact" in object.metadata.annotations)`
	l.RefuseDerived("CREATE, UPDATE", "services, endpointslices", lacksMetadata)
	withPodPool(l)
	pod := l.AddNode("n1").RunPod("backend")
	keepSlice(l, "endpointslice", "s1", pod)
	s1 := l.Expose("s1", fromPool, lab.Annotated("example.com/contact", "ops"),
		lab.Annotated("argocd.argoproj.io/tracking-id", "shop:/Service:default/s1"),
		lab.Annotated("external-dns.alpha.kubernetes.io/hostname", "shop.example.com"),
		func(s *corev1.Service) {
			s.Labels = map[string]string{"team": "shop", "tier": "gold", "kustomize.toolkit.fluxcd.io/name": "shop"}
		})
	waitUntilCaptured(l, "s1", s1.WaitReady(), pod.IP)

	derived := derivedOfS1(l)
	slice := slicesOf(l, derived.Name)[0].Name
	for _, object := range []string{"service/" + derived.Name, "endpointslice/" + slice} {
		l.Kubectl("label", object, "audit=yes")
		l.Kubectl("annotate", object, "example.com/note=mine")
	}
	l.Kubectl("label", "service/s1", "tier-", "team=checkout", "--overwrite")

	l.Eventually(func() (err error) {
		for _, got := range []metav1.ObjectMeta{derived.Object().ObjectMeta, slicesOf(l, derived.Name)[0].ObjectMeta} {
			all := fmt.Sprint(got.Labels, got.Annotations)
			for _, unwanted := range []string{"tier", "fluxcd", "argocd", "shop.example.com"} {
				err = errors.Join(err, lab.Expect(!strings.Contains(all, unwanted), "%s has %s: %s", got.Name, unwanted, all))
			}
			for _, wanted := range []string{"team:checkout", "audit:yes", "contact:ops", "note:mine"} {
				err = errors.Join(err, lab.Expect(strings.Contains(all, wanted), "%s lacks %s: %s", got.Name, wanted, all))
			}
		}
		return err
	})
}

func TestDerivedServiceGivesUpItsSelectorOnlyForCopies(t *testing.T) {
	l := parallel(t)
	l.ApplyPool("p", "allocate: {}, "+lab.PodPool)
	operator := l.StartOperator(lab.NoElection)
	n1 := l.AddNode("n1")
	pod, next := n1.RunPod("backend"), n1.RunPod("next")
	s1 := l.Expose("s1", fromPool, func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromString("http") })
	ip := s1.WaitReady()
	derived := derivedOfS1(l)

	// This is what an earlier release, and Kubernetes, made of such a Service.
	operator.Stop()
	derived.Edit(func(s *corev1.Service) {
		s.Labels, s.Annotations, s.Spec.Selector = nil, map[string]string{v1alpha1.OwnerAnnotation: ownerS1}, s1.Object().Spec.Selector
	})
	keepSlice(l, "endpointslice", "s1", pod)
	keepSlice(l, "endpointslice", derived.Name, pod)
	leaveEndpoints := func() { l.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Endpoints, metadata: {name: %s}}`, derived.Name)) }
	leaveEndpoints()
	uid := derived.Object().UID

	allow := l.RefuseDerived("CREATE", "endpointslices", "true")
	operator.Start()
	s1.WaitFor(v1alpha1.ReasonServiceRefused, lab.RefusalMessage)
	l.Check(lab.Equal("the selector's size", len(derived.Object().Spec.Selector), 1), lab.Equal("the slices", len(slicesOf(l, derived.Name)), 1))

	allow()
	hasOnlyTheCopy := func() error {
		slices := slicesOf(l, derived.Name)
		l.Check(lab.Expect(len(slices) > 0, "the derived Service has no endpoints"))
		return errors.Join(
			lab.Equal("the selector's size", len(derived.Object().Spec.Selector), 0),
			lab.Equal("the slices", len(slices), 1),
			lab.Equal("the slice's owner", slices[0].Annotations[v1alpha1.OwnerAnnotation], ownerS1),
			lab.Equal("the named port", *slices[0].Ports[0].Port, lab.NamePort),
			lab.Expect(!strings.Contains(l.Kubectl("get", "endpoints", "-o=name"), derived.Name), "the Endpoints are left"),
		)
	}
	l.Eventually(hasOnlyTheCopy)
	l.Check(lab.Equal("the derived Service's UID", derived.Object().UID, uid))

	// A controller that had yet to see the change puts the Endpoints back, and another mirrors them.
	leaveEndpoints()
	keepSlice(l, "endpointslicemirroring", derived.Name, pod)
	l.Eventually(hasOnlyTheCopy)

	keepSlice(l, "endpointslice", "s1", next)
	waitUntilCaptured(l, "s1", ip, next.IP)
}
