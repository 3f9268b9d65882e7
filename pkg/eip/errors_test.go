package eip_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/mooring-eip/mooring/pkg/eip"
	"github.com/mooring-eip/mooring/test/sim"
	"github.com/mooring-eip/mooring/test/sim/simtest"
)

func TestCodesAreClassedWithTheirKin(t *testing.T) {
	for code, want := range map[string]eip.Class{
		"InvalidClientTokenId":                   eip.Denied,
		"SignatureDoesNotMatch":                  eip.Denied,
		"OptInRequired":                          eip.Denied,
		"PendingVerification":                    eip.Denied,
		"Blocked":                                eip.Denied,
		"RequestExpired":                         eip.Denied,
		"SecurityGroupsPerInstanceLimitExceeded": eip.GroupQuotaExceeded,
		"InvalidSecurityGroupID.NotFound":        eip.NotFound,
	} {
		cloud, client := start(t)
		cloud.Fail(sim.Match{}, http.StatusBadRequest, code)
		if _, err := client.Addresses(t.Context()); eip.ClassOf(err) != want {
			t.Errorf("%s is %s, want %s", code, eip.ClassOf(err), want)
		}
	}
}

func TestACallThatGotNoConnectionWasNotSent(t *testing.T) {
	down := httptest.NewServer(nil)
	down.Close()
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
	}))
	defer refusing.Close()
	untrusted := httptest.NewUnstartedServer(sim.New().EC2())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()

	for name, proxy := range map[string]*url.URL{
		"the proxy is down":              {Scheme: "http", Host: down.Listener.Addr().String()},
		"the proxy refuses the tunnel":   {Scheme: "http", Host: refusing.Listener.Addr().String()},
		"the certificate is not trusted": nil,
	} {
		config := simtest.Config(t, sim.New(), "")
		config.BaseEndpoint = &untrusted.URL
		config.HTTPClient = awshttp.NewBuildableClient().
			WithTransportOptions(func(transport *http.Transport) { transport.Proxy = http.ProxyURL(proxy) })

		_, err := eip.NewClient(config).Allocate(t.Context(), eip.AllocateRequest{})

		if eip.ClassOf(err) != eip.Unreachable {
			t.Errorf("%s: got %v, want it Unreachable", name, err)
		}
	}
}
