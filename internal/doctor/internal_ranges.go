package doctor

import (
	"net/netip"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/unroutable"
)

const excludedRangesVariable = "AWS_VPC_K8S_CNI_EXCLUDE_SNAT_CIDRS"

// ExcludedRanges returns the IPv4 ranges that the VPC CNI lets pods reach from their own IPs, and that an
// agent must be told of.
func ExcludedRanges(cni *appsv1.DaemonSet) []netip.Prefix {
	excluded, _ := model.MainContainer(cni).Variable(excludedRangesVariable)
	return notCovered(parseRanges(excluded), nil)
}

// InternalRanges compares those ranges with the flags of Mooring's agents.
func InternalRanges(excluded []netip.Prefix, agents *appsv1.DaemonSet) Finding {
	internal := parseRanges(strings.Join(flagValues(model.MainContainer(agents), "--internal-cidrs"), ","))
	missing := notCovered(excluded, internal)
	if len(missing) == 0 {
		return Find(OK, cniSubject, "the agents know every range in %s", excludedRangesVariable)
	}
	return Find(Warning, cniSubject,
		"%s has %v, which a pod with an address would call from that address and not from its own IP; "+
			"unless they are the VPC's own, add them to the chart's agent.internalCIDRs",
		excludedRangesVariable, missing)
}

// parseRanges returns the IPv4 ranges in a list with commas, and skips anything else.
func parseRanges(list string) (ranges []netip.Prefix) {
	for text := range strings.SplitSeq(list, ",") {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil && prefix.Addr().Is4() {
			ranges = append(ranges, prefix.Masked())
		}
	}
	return ranges
}

// notCovered returns the ranges that have an IP which is neither unroutable nor in one of the others.
func notCovered(ranges, others []netip.Prefix) []netip.Prefix {
	internal := slices.Concat(unroutable.Ranges, others)
	slices.SortFunc(internal, func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })

	return slices.DeleteFunc(slices.Clone(ranges), func(wanted netip.Prefix) bool {
		next, end := bounds(wanted)
		for _, prefix := range internal {
			if from, to := bounds(prefix); from <= next {
				next = max(next, to)
			}
		}
		return next >= end
	})
}

// bounds returns an IPv4 range's first IP, and the one after its last, as numbers.
func bounds(prefix netip.Prefix) (first, end int64) {
	for _, octet := range prefix.Addr().As4() {
		first = first<<8 | int64(octet)
	}
	return first, first + 1<<(prefix.Addr().BitLen()-prefix.Bits())
}
