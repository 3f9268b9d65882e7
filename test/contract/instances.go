package contract

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const incorrectState code = "IncorrectInstanceState"

var instanceAssumptions = []assumption{
	{
		name: "instance/pending", basis: unverified,
		statement: "an instance that has just been launched takes an address, or refuses with a code that Mooring waits out",
		check: func(s *session) {
			address := s.allocate()
			primary := s.launch(s.createGroup()).NetworkInterfaces[0]
			s.expect("associating at once", s.associateRequest(address, target{*primary.NetworkInterfaceId, *primary.PrivateIpAddress}),
				success, incorrectState, "InvalidInstanceID", unknownInterface)
		},
	},
	{
		name: "instance/public-ip", basis: unverified,
		statement: `an automatic public IP is owned by "amazon", and only an address on the primary IP replaces it`,
		check: func(s *session) {
			node, onSecondary, onPrimary := s.startNode(), s.allocate(), s.allocate()
			public := func() (ip, owner string) {
				instance := s.instance(node.id)
				return aws.ToString(instance.PublicIpAddress), aws.ToString(orEmpty(first(instance.NetworkInterfaces).Association).IpOwnerId)
			}
			var automatic string
			s.expectEventually("it has a public IP of Amazon's", func() bool {
				ip, owner := public()
				automatic = ip
				return ip != "" && owner == "amazon"
			})

			s.associate(onSecondary, node.eni.secondary)
			s.pause()
			ip, _ := public()
			s.require(ip == automatic, "an address on the secondary IP changed the public IP from %s to %q", automatic, ip)

			s.associate(onPrimary, node.eni.primary)
			s.expectEventually("the address is its public IP, and not Amazon's", func() bool {
				ip, owner := public()
				return ip == aws.ToString(s.address(onPrimary).PublicIp) && owner != "amazon"
			})
		},
	},
	{
		name: "instance/stopped", basis: unverified,
		statement: "a stopped instance keeps its address, and can lose it and take it again",
		check: func(s *session) {
			node, address := s.startNode(), s.allocate()
			association := s.associate(address, node.eni.primary)
			s.do("stopping", prepare(s, s.api.StopInstances, &ec2.StopInstancesInput{InstanceIds: []string{node.id}}))
			s.await("it has stopped", func() bool { return s.isIn(node.id, types.InstanceStateNameStopped) })
			s.pause()
			s.require(aws.ToString(s.address(address).AssociationId) == association, "stopping ended the association")

			s.expect("disassociating", s.disassociateRequest(association), success)
			s.await("the address is free", func() bool { return s.isFree(address) })
			s.expect("associating", s.associateRequest(address, node.eni.primary), success)
		},
	},
	{
		name: "instance/terminated", basis: unverified,
		statement: "a terminated instance is still described, its address is free, and an added interface ends with it only if told to",
		check: func(s *session) {
			node, address := s.startNode(), s.allocate()
			added := s.createInterface(node.group)
			attachment := s.attach(added.id, node.id)
			endsWithInstance := func() bool { return aws.ToBool(s.attachmentOf(added.id).DeleteOnTermination) }
			s.require(!endsWithInstance(), "the added interface is deleted on termination by default")
			s.expect("changing that", s.deleteOnTerminationRequest(added.id, attachment), success)
			s.expectEventually("the change is listed", endsWithInstance)
			s.associate(address, node.eni.primary)

			s.do("terminating", prepare(s, s.api.TerminateInstances, &ec2.TerminateInstancesInput{InstanceIds: []string{node.id}}))
			s.expectEventually("it is listed as terminated", func() bool { return s.isIn(node.id, types.InstanceStateNameTerminated) })
			s.expect("describing it by ID", s.describeRequest(node.id), success)
			s.expectEventually("the address is free", func() bool { return s.isFree(address) })
			s.expectEventually("both interfaces have gone", func() bool {
				return len(s.interfaces(filters("network-interface-id", node.eni.id, added.id))) == 0
			})
			s.expect("associating with it", s.associateRequest(address, node.eni.primary), unknownInterface, incorrectState)
		},
	},
	{
		name: "instance/unknown", basis: documented,
		statement: "describing an instance that does not exist gives a code that Mooring takes as absent",
		check: func(s *session) {
			s.expect("describing it", s.describeRequest("i-00000000000000000"), "InvalidInstanceID.NotFound", "InvalidInstanceID.Malformed")
		},
	},
}

func (s *session) describeRequest(instance string) request {
	return prepare(s, s.api.DescribeInstances, &ec2.DescribeInstancesInput{InstanceIds: []string{instance}})
}
