package sim_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/mooring-eip/mooring/test/sim"
)

// These tests cover the calls that only the VPC CNI makes.

func TestDescribeInterfacesByID(t *testing.T) {
	cloud, api := start(t)
	id := cloud.Launch(sim.InstanceSpec{}).Interfaces[0].ID
	cloud.Launch(sim.InstanceSpec{})

	out, err := api.DescribeNetworkInterfaces(t.Context(), &ec2.DescribeNetworkInterfacesInput{NetworkInterfaceIds: []string{id}})
	expect(t, "a known ID", code(out, err), "")
	expect(t, "the number of interfaces", len(out.NetworkInterfaces), 1)

	out, err = api.DescribeNetworkInterfaces(t.Context(), &ec2.DescribeNetworkInterfacesInput{NetworkInterfaceIds: []string{id, "eni-0"}})
	expect(t, "an unknown ID beside it", code(out, err), "InvalidNetworkInterfaceID.NotFound")
	expect(t, "the ID is quoted", strings.Contains(err.Error(), "'eni-0'"), true)
}

func TestCreateTagsKeepsTheOthers(t *testing.T) {
	cloud, api := start(t)
	instance := cloud.Launch(sim.InstanceSpec{})
	eni := cloud.AddInterface(instance.ID, 0, map[string]string{"kept": "1", "changed": "1"})

	input := &ec2.CreateTagsInput{Resources: []string{eni.ID}, Tags: []types.Tag{{Key: new("changed"), Value: new("2")}}}
	expect(t, "the call", code(api.CreateTags(t.Context(), input)), "")

	tags := cloud.InterfacesOf(instance.ID)[1].Tags
	expect(t, "the tags", [2]string{tags["kept"], tags["changed"]}, [2]string{"1", "2"})
}

func TestCallerWithARoleOfItsOwn(t *testing.T) {
	cloud, api := start(t)
	policy, err := sim.ParsePolicy([]byte(`{"Statement": [{"Effect": "Allow", "Action": "ec2:DescribeSubnets", "Resource": "*"}]}`))
	expect(t, "the policy", err, nil)
	cloud.Enforce(sim.Policy{}, sim.Policy{})
	cloud.Grant("test", policy)

	out, err := api.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{SubnetIds: []string{sim.PublicSubnet.ID}})
	expect(t, "what its policy allows", code(out, err), "")
	expect(t, "the subnet's range", *out.Subnets[0].CidrBlock, sim.PublicSubnet.Range.String())
	expect(t, "its free IPs", *out.Subnets[0].AvailableIpAddressCount, 251)
	expect(t, "anything else", code(api.DescribeAddresses(t.Context(), nil)), "UnauthorizedOperation")
}
