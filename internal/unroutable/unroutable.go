// Package unroutable lists the ranges where a public address means nothing. Clusters, peered VPCs and VPNs
// live in them. The agent leaves a pod's traffic to them alone, and the doctor must know that it does.
package unroutable

import "net/netip"

// Ranges must not be modified.
var Ranges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("169.254.0.0/16"),
	netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("224.0.0.0/3"),
}
