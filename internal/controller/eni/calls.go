package eni

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/rand"

	eniplan "github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// EC2 is the calls that the controller makes itself. It lists through package ec2cache.
type EC2 interface {
	Egress(ctx context.Context, subnet eip.Subnet) (eip.Egress, error)
	Limits(ctx context.Context, of eip.InstanceType) (eip.Limits, error)

	CreateInterface(ctx context.Context, request eip.CreateInterfaceRequest) (eip.Interface, error)
	Attach(ctx context.Context, id eip.InterfaceID, instance eip.InstanceID, deviceIndex int32) (eip.Attachment, error)
	DeleteOnTermination(ctx context.Context, eni eip.Interface) error
	AssignIPs(ctx context.Context, id eip.InterfaceID, count int32) ([]netip.Addr, error)
	UnassignIPs(ctx context.Context, id eip.InterfaceID, ips []netip.Addr) error
	Regroup(ctx context.Context, id eip.InterfaceID, join eip.GroupID, leave []eip.GroupID) (eip.Interface, error)
	Detach(ctx context.Context, attachment eip.Attachment) error
	DeleteInterface(ctx context.Context, id eip.InterfaceID) error

	CreateGroup(ctx context.Context, request eip.CreateGroupRequest) (eip.Group, error)
	Authorize(ctx context.Context, id eip.GroupID, rules eip.Rules) error
	Redescribe(ctx context.Context, id eip.GroupID, rules eip.Rules) error
	Revoke(ctx context.Context, id eip.GroupID, rules eip.Rules) error
	CloseEgress(ctx context.Context, id eip.GroupID) error
	DeleteGroup(ctx context.Context, id eip.GroupID) error
}

const (
	clientTokenLength = 32
	groupSuffixLength = 6
)

// call makes an operation's call, and tells the EC2 cache what came of it.
func (r *Reconciler) call(ctx context.Context, state *instanceState, operation eniplan.Operation) error {
	network := r.EC2Cache.Network
	switch operation.Action {
	case eniplan.DeleteGroup:
		if err := r.EC2.DeleteGroup(ctx, operation.Group.ID); err != nil {
			return err
		}
		network.AssumeGroupDeleted(operation.Group.ID)
		return nil

	case eniplan.DeleteInterface:
		if err := r.EC2.DeleteInterface(ctx, operation.Interface.ID); err != nil {
			return err
		}
		network.AssumeInterfaceDeleted(operation.Interface.ID)
		return nil

	case eniplan.CreateGroup, eniplan.Authorize, eniplan.UpdateDescriptions, eniplan.Revoke, eniplan.CloseEgress:
		group, err := r.changeGroup(ctx, state, operation)
		if removedFromNothing(operation, err) {
			network.AssumeGroup(group)
			network.InvalidateGroup(group.ID)
			return nil
		}
		if err != nil {
			return err
		}
		network.AssumeGroup(group)
		return nil

	default:
		eni, err := r.changeInterface(ctx, state, operation)
		if removedFromNothing(operation, err) {
			network.AssumeInterface(eni)
			network.InvalidateInterface(eni.ID)
			return nil
		}
		// A slot that an unanswered call may be about to remove must not be given out.
		mayLoseSlots := operation.Action.RemovesSlots() && eip.ClassOf(err) == eip.Uncertain
		if err == nil || mayLoseSlots {
			network.AssumeInterface(eni)
		}
		return err
	}
}

// removedFromNothing reports whether an operation was to take rules or IPs from a group or an interface that EC2 does
// not find. They have gone with it, so that counts as done, and the next listing settles whether the rest has gone.
func removedFromNothing(operation eniplan.Operation, err error) bool {
	removes := operation.Action == eniplan.Revoke || operation.Action == eniplan.UnassignIPs
	return removes && eip.ClassOf(err) == eip.NotFound
}

