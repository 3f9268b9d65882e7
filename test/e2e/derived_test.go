//go:build e2e

package e2e

import (
	"errors"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/test/lab"
)

// checkDerivedIsTakenOver gives a Service's derived Service a selector, as earlier releases did, and has Kubernetes'
// own controllers keep its endpoints. The address must answer at every moment while the operator takes it over.
func checkDerivedIsTakenOver(l *lab.Lab, service lab.Service, ip netip.Addr, pod string) {
	all, _ := l.DerivedOf("Service/default/" + service.Name)
	derived := l.Service(all[0].Name)
	slicesOfDerived := "--selector=kubernetes.io/service-name=" + derived.Name
	keptBy := func(want string) error {
		got := l.Kubectl("get", "endpointslices", slicesOfDerived,
			`-o=jsonpath={.items[*].metadata.labels.endpointslice\.kubernetes\.io/managed-by}`)
		return lab.Equal("who keeps the derived slices", strings.TrimSpace(got), want)
	}
	answers := func() error { return l.Answers(ip, lab.ServicePort, pod) }
	scaleOperator := func(replicas string) {
		l.Kubectl("-n", lab.Namespace, "scale", "deployment/mooring-operator", "--replicas="+replicas)
	}

	scaleOperator("0")
	l.Eventually(func() error { return lab.Equal("the number of operators", len(l.Containers("operator")), 0) })
	derived.Edit(func(s *corev1.Service) { s.Spec.Selector = service.Object().Spec.Selector })
	l.Kubectl("delete", "endpointslices", slicesOfDerived+",endpointslice.kubernetes.io/managed-by=mooring.dev")
	l.Eventually(func() error { return errors.Join(keptBy("endpointslice-controller.k8s.io"), answers()) })
	time.Sleep(2 * time.Second) // kube-proxy acts on a change up to a second after the last.
	l.Eventually(answers)

	scaleOperator("2")
	l.Within(lab.Patience, func() error {
		l.Check(answers())
		return keptBy("mooring.dev")
	})
	l.Consistently(3*time.Second, func() error { return errors.Join(answers(), keptBy("mooring.dev")) })
	left := l.Kubectl("get", "endpoints", derived.Name, "--ignore-not-found", "-o=name")
	l.Check(lab.Expect(!strings.Contains(left, derived.Name), "the Endpoints of the derived Service are left"))
}
