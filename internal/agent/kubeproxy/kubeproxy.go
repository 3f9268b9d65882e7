// Package kubeproxy finds out whether the node's kube-proxy can serve a Service's Elastic IP. That takes a
// kube-proxy that translates a packet before it is routed, which it does in its iptables and nftables modes.
//
// Start reading at Monitor.Status.
package kubeproxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/problem"
)

// DefaultAddress is where kube-proxy serves its metrics and its mode, unless it is told otherwise.
const DefaultAddress = "127.0.0.1:10249"

const (
	// askInterval is the time between questions while all is well.
	askInterval = 10 * time.Second
	askTimeout  = time.Second
	// restartGrace is how long an answer stands while none follows. kube-proxy's rules go on working while
	// it restarts or is upgraded.
	restartGrace = 2 * time.Minute
	// maxModeLength bounds what is read, since any program may listen on the port.
	maxModeLength = 32
)

// Status is what is known of the node's kube-proxy.
type Status struct {
	// Problem says why a Service's address cannot answer on the node, and is nil if it can.
	Problem *v1alpha1.Problem
	// Unknown is true if kube-proxy has never answered this process. Something else may then be serving in
	// its place, or it may listen elsewhere.
	Unknown bool
}

// Monitor asks kube-proxy for its mode. It must be used by one goroutine at a time.
type Monitor struct {
	// Address is kube-proxy's metricsBindAddress. If it is empty, the node is taken to be served.
	Address string
	Client  *http.Client

	// mode is the last answer, which came at answeredAt.
	mode       string
	answeredAt time.Time
}

// Status asks kube-proxy, unless it has lately given a good answer.
func (m *Monitor) Status() Status {
	if m.Address == "" {
		return Status{}
	}
	if time.Since(m.answeredAt) >= askInterval || !translatesBeforeRouting(m.mode) {
		if mode, err := m.ask(); err == nil {
			m.mode = mode
			m.answeredAt = time.Now()
		}
	}

	switch {
	case time.Since(m.answeredAt) >= restartGrace:
		return Status{
			Unknown: m.answeredAt.IsZero(),
			Problem: problem.New(v1alpha1.ReasonNoServiceProxy,
				"no kube-proxy answers at %s on the node; run it in iptables or nftables mode, "+
					"or give the agent its metrics address with --kube-proxy-address", m.Address),
		}
	case !translatesBeforeRouting(m.mode):
		return Status{Problem: problem.New(v1alpha1.ReasonNoServiceProxy,
			"the node's kube-proxy runs in %q mode; a Service's Elastic IP needs iptables or nftables mode", m.mode)}
	default:
		return Status{}
	}
}

func translatesBeforeRouting(mode string) bool { return mode == "iptables" || mode == "nftables" }

func (m *Monitor) ask() (mode string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.Address+"/proxyMode", nil)
	if err != nil {
		return "", err
	}
	response, err := m.Client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the answer is %s", response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxModeLength))
	return string(body), err
}
