package doctor

import (
	"errors"
	"slices"
	"strings"

	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// CoreActions are the EC2 actions that every installation's operator needs.
var CoreActions = []eip.Action{
	eip.DescribeAddresses,
	eip.DescribeInstances,
	eip.DescribeRouteTables,
	eip.AllocateAddress,
	eip.AssociateAddress,
	eip.DisassociateAddress,
	eip.ReleaseAddress,
}

// OptionalActions are those that the operator needs only for Secondary addresses and firewalls.
var OptionalActions = []eip.Action{
	eip.DescribeInstanceTypes,
	eip.DescribeNetworkInterfaces,
	eip.DescribeSecurityGroups,
	eip.CreateSecurityGroup,
	eip.DeleteSecurityGroup,
	eip.AuthorizeSecurityGroupIngress,
	eip.RevokeSecurityGroupIngress,
	eip.RevokeSecurityGroupEgress,
	eip.UpdateSecurityGroupRuleDescriptionsIngress,
	eip.ModifyNetworkInterfaceAttribute,
	eip.CreateNetworkInterface,
	eip.AttachNetworkInterface,
	eip.DetachNetworkInterface,
	eip.DeleteNetworkInterface,
	eip.AssignPrivateIPAddresses,
	eip.UnassignPrivateIPAddresses,
}

// Permissions judges the outcome of each action's dry run. A dry run that fails is
// only a warning if nothing in the cluster needs the action.
func Permissions(outcomes map[eip.Action]error, needed func(eip.Action) bool) []Finding {
	const subject = "permissions"
	var (
		findings         []Finding
		allowed, untried []string
	)
	for _, action := range slices.Concat(CoreActions, OptionalActions) {
		err := outcomes[action]
		switch {
		case err == nil:
			allowed = append(allowed, string(action))
		case errors.Is(err, eip.ErrNotTried):
			untried = append(untried, string(action))
		case needed(action):
			findings = append(findings, Of(Failure, subject, problem.FromEC2("the operator", err)))
		default:
			why := problem.FromEC2("the operator", err)
			findings = append(findings, Find(Warning, subject, "%s; nothing needs it yet", why.Message))
		}
	}

	if len(allowed) > 0 {
		findings = append(findings, Find(OK, subject, "the operator may call %s", strings.Join(allowed, ", ")))
	}
	skipped := Find(Skipped, subject, "no dry run, or no resource yet to try one on: %s", strings.Join(untried, ", "))
	return append(findings, skipped)
}

// Adoption judges the dry run of associating one of the adopted addresses that lack the
// adopt tag. Only a dry run can tell, because a user's own IAM policy may need no tag.
// Without this check, a spare's missing tag would first show during a failover.
func Adoption(cluster string, untagged model.Records, outcome error) Finding {
	const subject = "adoption"
	ids := make([]string, len(untagged))
	for i, address := range untagged {
		ids[i] = string(address.ID)
	}
	list := strings.Join(ids, " ")

	switch {
	case outcome == nil:
		return Find(OK, subject, "the operator may move adopted addresses that lack the tag %s", model.TagAdopt)
	case eip.DeniedByPolicy(outcome):
		return Find(Failure, subject, "the operator may not move adopted addresses that lack their tag; "+
			"run aws ec2 create-tags --tags Key=%s,Value=%s --resources %s", model.TagAdopt, cluster, list)
	default:
		return Find(Skipped, subject, "these lack the tag %s, and no dry run showed whether they need it: %s",
			model.TagAdopt, list)
	}
}
