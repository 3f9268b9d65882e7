package contract

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const (
	unknownInterface  code = "InvalidNetworkInterfaceID.NotFound"
	unknownAttachment code = "InvalidAttachmentID.NotFound"
)

var interfaceAssumptions = []assumption{
	{
		name: "interface/token", basis: documented,
		statement: "creating an interface again with the same client token returns the first",
		check: func(s *session) {
			input := s.interfaceInput(s.createGroup())
			one, two := s.createInterfaceFrom(input), s.createInterfaceFrom(input)
			s.require(one == two, "it made both %s and %s", one.id, two.id)
		},
	},
	{
		name: "interface/idle-timeouts", basis: documented,
		statement: "an interface has the idle timeouts that it was created with",
		check: func(s *session) {
			const seconds = 3600
			input := s.interfaceInput(s.createGroup())
			input.ConnectionTrackingSpecification = &types.ConnectionTrackingSpecificationRequest{TcpEstablishedTimeout: new(int32(seconds))}
			eni := s.createInterfaceFrom(input)
			s.expectEventually("they are listed", func() bool {
				return aws.ToInt32(orEmpty(s.networkInterface(eni.id).ConnectionTrackingConfiguration).TcpEstablishedTimeout) == seconds
			})
		},
	},
	{
		name: "interface/limits", basis: unverified,
		statement: "an instance takes no more than DescribeInstanceTypes says, and refuses with codes that Mooring knows",
		check: func(s *session) {
			input := &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{instanceType}}
			limits := orEmpty(first(fetch(s, "describing the type", s.api.DescribeInstanceTypes, input).InstanceTypes).NetworkInfo)
			interfaces, ips := aws.ToInt32(first(limits.NetworkCards).MaximumNetworkInterfaces), aws.ToInt32(limits.Ipv4AddressesPerInterface)
			s.require(interfaces == interfacesPerInstance && ips == ipsPerInterface, "it gives %d interfaces of %d IPs", interfaces, ips)

			node := s.startNode()
			second, third := s.createInterface(node.group), s.createInterface(node.group)
			attachThird := func(device int32) request {
				return prepare(s, s.api.AttachNetworkInterface, attaching(third.id, node.id, device))
			}
			s.expect("attaching at an index that is taken", attachThird(0), invalidValue)
			s.attach(second.id, node.id)
			s.expect("attaching one too many", attachThird(2), "AttachmentLimitExceeded", invalidValue)
			s.expect("assigning one IP too many", s.assignRequest(second.id), "PrivateIpAddressLimitExceeded")
		},
	},
	{
		name: "interface/detached", basis: unverified,
		statement: "an attached interface cannot be deleted, a detached one keeps its address, and what is gone gives a NotFound",
		check: func(s *session) {
			node := s.startNode()
			address, eni := s.allocate(), s.createInterface(node.group)
			attachment := s.attach(eni.id, node.id)
			association := s.associate(address, eni.secondary)
			s.expectEventually("its attachment's ID finds it", func() bool {
				return len(s.interfaces(filters("attachment.attachment-id", attachment))) == 1
			})
			s.expect("deleting it while attached", s.deleteInterfaceRequest(eni.id), "InvalidNetworkInterface.InUse", invalidValue)

			s.detach(eni.id, attachment)
			s.pause()
			s.require(aws.ToString(s.address(address).AssociationId) == association, "detaching ended the association")
			s.expect("detaching it again", s.detachRequest(attachment), unknownAttachment, success)

			s.disassociate(address, association)
			s.expect("deleting it", s.deleteInterfaceRequest(eni.id), success)
			s.await("it has gone", func() bool { return s.networkInterface(eni.id).NetworkInterfaceId == nil })
			s.expect("deleting it again", s.deleteInterfaceRequest(eni.id), unknownInterface)
		},
	},
}
