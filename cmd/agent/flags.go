package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/mooring-eip/mooring/internal/agent/kubeproxy"
	"github.com/mooring-eip/mooring/internal/presence"
)

// options holds the values of the agent's own flags.
type options struct {
	nodeName         string
	probePort        uint16
	kubeProxyAddress string
	internalCIDRs    []string

	// internalRanges is internalCIDRs, once validate has parsed those.
	internalRanges []netip.Prefix
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.nodeName, "node-name", os.Getenv("NODE_NAME"),
		"name of this node's Node object (default $NODE_NAME)")
	flags.Uint16Var(&o.probePort, "probe-port", presence.DefaultProbePort,
		"TCP port on which the operator's probes are greeted; it must match the operator's --probe-port")
	flags.StringVar(&o.kubeProxyAddress, "kube-proxy-address", kubeproxy.DefaultAddress,
		"IP and port of kube-proxy's metrics, where it is asked for its mode; if empty, it is not asked")
	flags.StringSliceVar(&o.internalCIDRs, "internal-cidrs", nil,
		"IPv4 ranges, besides the private ones and the VPC's, that a pod with an address reaches from its own IP")
}

func (o *options) validate() error {
	if o.probePort == 0 {
		return errors.New("--probe-port must be from 1 to 65535")
	}
	if o.nodeName == "" {
		return errors.New("--node-name or NODE_NAME is required")
	}
	if faults := content.IsDNS1123Subdomain(o.nodeName); len(faults) > 0 {
		return fmt.Errorf("--node-name %q is not a node's name: %s", o.nodeName, strings.Join(faults, "; "))
	}
	if _, err := netip.ParseAddrPort(o.kubeProxyAddress); err != nil && o.kubeProxyAddress != "" {
		return fmt.Errorf("--kube-proxy-address %q is not an IP and a port, such as %s",
			o.kubeProxyAddress, kubeproxy.DefaultAddress)
	}
	for _, cidr := range o.internalCIDRs {
		prefix, err := parseInternalRange(cidr)
		if err != nil {
			return fmt.Errorf("--internal-cidrs has %q, which %w", cidr, err)
		}
		o.internalRanges = append(o.internalRanges, prefix)
	}
	return nil
}

func parseInternalRange(cidr string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(cidr))
	switch {
	case err != nil || !prefix.Addr().Is4():
		return netip.Prefix{}, errors.New("is not an IPv4 range, such as 198.51.100.0/24")
	case prefix.Bits() == 0:
		return netip.Prefix{}, errors.New("would keep every pod from sending from its address")
	default:
		return prefix.Masked(), nil
	}
}
