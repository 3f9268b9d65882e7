package sim_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/mooring-eip/mooring/test/sim"
	"github.com/mooring-eip/mooring/test/sim/simtest"
)

func TestGoneResourceUnderAPolicyWithConditions(t *testing.T) {
	cloud, api := start(t)
	cloud.Grant("test", simtest.ShippedPolicy(t, "operator", "test"))
	codes := func(unauthorized bool) [5]string {
		cloud.Set(func(s *sim.Settings) { s.GoneIsUnauthorized = unauthorized })
		ctx := t.Context()
		return [5]string{
			code(api.ReleaseAddress(ctx, &ec2.ReleaseAddressInput{AllocationId: new("eipalloc-0")})),
			code(api.DisassociateAddress(ctx, &ec2.DisassociateAddressInput{AssociationId: new("eipassoc-0")})),
			code(api.DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: new("eni-0")})),
			code(api.DetachNetworkInterface(ctx, &ec2.DetachNetworkInterfaceInput{AttachmentId: new("eni-attach-0")})),
			code(api.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: new("sg-0")})),
		}
	}

	for _, got := range codes(true) {
		expect(t, "judged as untagged", got, "UnauthorizedOperation")
	}
	for _, got := range codes(false) {
		expect(t, got+" is a NotFound", strings.HasSuffix(got, ".NotFound"), true)
	}
}

func TestChangeOfGroupsIsCheckedAgainstTheInstance(t *testing.T) {
	cloud, api := start(t)
	input := &ec2.ModifyNetworkInterfaceAttributeInput{
		NetworkInterfaceId: &cloud.Launch(sim.InstanceSpec{}).Interfaces[0].ID,
		Groups:             []string{sim.NodeGroup, cloud.AddGroup()},
	}
	under := func(removed string) string {
		policy := simtest.ShippedPolicy(t, "operator", "test")
		policy.Statement = slices.DeleteFunc(policy.Statement, func(s sim.Statement) bool { return strings.HasPrefix(s.Sid, removed) })
		cloud.Grant("test", policy)
		return code(api.ModifyNetworkInterfaceAttribute(t.Context(), input))
	}

	expect(t, "with no grant on instances", under("OptionalFirewallJoinOnInstances"), "UnauthorizedOperation")
	expect(t, "with the policy trimmed to firewalls", under("OptionalSecondary"), "")
}

func TestManagedAddressesUseNoQuota(t *testing.T) {
	cloud, api := start(t)
	cloud.Set(func(s *sim.Settings) { s.Quota = 1 })
	cloud.AllocateFor("alb")

	expect(t, "the first", code(api.AllocateAddress(t.Context(), nil)), "")
	expect(t, "the second", code(api.AllocateAddress(t.Context(), nil)), "AddressLimitExceeded")
}
