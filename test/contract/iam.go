package contract

import (
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"

	"github.com/mooring-eip/mooring/pkg/eip"
)

// In these checks the operator has deploy/iam/operator.json. Any call of its own that is denied breaks the assumption,
// unless the check expects that. They find what no evaluator of policies can: which resources EC2 checks for a call.
var iamAssumptions = []assumption{
	{
		name: "iam/addresses", basis: unverified, needsOperator: true,
		statement: "the operator's policy covers an address's whole life on a node",
		check: func(s *session) {
			node, operator := s.startNode(), s.asOperator()
			address := operator.allocate()
			operator.disassociate(address, operator.associate(address, node.eni.primary))
			operator.release(address)
		},
	},
	{
		name: "iam/firewalls", basis: unverified, needsOperator: true,
		statement: "the operator's policy covers a group's whole life on a node's own interface",
		check: func(s *session) {
			node, operator := s.startNode(), s.asOperator()
			group := operator.createGroup()
			operator.do("adding a rule", operator.authorizeRequest(group, 80))
			operator.do("joining the group", operator.regroupRequest(node.eni.id, node.group, group))
			operator.do("revoking the rule", operator.revokeRequest(group, 80))
			operator.do("leaving the group", operator.regroupRequest(node.eni.id, node.group))
			s.await("it is unused", func() bool { return len(s.interfaces(filters("group-id", group))) == 0 })
			operator.do("deleting the group", operator.deleteGroupRequest(group))
		},
	},
	{
		name: "iam/interfaces", basis: unverified, needsOperator: true,
		statement: "the operator's policy covers a dedicated interface's whole life",
		check: func(s *session) {
			node, operator := s.startNode(), s.asOperator()
			eni := operator.createInterface(operator.createGroup())
			attachment := operator.attach(eni.id, node.id)
			operator.do("having it end with its instance", operator.deleteOnTerminationRequest(eni.id, attachment))
			operator.do("unassigning an IP", operator.unassignRequest(eni.secondary))
			s.await("the IP has gone", func() bool { return len(s.networkInterface(eni.id).PrivateIpAddresses) == 1 })
			operator.do("assigning one", operator.assignRequest(eni.id))
			operator.detach(eni.id, attachment)
			operator.do("deleting it", operator.deleteInterfaceRequest(eni.id))
		},
	},
	{
		name: "iam/others", basis: unverified, needsOperator: true,
		statement: "the operator reaches no address without the cluster's tag, can tag nothing that exists, and a denial names the role",
		check: func(s *session) {
			foreign, eni, operator := s.allocateWith(nil), s.createInterface(s.createGroup()), s.asOperator()
			operator.expect("associating it", operator.associateRequest(foreign, eni.primary), unauthorized)
			tagging := &ec2.CreateTagsInput{Resources: []string{foreign}, Tags: ofCluster}
			operator.expect("tagging it", prepare(s, operator.api.CreateTags, tagging), unauthorized)
			untagged := &ec2.AllocateAddressInput{Domain: types.DomainTypeVpc, DryRun: new(true)}
			operator.expect("a dry run of allocating with no tag", prepare(s, operator.api.AllocateAddress, untagged), unauthorized)

			var denial error
			operator.expect("releasing it", func() error {
				denial = operator.releaseRequest(foreign)()
				return denial
			}, unauthorized)
			answer, _ := errors.AsType[smithy.APIError](denial)
			role := (&eip.Error{Message: answer.ErrorMessage()}).Role()
			s.require(role != "", "the message names no role: %s", answer.ErrorMessage())
			s.note("the role is %s", role)
		},
	},
	{
		name: "iam/gone", basis: unverified, needsOperator: true,
		statement: "under the operator's policy, removing what is gone gives a NotFound or UnauthorizedOperation",
		check: func(s *session) {
			address, unused, eni := s.allocate(), s.createGroup(), s.createInterface(s.createGroup())
			association := s.associate(address, eni.primary)
			s.disassociate(address, association)
			s.release(address)
			s.do("deleting the interface", s.deleteInterfaceRequest(eni.id))
			s.do("deleting the group", s.deleteGroupRequest(unused))
			s.pause()

			operator := s.asOperator()
			operator.expect("an association", operator.disassociateRequest(association), unauthorized, unknownAssociation, success)
			operator.expect("an address", operator.releaseRequest(address), unauthorized, unknownAllocation, unknownAddress, "AuthFailure")
			operator.expect("an interface", operator.deleteInterfaceRequest(eni.id), unauthorized, unknownInterface)
			operator.expect("a group", operator.deleteGroupRequest(unused), unauthorized, unknownGroup)
		},
	},
}