// changeInterface returns the interface as the operation leaves it if it succeeds, even beside an error.
func (r *Reconciler) changeInterface(
	ctx context.Context, state *instanceState, operation eniplan.Operation,
) (eip.Interface, error) {
	eni := operation.Interface
	switch operation.Action {
	case eniplan.CreateInterface:
		return r.createInterface(ctx, state, operation)

	case eniplan.AttachInterface:
		attachment, err := r.EC2.Attach(ctx, eni.ID, state.instance.ID, operation.DeviceIndex)
		eni.Attachment = attachment
		return eni, err

	case eniplan.DeleteOnTermination:
		err := r.EC2.DeleteOnTermination(ctx, eni)
		eni.Attachment.DeleteOnTermination = true
		return eni, err

	case eniplan.DetachInterface:
		err := r.EC2.Detach(ctx, eni.Attachment)
		eni.Attachment = eip.Attachment{}
		return eni, err

	case eniplan.AssignIPs:
		assigned, err := r.EC2.AssignIPs(ctx, eni.ID, operation.Count)
		eni.SecondaryIPs = slices.Concat(eni.SecondaryIPs, assigned)
		slices.SortFunc(eni.SecondaryIPs, netip.Addr.Compare)
		return eni, err

	case eniplan.UnassignIPs:
		err := r.EC2.UnassignIPs(ctx, eni.ID, operation.IPs)
		unassigned := func(ip netip.Addr) bool { return slices.Contains(operation.IPs, ip) }
		eni.SecondaryIPs = slices.DeleteFunc(slices.Clone(eni.SecondaryIPs), unassigned)
		return eni, err

	case eniplan.SetGroups:
		return r.setGroups(ctx, operation)

	default:
		return eni, fmt.Errorf("no interface has the task %s", operation.Action)
	}
}

func (r *Reconciler) createInterface(
	ctx context.Context, state *instanceState, operation eniplan.Operation,
) (eip.Interface, error) {
	if state.clientToken == "" {
		state.clientToken = rand.String(clientTokenLength)
	}
	eni, err := r.EC2.CreateInterface(ctx, eip.CreateInterfaceRequest{
		Token:        state.clientToken,
		Subnet:       state.instance.Facts.Instance.Subnet,
		Group:        operation.Group.ID,
		SecondaryIPs: operation.Count,
		Tags:         operation.Tags,
		IdleTimeouts: state.instance.Facts.Instance.IdleTimeouts,
		Description:  "Mooring Secondary addresses on " + string(state.instance.ID),
	})
	if eip.ClassOf(err) != eip.Uncertain {
		state.clientToken = ""
	}
	eni.Tags = operation.Tags
	return eni, err
}

func (r *Reconciler) setGroups(ctx context.Context, operation eniplan.Operation) (eip.Interface, error) {
	eni := operation.Interface
	read, err := r.EC2.Regroup(ctx, eni.ID, operation.Group.ID, operation.Leave)
	// An interface that is gone has left every group.
	if eip.ClassOf(err) == eip.NotFound && len(operation.Leave) > 0 {
		eni.Groups = nil
		return eni, nil
	}
	eni.Groups = read.Groups // The rest of what the call read may be stale.
	return eni, err
}

// changeGroup returns the group as the operation leaves it if it succeeds.
func (r *Reconciler) changeGroup(
	ctx context.Context, state *instanceState, operation eniplan.Operation,
) (eip.Group, error) {
	group := operation.Group
	group.Ingress = maps.Clone(group.Ingress) // The EC2 cache shares the original.
	switch operation.Action {
	case eniplan.CreateGroup:
		// The name is new each time. A group whose reply was lost is found by its tags.
		return r.EC2.CreateGroup(ctx, eip.CreateGroupRequest{
			VPC:         state.instance.Facts.Instance.Subnet.VPC,
			Name:        fmt.Sprintf("mooring-%s-%s", state.instance.ID, rand.String(groupSuffixLength)),
			Tags:        operation.Tags,
			Description: "Managed by Mooring from spec.firewall. Changes here are undone.",
		})

	case eniplan.Authorize:
		maps.Copy(group.Ingress, operation.Rules)
		return group, r.EC2.Authorize(ctx, group.ID, operation.Rules)

	case eniplan.UpdateDescriptions:
		maps.Copy(group.Ingress, operation.Rules)
		return group, r.EC2.Redescribe(ctx, group.ID, operation.Rules)

	case eniplan.Revoke:
		for rule := range operation.Rules {
			delete(group.Ingress, rule)
		}
		return group, r.EC2.Revoke(ctx, group.ID, operation.Rules)

	case eniplan.CloseEgress:
		group.Egress = eip.Rules{}
		return group, r.EC2.CloseEgress(ctx, group.ID)

	default:
		return group, fmt.Errorf("no group has the task %s", operation.Action)
	}
}
