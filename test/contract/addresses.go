package contract

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

const (
	alreadyAssociated  code = "Resource.AlreadyAssociated"
	unknownAssociation code = "InvalidAssociationID.NotFound"
	unknownAllocation  code = "InvalidAllocationID.NotFound"
	unknownAddress     code = "InvalidAddressID.NotFound"
	invalidValue       code = "InvalidParameterValue"
	dryRunPassed       code = "DryRunOperation"
)

var addressAssumptions = []assumption{
	{
		name: "address/tagged", basis: documented,
		statement: "an address can be found by the tags that it was allocated with",
		check: func(s *session) {
			id := s.allocate()
			s.expectEventually("the tag finds it, with its IP and its border group", func() bool {
				found := first(s.addresses(filters("tag:"+RunTag, s.id)))
				return aws.ToString(found.AllocationId) == id && found.PublicIp != nil && found.NetworkBorderGroup != nil
			})
		},
	},
	{
		name: "address/detached-target", basis: unverified,
		statement: "an interface that is on no instance takes one address on each of its IPs",
		check: func(s *session) {
			one, two, eni := s.allocate(), s.allocate(), s.createInterface(s.createGroup())
			s.expect("associating with the primary IP", s.associateRequest(one, eni.primary), success)
			s.expect("associating with the secondary IP", s.associateRequest(two, eni.secondary), success)
			s.expectEventually("both are listed on it", func() bool {
				return len(s.addresses(filters("network-interface-id", eni.id))) == 2
			})
		},
	},
	{
		name: "address/held", basis: documented,
		statement: "AllowReassociation=false takes no address from its holder",
		check: func(s *session) {
			address, group := s.allocate(), s.createGroup()
			holder, rival := s.createInterface(group), s.createInterface(group)
			s.associate(address, holder.primary)
			s.expect("associating it elsewhere", s.associateRequest(address, rival.primary), alreadyAssociated)
		},
	},
	{
		name: "address/displaced", basis: unverified,
		statement: "AllowReassociation=false does not protect the target, whose address is silently detached and stays allocated",
		check: func(s *session) {
			occupant, newcomer, eni := s.allocate(), s.allocate(), s.createInterface(s.createGroup())
			s.associate(occupant, eni.primary)
			s.expect("associating with an occupied target", s.associateRequest(newcomer, eni.primary), success)
			s.expectEventually("the occupant is free", func() bool { return s.isFree(occupant) })
		},
	},
	{
		name: "address/repeated", basis: unverified,
		statement: "repeating an association succeeds or gives Resource.AlreadyAssociated, and the address stays",
		check: func(s *session) {
			address, eni := s.allocate(), s.createInterface(s.createGroup())
			before := s.associate(address, eni.primary)
			s.expect("repeating it", s.associateRequest(address, eni.primary), success, alreadyAssociated)
			s.pause()
			after := s.address(address)
			s.require(aws.ToString(after.PrivateIpAddress) == eni.primary.ip, "the address has left its target")
			s.note("the association's ID is kept: %t", aws.ToString(after.AssociationId) == before)
		},
	},
	{
		name: "address/stale-association", basis: unverified,
		statement: "each association has a new ID, even on the same target, and an old ID detaches nothing",
		check: func(s *session) {
			address, eni := s.allocate(), s.createInterface(s.createGroup())
			old := s.associate(address, eni.primary)
			s.disassociate(address, old)
			current := s.associate(address, eni.primary)
			s.require(current != old, "the ID %s was used again", old)

			s.expect("disassociating the old ID", s.disassociateRequest(old), success, unknownAssociation)
			s.pause()
			s.require(aws.ToString(s.address(address).AssociationId) == current, "the old ID ended the new association")
		},
	},
	{
		name: "address/released-in-use", basis: documented,
		statement: "releasing an associated address succeeds or gives InvalidIPAddress.InUse, so it is no safety check",
		check: func(s *session) {
			address := s.allocate()
			s.associate(address, s.createInterface(s.createGroup()).primary)
			s.expect("releasing it", s.releaseRequest(address), success, "InvalidIPAddress.InUse")
		},
	},
	{
		name: "address/released-twice", basis: unverified,
		statement: "releasing an address again gives a NotFound, or AuthFailure",
		check: func(s *session) {
			address := s.allocate()
			s.release(address)
			s.expect("releasing it again", s.releaseRequest(address), unknownAllocation, unknownAddress, "AuthFailure")
		},
	},
	{
		name: "address/unassigned", basis: unverified,
		statement: "unassigning an IP detaches its address, and doing so again gives InvalidParameterValue",
		check: func(s *session) {
			address, eni := s.allocate(), s.createInterface(s.createGroup())
			s.associate(address, eni.secondary)
			s.expect("unassigning", s.unassignRequest(eni.secondary), success)
			s.expectEventually("the address is free", func() bool { return s.isFree(address) })
			s.await("the IP has gone", func() bool { return len(s.networkInterface(eni.id).PrivateIpAddresses) == 1 })
			s.expect("unassigning again", s.unassignRequest(eni.secondary), invalidValue)
		},
	},
	{
		name: "address/dry-run", basis: documented,
		statement: "a dry run that is allowed gives DryRunOperation, and changes nothing",
		check: func(s *session) {
			address := s.allocate()
			input := &ec2.ReleaseAddressInput{AllocationId: &address, DryRun: new(true)}
			s.expect("a dry run of its release", prepare(s, s.api.ReleaseAddress, input), dryRunPassed)
			s.expect("its real release", s.releaseRequest(address), success)
		},
	},
}
