package contract

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// This file makes, reads and changes the resources of a check. Nothing else in the package creates anything.

func filters(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

// tags returns the run's tag and any others, for each kind of resource that a call creates.
func (s *session) tags(others []types.Tag, kinds ...types.ResourceType) (all []types.TagSpecification) {
	tags := append([]types.Tag{{Key: new(RunTag), Value: &s.id}}, others...)
	for _, kind := range kinds {
		all = append(all, types.TagSpecification{ResourceType: kind, Tags: tags})
	}
	return all
}

// ofCluster is the tag that puts a resource within the reach of the operator's policy.
var ofCluster = []types.Tag{{Key: new(clusterTag), Value: new(Cluster)}}

// create makes a resource and tells the janitor. An interrupt does not cut the call off, since the resource would then
// be made and its ID be lost.
func create[In, Out any](
	s *session, k kind, send operation[In, Out], input *In, idOf func(*Out) *string,
) (output *Out) {
	s.do("making "+k.String(), func() (err error) {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		output, err = send(context.WithoutCancel(s.ctx), input)
		if err == nil {
			s.janitor.expect(k, aws.ToString(idOf(output)))
		} else if mayHaveWorked(err) {
			s.janitor.expectUnknown(s.settle)
		}
		return err
	})
	return output
}

func mayHaveWorked(err error) bool {
	return slices.Contains([]code{noAnswer, "InternalError", "Unavailable", "ServiceUnavailable"}, codeOf(err))
}

// awaitNew waits until a new resource is listed.
func (s *session) awaitNew(id string, isListed func() bool) {
	s.await(id+" is listed", isListed)
	s.janitor.markListed(id)
}

// allocate returns the allocation ID of a new address of the cluster's.
func (s *session) allocate() string { return s.allocateWith(ofCluster) }

func (s *session) allocateWith(tags []types.Tag) string {
	input := &ec2.AllocateAddressInput{
		Domain:            types.DomainTypeVpc,
		TagSpecifications: s.tags(tags, types.ResourceTypeElasticIp),
	}
	id := *create(s, addressKind, s.api.AllocateAddress, input,
		func(out *ec2.AllocateAddressOutput) *string { return out.AllocationId }).AllocationId
	s.awaitNew(id, func() bool { return s.address(id).AllocationId != nil })
	return id
}

func (s *session) addresses(by []types.Filter) []types.Address {
	return fetch(s, "listing addresses", s.api.DescribeAddresses, &ec2.DescribeAddressesInput{Filters: by}).Addresses
}

// first returns the zero value for an empty list. So do the readers below, for a resource that is not listed.
func first[T any](list []T) (value T) {
	if len(list) > 0 {
		return list[0]
	}
	return value
}

func (s *session) address(id string) types.Address {
	return first(s.addresses(filters("allocation-id", id)))
}

// isFree reports whether an address is listed, and with no association.
func (s *session) isFree(id string) bool {
	address := s.address(id)
	return address.AllocationId != nil && address.AssociationId == nil
}

// target is a private IP of an interface.
type target struct{ eni, ip string }

// associating returns the call as Mooring makes it, which never takes an address from a holder.
func associating(address string, to target) *ec2.AssociateAddressInput {
	return &ec2.AssociateAddressInput{
		AllocationId:       &address,
		NetworkInterfaceId: &to.eni,
		PrivateIpAddress:   &to.ip,
		AllowReassociation: new(false),
	}
}

func (s *session) associateRequest(address string, to target) request {
	return prepare(s, s.api.AssociateAddress, associating(address, to))
}

// associate returns the ID of the new association, once that is listed.
func (s *session) associate(address string, to target) string {
	id := aws.ToString(fetch(s, "associating", s.api.AssociateAddress, associating(address, to)).AssociationId)
	s.await("the association is listed", func() bool { return aws.ToString(s.address(address).AssociationId) == id })
	return id
}

func (s *session) disassociateRequest(association string) request {
	return prepare(s, s.api.DisassociateAddress, &ec2.DisassociateAddressInput{AssociationId: &association})
}

func (s *session) disassociate(address, association string) {
	s.do("disassociating", s.disassociateRequest(association))
	s.await("the address is free", func() bool { return s.isFree(address) })
}

func (s *session) releaseRequest(address string) request {
	return prepare(s, s.api.ReleaseAddress, &ec2.ReleaseAddressInput{AllocationId: &address})
}

func (s *session) release(address string) {
	s.do("releasing", s.releaseRequest(address))
	s.await("the address is gone", func() bool { return s.address(address).AllocationId == nil })
}

// createGroup returns the ID of a new group, which admits nothing.
func (s *session) createGroup() string {
	input := &ec2.CreateSecurityGroupInput{
		VpcId:             &s.vpc,
		GroupName:         new(Cluster + "-" + s.id + "-" + randomWord()),
		Description:       new("A check of the assumptions of Mooring"),
		TagSpecifications: s.tags(ofCluster, types.ResourceTypeSecurityGroup),
	}
	id := *create(s, groupKind, s.api.CreateSecurityGroup, input,
		func(out *ec2.CreateSecurityGroupOutput) *string { return out.GroupId }).GroupId
	s.awaitNew(id, func() bool { return s.group(id).GroupId != nil })
	return id
}

func (s *session) group(id string) types.SecurityGroup {
	input := &ec2.DescribeSecurityGroupsInput{Filters: filters("group-id", id)}
	return first(fetch(s, "listing groups", s.api.DescribeSecurityGroups, input).SecurityGroups)
}

// interfaceInput describes an interface with one secondary IP, and has a token of its own.
func (s *session) interfaceInput(group string) *ec2.CreateNetworkInterfaceInput {
	return &ec2.CreateNetworkInterfaceInput{
		ClientToken:                    new(s.id + "-" + randomWord()),
		SubnetId:                       &s.subnet,
		Groups:                         []string{group},
		SecondaryPrivateIpAddressCount: new(int32(1)),
		TagSpecifications:              s.tags(ofCluster, types.ResourceTypeNetworkInterface),
	}
}

// eni is an interface with its two private IPs.
type eni struct {
	id                 string
	primary, secondary target
}

func (s *session) createInterface(group string) eni {
	return s.createInterfaceFrom(s.interfaceInput(group))
}

func (s *session) createInterfaceFrom(input *ec2.CreateNetworkInterfaceInput) eni {
	idOf := func(out *ec2.CreateNetworkInterfaceOutput) *string { return out.NetworkInterface.NetworkInterfaceId }
	return s.awaitInterface(*idOf(create(s, interfaceKind, s.api.CreateNetworkInterface, input, idOf)))
}

func (s *session) awaitInterface(id string) eni {
	var described types.NetworkInterface
	s.awaitNew(id, func() bool {
		described = s.networkInterface(id)
		return len(described.PrivateIpAddresses) == 2
	})
	found := eni{id: id}
	for _, private := range described.PrivateIpAddresses {
		if aws.ToBool(private.Primary) {
			found.primary = target{id, *private.PrivateIpAddress}
		} else {
			found.secondary = target{id, *private.PrivateIpAddress}
		}
	}
	return found
}

func (s *session) interfaces(by []types.Filter) []types.NetworkInterface {
	input := &ec2.DescribeNetworkInterfacesInput{Filters: by}
	return fetch(s, "listing interfaces", s.api.DescribeNetworkInterfaces, input).NetworkInterfaces
}

func (s *session) networkInterface(id string) types.NetworkInterface {
	return first(s.interfaces(filters("network-interface-id", id)))
}

// node is an instance, with its primary interface and that interface's group.
type node struct {
	id, group string
	eni       eni
}

// launch starts an instance that has an automatic public IP and a secondary IP. It waits for nothing.
func (s *session) launch(group string) types.Instance {
	input := &ec2.RunInstancesInput{
		ImageId:      &s.image,
		InstanceType: instanceType,
		MinCount:     new(int32(1)),
		MaxCount:     new(int32(1)),
		NetworkInterfaces: []types.InstanceNetworkInterfaceSpecification{{
			DeviceIndex:                    new(int32(0)),
			SubnetId:                       &s.subnet,
			Groups:                         []string{group},
			AssociatePublicIpAddress:       new(true),
			SecondaryPrivateIpAddressCount: new(int32(1)),
			DeleteOnTermination:            new(true),
		}},
		// Like a node, it lacks the cluster's tag.
		TagSpecifications: s.tags(nil, types.ResourceTypeInstance, types.ResourceTypeNetworkInterface, types.ResourceTypeVolume),
	}
	return create(s, instanceKind, s.api.RunInstances, input,
		func(out *ec2.RunInstancesOutput) *string { return out.Instances[0].InstanceId }).Instances[0]
}

// startNode launches an instance, and waits until it runs.
func (s *session) startNode() node {
	group := s.createGroup()
	launched := s.launch(group)
	id := *launched.InstanceId
	s.awaitNew(id, func() bool { return s.isIn(id, types.InstanceStateNameRunning) })
	return node{id: id, group: group, eni: s.awaitInterface(*launched.NetworkInterfaces[0].NetworkInterfaceId)}
}

func (s *session) instance(id string) types.Instance {
	input := &ec2.DescribeInstancesInput{Filters: filters("instance-id", id)}
	return first(first(fetch(s, "listing instances", s.api.DescribeInstances, input).Reservations).Instances)
}

func (s *session) isIn(instance string, state types.InstanceStateName) bool {
	described := s.instance(instance)
	return described.State != nil && described.State.Name == state
}

func attaching(id, instance string, device int32) *ec2.AttachNetworkInterfaceInput {
	return &ec2.AttachNetworkInterfaceInput{
		NetworkInterfaceId: &id,
		InstanceId:         &instance,
		DeviceIndex:        &device,
		NetworkCardIndex:   new(int32(0)),
	}
}

// attach makes an interface an instance's second, and returns the attachment's ID once that is complete.
func (s *session) attach(id, instance string) string {
	attachment := *fetch(s, "attaching", s.api.AttachNetworkInterface, attaching(id, instance, 1)).AttachmentId
	s.await("the interface is attached", func() bool {
		return s.attachmentOf(id).Status == types.AttachmentStatusAttached
	})
	return attachment
}

func (s *session) attachmentOf(id string) types.NetworkInterfaceAttachment {
	if attachment := s.networkInterface(id).Attachment; attachment != nil {
		return *attachment
	}
	return types.NetworkInterfaceAttachment{}
}

func (s *session) detachRequest(attachment string) request {
	return prepare(s, s.api.DetachNetworkInterface, &ec2.DetachNetworkInterfaceInput{AttachmentId: &attachment})
}

func (s *session) detach(id, attachment string) {
	s.do("detaching", s.detachRequest(attachment))
	s.await("the interface is detached", func() bool {
		status := s.attachmentOf(id).Status
		return status == "" || status == types.AttachmentStatusDetached
	})
}

func (s *session) deleteOnTerminationRequest(id, attachment string) request {
	return prepare(s, s.api.ModifyNetworkInterfaceAttribute, &ec2.ModifyNetworkInterfaceAttributeInput{
		NetworkInterfaceId: &id,
		Attachment:         &types.NetworkInterfaceAttachmentChanges{AttachmentId: &attachment, DeleteOnTermination: new(true)},
	})
}

func (s *session) regroupRequest(id string, groups ...string) request {
	input := &ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: &id, Groups: groups}
	return prepare(s, s.api.ModifyNetworkInterfaceAttribute, input)
}

