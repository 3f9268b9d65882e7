//go:build externaldns

// Package externaldns runs the real external-dns beside Mooring, in the light lab.
package externaldns

import (
	"context"
	"net/netip"
	"os"
	"testing"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/lab/sandbox"
	"github.com/mooring-eip/mooring/test/lab/tools"
)

func TestMain(m *testing.M) { os.Exit(sandbox.Main(sandbox.Config{Prepare: prepare}, m.Run)) }

// prepare builds external-dns, unless it is on PATH. It runs outside the sandbox, where Go can fetch modules.
func prepare() ([]*os.File, error) {
	if len(tools.Missing([]string{"external-dns"})) > 0 {
		if err := tools.Build(context.Background(), "external-dns"); err != nil {
			return nil, err
		}
	}
	return lab.Prepare()
}

// external-dns reads one prefix. The first is its default up to v0.21, and the second from v0.22.
var prefixes = []string{"external-dns.alpha.kubernetes.io/", "external-dns.kubernetes.io/"}

func TestExternalDNSFindsOnlyPublicIPs(t *testing.T) {
	l := lab.New(t)
	l.Kubectl("apply", "--validate=false", "-f", l.Path("test", "externaldns", "testdata", "gateway-crd.yaml"))
	l.Kubectl("wait", "--for=condition=Established", "crd/gateways.networking.istio.io")
	l.ApplyPool("p", "allocate: {}, namespaceSelector: {}")
	l.StartOperator()
	l.AddNode("n1")

	mail := l.Create("mail", lab.Spec{NodeName: "n1", Publish: &v1alpha1.Publication{
		Namespace: "default", Name: "mail", Hostname: "mail.example.com", Address: v1alpha1.PublishPrivate,
	}})
	shop := l.Expose("shop", lab.FromPool("p"),
		lab.Annotated(prefixes[0]+"hostname", "shop.example.com"), lab.Annotated(prefixes[1]+"hostname", "shop.example.com"))
	l.Apply(`{apiVersion: networking.istio.io/v1, kind: Gateway, metadata: {name: gateway},
		spec: {selector: {app: shop}, servers: [{hosts: [gateway.example.com], port: {number: 443, name: web, protocol: TLS}}]}}`)
	mailIP, shopIP := mail.WaitReady(), shop.WaitReady()

	var readers []lab.ExternalDNS
	for _, prefix := range prefixes {
		// The template names every load balancer that has no hostname, as the derived Service has none.
		readers = append(readers, l.StartExternalDNS("--annotation-prefix="+prefix,
			"--source=service", "--source=istio-gateway", "--fqdn-template={{.Name}}.lb.example.com"))
	}
	waitForZone := func(want map[string]netip.Addr) {
		for i, reader := range readers {
			t.Log("Reading the zone of", prefixes[i])
			l.Eventually(func() error { return reader.Has(want) })
		}
	}
	waitForZone(map[string]netip.Addr{"mail": mailIP, "shop": shopIP, "gateway": shopIP})

	mail.Edit(func(spec *lab.Spec) { spec.Publish.Hostname = "post.example.com" })
	shop.Delete()
	waitForZone(map[string]netip.Addr{"post": mailIP})
}
