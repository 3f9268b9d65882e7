package contract

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

const unknownGroup code = "InvalidGroup.NotFound"

var groupAssumptions = []assumption{
	{
		name: "group/new", basis: documented,
		statement: "a new group admits nothing, and has egress rules that can be revoked as they are listed",
		check: func(s *session) {
			id := s.createGroup()
			s.expectEventually("it has egress rules, and no others", func() bool {
				group := s.group(id)
				return len(group.IpPermissions) == 0 && len(group.IpPermissionsEgress) > 0
			})
			input := &ec2.RevokeSecurityGroupEgressInput{GroupId: &id, IpPermissions: s.group(id).IpPermissionsEgress}
			s.expect("revoking them", prepare(s, s.api.RevokeSecurityGroupEgress, input), success)
			s.expectEventually("they have gone", func() bool { return len(s.group(id).IpPermissionsEgress) == 0 })
		},
	},
	{
		name: "group/duplicate-rule", basis: unverified,
		statement: "one duplicate among new rules has all of them refused",
		check: func(s *session) {
			group := s.createGroup()
			s.do("adding a rule", s.authorizeRequest(group, 80))
			s.await("it is listed", func() bool { return len(s.group(group).IpPermissions) == 1 })
			s.expect("adding it again, after a new one", s.authorizeRequest(group, 81, 80), "InvalidPermission.Duplicate")
			s.expect("adding the new one alone", s.authorizeRequest(group, 81), success)
		},
	},
	{
		name: "group/absent-rule", basis: documented,
		statement: "revoking a rule that is absent succeeds or gives InvalidPermission.NotFound",
		check: func(s *session) {
			s.expect("revoking it", s.revokeRequest(s.createGroup(), 80), success, "InvalidPermission.NotFound")
		},
	},
	{
		name: "group/replaced-list", basis: documented,
		statement: "setting an interface's groups replaces the whole list",
		check: func(s *session) {
			eni, other := s.createInterface(s.createGroup()), s.createGroup()
			s.expect("setting them", s.regroupRequest(eni.id, other), success)
			s.expectEventually("it is in only the new group", func() bool {
				groups := first(s.interfaces(filters("group-id", other))).Groups
				return len(groups) == 1 && aws.ToString(groups[0].GroupId) == other
			})
		},
	},
	{
		name: "group/deleted", basis: documented,
		statement: "deleting a group gives DependencyViolation while it is in use, and InvalidGroup.NotFound once it is gone",
		check: func(s *session) {
			used, unused := s.createGroup(), s.createGroup()
			s.createInterface(used)
			s.expect("deleting one that is in use", s.deleteGroupRequest(used), "DependencyViolation")
			s.do("deleting the other", s.deleteGroupRequest(unused))
			s.await("it has gone", func() bool { return s.group(unused).GroupId == nil })
			s.expect("deleting it again", s.deleteGroupRequest(unused), unknownGroup)
		},
	},
}
