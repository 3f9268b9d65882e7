package lab

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// RefuseDerived is Refuse for the operator's writes to Services and EndpointSlices.
func (l *Lab) RefuseDerived(operations, resources, expression string) (allow func()) {
	l.t.Helper()
	name := "refusal-" + rand.String(8)
	waitUntil := func(enforced bool) {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name}}
		l.Eventually(func() error {
			return Equal("the policy's enforcement", l.Client.Create(l.ctx, probe.DeepCopy(), client.DryRunAll) != nil, enforced)
		})
	}
	policy := strings.Replace(refusalPolicy, "apiGroups: [mooring.dev]", `apiGroups: ["", discovery.k8s.io]`, 1)
	l.Apply(fmt.Sprintf(policy, name, operations, resources, expression, RefusalMessage))
	waitUntil(true)

	allow = func() {
		l.Kubectl("delete", "--ignore-not-found", "validatingadmissionpolicybinding", name)
		waitUntil(false)
	}
	l.t.Cleanup(allow) // The next lab may use the same control plane.
	return allow
}
