package lab

import (
	"io"
	"net/http"
)

// ProxyMode is a mode of kube-proxy.
type ProxyMode string

// The modes. The full lab can run only the first two.
const (
	IPTables ProxyMode = "iptables"
	NFTables ProxyMode = "nftables"
	IPVS     ProxyMode = "ipvs"
	// NoProxy stands for a node that has no kube-proxy.
	NoProxy ProxyMode = "none"
)

// proxyMetricsPort is where kube-proxy tells its mode.
const proxyMetricsPort = 10249

// serveProxyMode answers on a light lab's node as kube-proxy would.
func (n *Node) serveProxyMode(mode ProxyMode) {
	n.SetProxyMode(mode)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /proxyMode", func(w http.ResponseWriter, _ *http.Request) {
		current := *n.proxyMode.Load()
		if current == NoProxy {
			panic(http.ErrAbortHandler) // net/http's way to drop the connection.
		}
		_, _ = io.WriteString(w, string(current))
	})
	n.lab.serve(n.Net, loopback, proxyMetricsPort, mux)
}

// SetProxyMode changes what a light lab's node says of its kube-proxy.
func (n *Node) SetProxyMode(mode ProxyMode) { n.proxyMode.Store(&mode) }
