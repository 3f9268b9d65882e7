package expose

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	. "github.com/mooring-eip/mooring/internal/model/modeltest"
)

func TestWhatADerivedServiceInherits(t *testing.T) {
	const same = "users"
	for key, want := range map[string]struct{ label, annotation string }{
		"team":                                             {same, same},
		"example.com/cost-centre":                          {same, same},
		"notkubernetes.io/team":                            {same, same},
		"app.kubernetes.io/name":                           {same, same},
		"app.kubernetes.io/instance":                       {"web-mooring-", same},
		"app.kubernetes.io/managed-by":                     {"mooring", same},
		"internal.example.com/hostname":                    {label: same},
		"internal.example.com/target":                      {label: same},
		"argocd.argoproj.io/tracking-id":                   {},
		"helm.toolkit.fluxcd.io/name":                      {},
		"meta.helm.sh/release-name":                        {},
		"applyset.kubernetes.io/part-of":                   {},
		"kubectl.kubernetes.io/last-applied-configuration": {},
		"multicluster.kubernetes.io/service-name":          {},
		"gateway.envoyproxy.io/owning-gateway-name":        {},
		v1alpha1.RequestAnnotation:                         {},
	} {
		values := map[string]string{key: same, "other": "x"}
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "web", Labels: values, Annotations: values}}
		derived := EndpointsForService(service, nil)
		if want.label == "web-mooring-" {
			want.label = derived.Service.Name
		}
		label, annotation := derived.Service.Labels[key], derived.WithOwnersAnnotations().Service.Annotations[key]
		if label != want.label || annotation != want.annotation || derived.Service.Annotations[key] != "" {
			t.Errorf("%s: the label is %q and the annotation %q, want %+v, and the annotation only on demand", key, label, annotation, want)
		}
	}
}

func TestPublishedServiceOfAnEarlierReleaseIsTakenOver(t *testing.T) {
	object := Object("mail", Having(1))
	object.Labels = map[string]string{"team": "post", "argocd.argoproj.io/instance": "mail"}
	object.Status.PublicIPAddress = "203.0.113.1"
	object.Spec.Publish = &v1alpha1.Publication{Namespace: "n", Name: "mail", Hostname: "mail.example.com"}
	released := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(object.Labels), Annotations: map[string]string{
		olderExternalDNSPrefix + "hostname": "mail.example.com", olderExternalDNSPrefix + "target": "203.0.113.1", externalDNSPrefix + "ttl": "60",
	}}}
	released.Labels["theirs"] = "yes"

	updated := DerivedForPublication(&object).Updated(released)
	if want := map[string]string{"team": "post", "theirs": "yes"}; !maps.Equal(updated.Labels, want) {
		t.Errorf("the labels are %v, want %v", updated.Labels, want)
	}
	for _, prefix := range []string{"external-dns.alpha.kubernetes.io/", "external-dns.kubernetes.io/"} {
		if got := updated.Annotations; got[prefix+"hostname"] != "mail.example.com" || got[prefix+"target"] != "203.0.113.1" {
			t.Errorf("under %s, the annotations are %v", prefix, got)
		}
	}

	object.Spec.Publish.Hostname = ""
	for _, existing := range []*corev1.Service{released, updated} {
		left := without(DerivedForPublication(&object).Updated(existing).Annotations, func(key string) bool { return inDomain(key, "mooring.dev") })
		if want := map[string]string{externalDNSPrefix + "ttl": "60"}; !maps.Equal(left, want) {
			t.Errorf("with no hostname, the annotations are %v, want %v", left, want)
		}
	}
}
