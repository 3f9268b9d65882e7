package contract

import (
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/mooring-eip/mooring/internal/model"
)

var readAssumptions = []assumption{
	{
		name: "read/lag", basis: unverified,
		statement: "a listing of addresses shows a change within " + model.SettleTime.String(),
		check: func(s *session) {
			address, eni := s.allocate(), s.createInterface(s.createGroup())
			timeUntil := func(what string, shows func() bool) {
				began := time.Now()
				s.expectEventually(what+" is listed", shows)
				lag := time.Since(began).Round(time.Millisecond)
				s.note("%s was listed after %v", what, lag)
				s.require(lag <= model.SettleTime, "that is too late")
			}

			association := fetch(s, "associating", s.api.AssociateAddress, associating(address, eni.primary)).AssociationId
			timeUntil("an association", func() bool { return len(s.addresses(filters("association-id", *association))) == 1 })
			s.do("disassociating", s.disassociateRequest(*association))
			timeUntil("its end", func() bool { return s.isFree(address) })
			s.do("releasing", s.releaseRequest(address))
			timeUntil("a release", func() bool { return s.address(address).AllocationId == nil })
		},
	},
	{
		name: "read/unknown-id", basis: unverified,
		statement: "one unknown ID fails a whole listing, while a filter by the same IDs returns the rest",
		check: func(s *session) {
			kept, gone := s.allocate(), s.allocate()
			s.release(gone)
			s.pause()
			byID := &ec2.DescribeAddressesInput{AllocationIds: []string{kept, gone}}
			s.expect("listing by ID", prepare(s, s.api.DescribeAddresses, byID), unknownAllocation)
			s.expectEventually("the filter finds the other", func() bool {
				return len(s.addresses(filters("allocation-id", kept, gone))) == 1
			})
		},
	},
	{
		name: "read/wildcards", basis: documented,
		statement: "a * in a filter is a wildcard, unless a backslash comes before it",
		check: func(s *session) {
			const key = "mooring.dev/contract-pattern"
			for _, value := range []string{"a*", "ab"} {
				s.allocateWith([]types.Tag{{Key: new(key), Value: &value}})
			}
			count := func(pattern string) int {
				return len(s.addresses(slices.Concat(filters("tag:"+RunTag, s.id), filters("tag:"+key, pattern))))
			}
			s.expectEventually("a* matches both, and escaped only itself", func() bool {
				return count("a*") == 2 && count(`a\*`) == 1
			})
		},
	},
	{
		name: "read/quota", basis: documented,
		statement: "the account's attributes give its quota of Elastic IPs",
		check: func(s *session) {
			attributes := fetch(s, "reading them", s.api.DescribeAccountAttributes, nil).AccountAttributes
			i := slices.IndexFunc(attributes, func(a types.AccountAttribute) bool {
				return aws.ToString(a.AttributeName) == "vpc-max-elastic-ips"
			})
			s.require(i >= 0, "there is no attribute vpc-max-elastic-ips")
			quota, err := strconv.Atoi(aws.ToString(first(attributes[i].AttributeValues).AttributeValue))
			s.require(err == nil, "the quota is no number: %v", err)
			s.note("the quota is %d; compare that with the console's Service Quotas", quota)
		},
	},
	{
		name: "read/route-table", basis: documented,
		statement: "a subnet's route table is the one associated with it, or else its VPC's main one",
		check: func(s *session) {
			tables := func(by []types.Filter) []types.RouteTable {
				return fetch(s, "listing route tables", s.api.DescribeRouteTables, &ec2.DescribeRouteTablesInput{Filters: by}).RouteTables
			}
			found := tables(filters("association.subnet-id", s.subnet))
			s.note("the subnet has a table of its own: %t", len(found) > 0)
			if len(found) == 0 {
				found = tables(slices.Concat(filters("vpc-id", s.vpc), filters("association.main", "true")))
			}
			s.require(len(found) == 1, "%d tables were found", len(found))
			s.require(slices.ContainsFunc(found[0].Routes, func(route types.Route) bool {
				return aws.ToString(route.DestinationCidrBlock) == "0.0.0.0/0"
			}), "the table has no default route")
		},
	},
}
