package scenarios

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
)

func TestServiceImports(t *testing.T) {
	l := parallel(t)
	operator := l.StartOperator(lab.NoElection)
	operator.WaitForTerm(1)
	backend := l.AddNode("n1", lab.NoAgent).RunPod("backend")
	l.ApplyPool("closed", "routed: {cidrs: [172.29.0.0/24]}")
	apply := func(name, annotations, spec string) {
		l.Apply(fmt.Sprintf("{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceImport, metadata: {name: %s, annotations: {%s}}, spec: {ports: [{port: 443}], %s}}",
			name, annotations, spec))
	}
	ipsOf := func(name string) string { return l.Kubectl("get", "serviceimport", name, "-o=jsonpath={.spec.ips[*]}") }
	const annotated = "mooring.dev/external-ip: 'true'"

	// The CRD comes after the operator.
	l.InstallServiceImports()
	apply("plain", "", "type: ClusterSetIP")
	apply("headless", annotated, "type: Headless")
	l.ApplyExample("multicluster/serviceimport.yaml")
	l.SetEndpoints(mcsv1beta1.LabelServiceName, "billing", backend)
	billing := fmt.Sprintf("LoadBalancer [172.31.0.7] [%s]", backend.IP)
	l.WaitForDerived("ServiceImport/default/billing", billing)

	for ips, reason := range map[string]v1alpha1.Reason{
		"172.31.0.7": v1alpha1.ReasonAddressClaimed, "8.8.8.8": v1alpha1.ReasonAddressNotFound,
		"172.29.0.1": v1alpha1.ReasonNamespaceNotSelected, "172.31.0.8, '2001:db8::1'": v1alpha1.ReasonInvalidRequest,
	} {
		apply("thief", annotated, "type: ClusterSetIP, ips: ["+ips+"]")
		l.WaitForEvent("thief", reason)
		l.WaitForDerived("ServiceImport/default/thief", "ClusterIP [] []")
	}

	// An edit that no Service could follow still ends the capture.
	apply("thief", annotated, "type: ClusterSetIP, ips: [172.31.0.20]")
	l.WaitForDerived("ServiceImport/default/thief", "LoadBalancer [172.31.0.20] []")
	l.Kubectl("patch", "serviceimport", "thief", "--type=merge", `-p={"spec":{"ips":["172.31.0.21"],"ports":[]}}`)
	l.WaitForEvent("thief", v1alpha1.ReasonServiceRefused)
	l.WaitForDerived("ServiceImport/default/thief", "LoadBalancer [] []")

	apply("open", annotated, "type: ClusterSetIP")
	l.WaitForDerived("ServiceImport/default/open", "ClusterIP [] []")
	derived, _ := l.DerivedOf("ServiceImport/default/open")
	l.Eventually(func() error { return lab.Equal("spec.ips", ipsOf("open"), derived[0].Spec.ClusterIP) })

	claim := l.ExternalIP("routed-172-31-0-7").Object().UID
	operator.Kill()
	operator.Start()
	l.Kubectl("annotate", "serviceimport", "open", v1alpha1.RequestAnnotation+"-")
	l.WaitForDerived("ServiceImport/default/open", "[]")
	l.Eventually(func() error { return lab.Equal("spec.ips", ipsOf("open"), "") })
	for name, want := range map[string]string{"plain": "[]", "headless": "[]", "billing": billing} {
		l.WaitForDerived("ServiceImport/default/"+name, want)
	}
	l.Check(lab.Equal("spec.ips", ipsOf("billing"), "172.31.0.7"), lab.Equal("the claim", l.ExternalIP("routed-172-31-0-7").Object().UID, claim))

	// An older release of the CRD has only v1alpha1.
	l.Kubectl("patch", "crd", mcsv1beta1.ServiceImportFullName, "--type=json", `-p=[{"op":"replace","path":"/spec/versions/1/served","value":false}]`)
	l.Check(lab.Equal("the served version", l.Kubectl("get", "crd", mcsv1beta1.ServiceImportFullName, "-o=jsonpath={.spec.versions[?(@.served==true)].name}"), "v1alpha1"))
	apply("old", annotated, "type: ClusterSetIP, ips: [172.31.0.9]")
	l.WaitForDerived("ServiceImport/default/old", "LoadBalancer [172.31.0.9] []")

	l.Kubectl("delete", "crd", mcsv1beta1.ServiceImportFullName)
	l.WaitForDerived("ServiceImport/default/billing", "[]")
	l.ExternalIP("routed-172-31-0-7").WaitGone()
}

func TestPublishedName(t *testing.T) {
	const owner = "ExternalIP//mail"
	l := parallel(t)
	denial := l.Cloud.Deny(allocations)
	l.StartOperator()
	n1 := l.AddNode("n1")
	l.ApplyExample("published.yaml")
	mail, service := l.ExternalIP("mail"), l.Service("mail")
	says := func(text string) {
		l.Eventually(func() error {
			got := l.Kubectl("get", "externalip", "mail", `-o=jsonpath={.status.conditions[?(@.type=="Published")]}`)
			return lab.Expect(strings.Contains(got, text), "the condition is %s, want %s", got, text)
		})
	}

	// The name is reserved before there is an address.
	l.WaitForDerived(owner, "ExternalNamemail.example.com [] []")
	l.Check(lab.Equal("the label", service.Object().Labels["team"], "post"), lab.Equal("the annotations that are not Mooring's", service.Object().Annotations[v1alpha1.WrittenAnnotationsAnnotation], ""))
	denial.Clear()
	mail.MoveTo(n1.Name)
	ip := mail.WaitReady()
	l.WaitForDerived(owner, fmt.Sprintf("ClusterIP [] [%s]", l.Cloud.Address(ip).Association.PrivateIP))
	published := service.Object()
	l.Check(
		lab.Equal("the cluster IP", published.Spec.ClusterIP, corev1.ClusterIPNone),
		lab.Equal("the hostname", published.Annotations["external-dns.alpha.kubernetes.io/hostname"], "mail.example.com"),
		lab.Equal("its target", published.Annotations["external-dns.alpha.kubernetes.io/target"], ip.String()),
		lab.Equal("its target under the newer prefix", published.Annotations["external-dns.kubernetes.io/target"], ip.String()),
	)

	mail.MoveTo("")
	l.WaitForDerived(owner, "ExternalNamemail.example.com [] []")
	mail.Edit(func(spec *lab.Spec) { spec.Publish.Address = v1alpha1.PublishPublic })
	l.Kubectl("label", "externalip", "mail", "team-", "tier=gold")
	l.WaitForDerived(owner, fmt.Sprintf("ClusterIP [] [%s]", ip))
	l.Eventually(func() error { return lab.Equal("the labels", fmt.Sprint(service.Object().Labels), "map[tier:gold]") })
	l.Check(lab.Equal("the Service's UID", service.Object().UID, published.UID))

	theirs := l.Expose("theirs", lab.OfClass(""))
	before := theirs.Object().ResourceVersion
	mail.Edit(func(spec *lab.Spec) { spec.Publish.Name = "theirs" })
	says("NameTaken")
	l.WaitForDerived(owner, "[]")
	l.Check(lab.Equal("their version", theirs.Object().ResourceVersion, before))
	theirs.Delete()
	says("Succeeded")

	mail.Edit(func(spec *lab.Spec) { spec.Publish.Namespace = "missing" })
	says(`namespaces \"missing\" not found`)
	mail.Delete().WaitGone()
	l.WaitForDerived(owner, "[]")
}
