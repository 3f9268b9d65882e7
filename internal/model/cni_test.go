package model

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
)

// withEnvironment returns a DaemonSet with variables such as "A=1 B". One with no value comes from another object.
func withEnvironment(variables string) *appsv1.DaemonSet {
	container := corev1.Container{Name: "main"}
	for variable := range strings.FieldsSeq(variables) {
		name, value, isLiteral := strings.Cut(variable, "=")
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
		if !isLiteral {
			container.Env[len(container.Env)-1].ValueFrom = &corev1.EnvVarSource{}
		}
	}
	set := &appsv1.DaemonSet{}
	set.Name, set.Spec.Template.Spec.Containers = "main", []corev1.Container{{Name: "sidecar"}, container}
	return set
}

func expectConflict(t *testing.T, name string, got *v1alpha1.Problem, text string) {
	t.Helper()
	if (got != nil) != (text != "") || got != nil && !strings.Contains(got.Message, text) {
		t.Errorf("%s: got %v, want %q", name, got, text)
	}
}

func TestCheckCalico(t *testing.T) {
	const remedy = "kubernetes-internal-ip"
	expectConflict(t, "no Calico", CheckCalico(nil), "")
	for variables, want := range map[string]string{
		"": remedy,
		"IP=autodetect CALICO_NETWORKING_BACKEND":                      remedy,
		"IP=autodetect IP_AUTODETECTION_METHOD=first-found":            remedy,
		"IP=autodetect IP_AUTODETECTION_METHOD=kubernetes-internal-ip": "",
		"IP=autodetect IP_AUTODETECTION_METHOD":                        "",
		"IP=autodetect CALICO_NETWORKING_BACKEND=none":                 "",
		"IP=none": "",
		"IP":      "",
	} {
		expectConflict(t, variables, CheckCalico(withEnvironment(variables)), want)
	}
}

func TestCheckCilium(t *testing.T) {
	const exclude = "eni-exclude-interface-tags"
	expectConflict(t, "no Cilium", CheckCilium(nil), "")
	for name, c := range map[string]struct {
		data map[string]string
		want string
	}{
		"another mode":         {map[string]string{"ipam": "cluster-pool", "cluster-id": "3"}, ""},
		"no exclusion":         {map[string]string{"ipam": "eni"}, exclude},
		"another exclusion":    {map[string]string{"ipam": "eni", exclude: "a=b"}, exclude},
		"two tags":             {map[string]string{"ipam": "eni", exclude: `{"` + TagUnmanaged + `": "true", "a": "b"}`}, exclude},
		"excluded as a pair":   {map[string]string{"ipam": "eni", exclude: TagUnmanaged + "=true", "cluster-id": "0"}, ""},
		"excluded in JSON":     {map[string]string{"ipam": "eni", exclude: `{"` + TagUnmanaged + `": "true"}`}, ""},
		"a file of its own":    {map[string]string{"ipam": "eni", "read-cni-conf": "/tmp/cni-config"}, ""},
		"excluded, with an ID": {map[string]string{"ipam": "eni", exclude: TagUnmanaged + "=true", "cluster-id": "2"}, "cluster-id"},
	} {
		expectConflict(t, name, CheckCilium(&corev1.ConfigMap{Data: c.data}), c.want)
	}
}

func TestIsolatesPodsWithGroups(t *testing.T) {
	const mode = "POD_SECURITY_GROUP_ENFORCING_MODE"
	for variables, want := range map[string]bool{"": true, mode + "=strict": true, mode + "=standard": false, mode: false} {
		if got := IsolatesPodsWithGroups(withEnvironment(variables)); got != want {
			t.Errorf("%q: got %v", variables, got)
		}
	}
}
