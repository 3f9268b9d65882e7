package eip_test

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/mooring-eip/mooring/pkg/eip"
	"github.com/mooring-eip/mooring/test/sim"
	"github.com/mooring-eip/mooring/test/sim/simtest"
)

// belongings is one of each resource that the operator makes, in an account that enforces its policy.
type belongings struct {
	cloud  *sim.Cloud
	client *eip.Client

	instance    sim.Instance
	address     sim.Address
	association eip.AssociationID
	eni         eip.Interface
	group       eip.GroupID
}

func makeBelongings(t *testing.T) belongings {
	t.Helper()
	cloud, client := start(t)
	cloud.Grant("test", simtest.ShippedPolicy(t, "operator", "test"))
	own := map[string]string{"mooring.dev/cluster": "test"}
	b := belongings{cloud: cloud, client: client, instance: cloud.Launch(sim.InstanceSpec{}), address: cloud.Allocate(own)}

	cloud.Associate(b.address.IP, b.instance.Interfaces[0])
	b.association = eip.AssociationID(cloud.Address(b.address.IP).Association.ID)
	cloud.AddInterface(b.instance.ID, 1, own)
	interfaces, listErr := client.InterfacesTagged(t.Context(), "mooring.dev/cluster", "test")
	group, createErr := client.CreateGroup(t.Context(), eip.CreateGroupRequest{VPC: sim.VPC, Name: "own", Description: "Own", Tags: own})
	if err := errors.Join(listErr, createErr); err != nil {
		t.Fatal(err)
	}
	b.eni, b.group = interfaces[0], group.ID
	return b
}

func (b belongings) removeAll() {
	b.cloud.Release(b.address.IP)
	b.cloud.DeleteInterface(string(b.eni.ID))
	b.cloud.DeleteGroup(string(b.group))
}

func errorOf[T any](_ T, err error) error { return err }

// write is a call on one of the belongings.
type write struct {
	send func(context.Context) error
	// whenGone is the class of its error if the resource is gone, or "" if it then counts as done.
	whenGone eip.Class
}

func (b belongings) writes() map[string]write {
	c, id := b.client, eip.AllocationID(b.address.ID)
	rules := eip.Rules{{Protocol: eip.TCP, FromPort: 80, ToPort: 80, Range: netip.MustParsePrefix("192.0.2.0/24")}: ""}
	primary := eip.InterfaceID(b.instance.Interfaces[0].ID)
	return map[string]write{
		"Disassociate":    {func(ctx context.Context) error { return c.Disassociate(ctx, b.association) }, ""},
		"Detach":          {func(ctx context.Context) error { return c.Detach(ctx, b.eni.Attachment) }, ""},
		"DeleteInterface": {func(ctx context.Context) error { return c.DeleteInterface(ctx, b.eni.ID) }, ""},
		"DeleteGroup":     {func(ctx context.Context) error { return c.DeleteGroup(ctx, b.group) }, ""},

		"Release":             {func(ctx context.Context) error { return c.Release(ctx, eip.Address{ID: id}) }, eip.NotFound},
		"UnassignIPs":         {func(ctx context.Context) error { return c.UnassignIPs(ctx, b.eni.ID, b.eni.SecondaryIPs) }, eip.NotFound},
		"Revoke":              {func(ctx context.Context) error { return c.Revoke(ctx, b.group, rules) }, eip.NotFound},
		"CloseEgress":         {func(ctx context.Context) error { return c.CloseEgress(ctx, b.group) }, eip.NotFound},
		"Authorize":           {func(ctx context.Context) error { return c.Authorize(ctx, b.group, rules) }, eip.NotFound},
		"Redescribe":          {func(ctx context.Context) error { return c.Redescribe(ctx, b.group, rules) }, eip.NotFound},
		"DeleteOnTermination": {func(ctx context.Context) error { return c.DeleteOnTermination(ctx, b.eni) }, eip.NotFound},
		"AssignIPs":           {func(ctx context.Context) error { return errorOf(c.AssignIPs(ctx, b.eni.ID, 1)) }, eip.NotFound},
		"Regroup":             {func(ctx context.Context) error { return errorOf(c.Regroup(ctx, primary, b.group, nil)) }, eip.NotFound},
		"Attach": {func(ctx context.Context) error {
			return errorOf(c.Attach(ctx, b.eni.ID, eip.InstanceID(b.instance.ID), 2))
		}, eip.NotFound},
		"Associate": {func(ctx context.Context) error { return errorOf(c.Associate(ctx, request(b.address, b.instance))) }, eip.NotFound},
		"CreateInterface": {func(ctx context.Context) error {
			return errorOf(c.CreateInterface(ctx, eip.CreateInterfaceRequest{Subnet: eip.Subnet{ID: sim.PublicSubnet.ID}, Group: b.group, Tags: b.eni.Tags}))
		}, eip.NotFound},
	}
}

func TestAGoneResourceIsNoDenial(t *testing.T) {
	for _, unauthorized := range []bool{true, false} {
		b := makeBelongings(t)
		b.cloud.Set(func(s *sim.Settings) { s.GoneIsUnauthorized = unauthorized })
		b.removeAll()

		for name, w := range b.writes() {
			if err := w.send(t.Context()); eip.ClassOf(err) != w.whenGone {
				t.Errorf("%s, with GoneIsUnauthorized %t: got %v, want the class %q", name, unauthorized, err, w.whenGone)
			}
		}
	}
}

func TestADenialStandsUnlessTheResourceIsSeenToBeGone(t *testing.T) {
	for when, arrange := range map[string]func(belongings){
		"it is there": func(b belongings) { b.cloud.Deny(sim.Match{Writes: true}) },
		"it cannot be listed": func(b belongings) {
			b.removeAll()
			b.cloud.Deny(sim.Match{})
		},
		"the listings still have it": func(b belongings) {
			b.cloud.Backdate()
			b.removeAll()
			b.cloud.Set(func(s *sim.Settings) { s.ReadLag = time.Hour })
		},
	} {
		b := makeBelongings(t)
		arrange(b)

		for name, w := range b.writes() {
			if err := w.send(t.Context()); eip.ClassOf(err) != eip.Denied {
				t.Errorf("%s when %s: got %v, want a denial", name, when, err)
			}
		}
	}
}

func TestADryRunOnAGoneSpecimenSaysNothing(t *testing.T) {
	b := makeBelongings(t)
	b.removeAll()
	specimens := eip.Specimens{
		Instance:    eip.Instance{ID: eip.InstanceID(b.instance.ID), Primary: request(b.address, b.instance).Target},
		Address:     eip.AllocationID(b.address.ID),
		Allocated:   eip.AllocationID(b.address.ID),
		Association: b.association,
		Interface:   b.eni,
		Group:       b.group,
	}

	for _, action := range []eip.Action{
		eip.AssociateAddress, eip.DisassociateAddress, eip.ReleaseAddress,
		eip.AttachNetworkInterface, eip.DetachNetworkInterface, eip.DeleteNetworkInterface, eip.ModifyNetworkInterfaceAttribute,
		eip.DeleteSecurityGroup, eip.AuthorizeSecurityGroupIngress, eip.RevokeSecurityGroupIngress, eip.RevokeSecurityGroupEgress,
		eip.UpdateSecurityGroupRuleDescriptionsIngress,
	} {
		if err := b.client.DryRun(t.Context(), action, specimens); !errors.Is(err, eip.ErrNotTried) {
			t.Errorf("%s: got %v", action, err)
		}
	}
}
