package kubeproxy

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// fakeProxy answers with its mode, and refuses the connection while it has none.
type fakeProxy struct {
	mode      string
	questions int
}

func (p *fakeProxy) RoundTrip(*http.Request) (*http.Response, error) {
	p.questions++
	if p.mode == "" {
		return nil, errors.New("connection refused")
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(p.mode))}, nil
}

func TestStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proxy := &fakeProxy{}
		monitor := &Monitor{Address: DefaultAddress, Client: &http.Client{Transport: proxy}}

		for _, step := range []struct {
			what, mode  string
			after       time.Duration
			wantProblem string
			wantUnknown bool
		}{
			{what: "it has yet to start", wantProblem: "no kube-proxy answers", wantUnknown: true},
			{what: "it starts", mode: "nftables"},
			{what: "it restarts", after: time.Minute},
			{what: "it is back in another mode", mode: "ipvs", after: askInterval, wantProblem: `"ipvs" mode`},
			{what: "it restarts in that mode", wantProblem: `"ipvs" mode`},
			{what: "the mode is corrected", mode: "iptables"},
			{what: "it is removed", after: restartGrace, wantProblem: "no kube-proxy answers"},
		} {
			proxy.mode = step.mode
			time.Sleep(step.after)

			status := monitor.Status()
			message := ""
			if status.Problem != nil {
				message = status.Problem.Message
			}
			if (message == "") != (step.wantProblem == "") || !strings.Contains(message, step.wantProblem) || status.Unknown != step.wantUnknown {
				t.Errorf("when %s, the problem is %q and Unknown is %v", step.what, message, status.Unknown)
			}
		}
	})
}

func TestMonitorWithNoAddressAsksNothing(t *testing.T) {
	proxy := &fakeProxy{}
	monitor := &Monitor{Client: &http.Client{Transport: proxy}}

	if status := monitor.Status(); status != (Status{}) || proxy.questions > 0 {
		t.Errorf("the status is %+v after %d questions", status, proxy.questions)
	}
}