func (s *session) assignRequest(id string) request {
	input := &ec2.AssignPrivateIpAddressesInput{NetworkInterfaceId: &id, SecondaryPrivateIpAddressCount: new(int32(1))}
	return prepare(s, s.api.AssignPrivateIpAddresses, input)
}

func (s *session) unassignRequest(slot target) request {
	input := &ec2.UnassignPrivateIpAddressesInput{NetworkInterfaceId: &slot.eni, PrivateIpAddresses: []string{slot.ip}}
	return prepare(s, s.api.UnassignPrivateIpAddresses, input)
}

func (s *session) deleteInterfaceRequest(id string) request {
	return prepare(s, s.api.DeleteNetworkInterface, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &id})
}

func (s *session) deleteGroupRequest(id string) request {
	return prepare(s, s.api.DeleteSecurityGroup, &ec2.DeleteSecurityGroupInput{GroupId: &id})
}

// rules returns an ingress rule for each port. Their source is a range that is reserved for documentation.
func rules(ports ...int32) (permissions []types.IpPermission) {
	for _, port := range ports {
		permissions = append(permissions, types.IpPermission{
			IpProtocol: new("tcp"),
			FromPort:   &port,
			ToPort:     &port,
			IpRanges:   []types.IpRange{{CidrIp: new("192.0.2.0/24")}},
		})
	}
	return permissions
}

func (s *session) authorizeRequest(group string, ports ...int32) request {
	input := &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &group, IpPermissions: rules(ports...)}
	return prepare(s, s.api.AuthorizeSecurityGroupIngress, input)
}

func (s *session) revokeRequest(group string, ports ...int32) request {
	input := &ec2.RevokeSecurityGroupIngressInput{GroupId: &group, IpPermissions: rules(ports...)}
	return prepare(s, s.api.RevokeSecurityGroupIngress, input)
}
