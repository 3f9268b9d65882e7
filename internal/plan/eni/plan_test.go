package eni

import (
	"fmt"
	"testing"
	"time"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	mt "github.com/mooring-eip/mooring/internal/model/modeltest"
	"github.com/mooring-eip/mooring/pkg/eip"
)

func opening(o *v1alpha1.ExternalIP) {
	o.Spec.Firewall = &v1alpha1.Firewall{Ingress: []v1alpha1.IngressRule{{Protocol: v1alpha1.ProtocolTCP, Port: 443, CIDRs: []v1alpha1.CIDR{"0.0.0.0/0"}}}}
}

// network has the dedicated interface with some slots, in a group that opens port 443.
func network(slots ...int) model.NetworkView {
	view := mt.Network(slots...)
	view.Groups[0].Ingress = rulesFor(new(mt.Object("", opening)))
	return view
}

func TestPlanInstance(t *testing.T) {
	landing := func(o *v1alpha1.ExternalIP) {
		o.Status.AbandonedPlacement = &v1alpha1.AbandonedPlacement{InstanceID: string(mt.Instance(1)), PrivateIPAddress: mt.Slot(1).PrivateIP.String()}
	}
	standby := func(o *v1alpha1.ExternalIP) { o.Annotations = map[string]string{v1alpha1.StandbyAnnotation: "n1"} }
	served := mt.Object("a", mt.Having(1), mt.PlacedInSlot(1), opening)
	waiting := mt.Object("b", mt.Having(2), mt.Secondary, mt.Wanting(1), opening)
	// A second interface, whose address opens nothing, has come to share the group.
	shared := network(1)
	shared.Interfaces = append(shared.Interfaces, network(2).Interfaces[0])
	shared.Interfaces[1].ID = "eni-e"
	closed := mt.Object("b", mt.Having(2), mt.PlacedInSlot(2), func(o *v1alpha1.ExternalIP) { o.Status.Placement.NetworkInterfaceID = "eni-e" })

	for name, c := range map[string]struct {
		objects   mt.Objects
		addresses mt.Records
		network   model.NetworkView
		// want holds the actions once everything unused is overdue, and then any shortage.
		want string
	}{
		"all is as it should be":           {mt.Objects{served}, mt.Records{mt.Address(1, mt.InSlot(1))}, network(1), "[] "},
		"two interfaces in one group":      {mt.Objects{served, closed}, nil, shared, "[] "},
		"the group comes first":            {mt.Objects{waiting}, nil, model.NetworkView{}, "[CreateGroup] "},
		"an interface is filled":           {mt.Objects{served, waiting}, nil, network(1), "[AssignIPs] "},
		"a standby keeps its slot":         {mt.Objects{mt.Object("b", mt.Having(2), mt.Secondary, mt.Wanting(2), standby, opening)}, nil, network(1), "[] "},
		"a spare slot goes":                {mt.Objects{served}, nil, network(1, 2), "[UnassignIPs] "},
		"an unused interface goes":         {nil, nil, network(1), "[DetachInterface] "},
		"an opening that is not asked for": {mt.Objects{mt.Object("a", mt.Having(1), mt.PlacedInSlot(1))}, nil, network(1), "[Revoke] "},
		"a suspended object's openings":    {mt.Objects{mt.Object("a", mt.Having(1), mt.PlacedInSlot(1), mt.Suspended)}, nil, network(1), "[] "},
		"an address with no object":        {nil, mt.Records{mt.Address(1, mt.InSlot(1))}, network(1), "[] "},
		"a slot that is not listed yet":    {nil, mt.Records{mt.Address(1, mt.InSlot(2))}, network(1), "[UnassignIPs] "},
		"a call that may still land":       {mt.Objects{mt.Object("a", mt.Having(1), mt.Secondary, landing), waiting}, nil, network(1), "[AssignIPs Revoke] "},
		"the instance is full": {
			mt.Objects{served, mt.Object("c", mt.Having(3), mt.PlacedInSlot(2)), waiting}, nil, network(1, 2), "[] NoFreeSlot",
		},
	} {
		snapshot := mt.Snapshot(c.objects, c.addresses)
		snapshot.Network = c.network
		instance := Instance{ID: mt.Instance(1), Node: "n1", AdmitsNewcomers: true, Facts: &Facts{
			Instance: eip.Instance{Devices: map[int32]eip.InterfaceID{0: "eni-1", 1: "eni-cni"}},
			Limits:   eip.Limits{Interfaces: 3, IPsPerInterface: 3},
		}}
		first := PlanInstance(snapshot, instance)
		for _, operation := range first.Operations {
			if operation.Action.RemovesSlots() {
				t.Errorf("%s: %s without a wait", name, operation.Action)
			}
		}

		instance.UnusedSince, snapshot.Now = first.UnusedSince, mt.Now.Add(time.Minute)
		later := PlanInstance(snapshot, instance)
		actions := []Action{}
		for _, operation := range later.Operations {
			actions = append(actions, operation.Action)
		}
		if got := fmt.Sprint(actions, " ", mt.ReasonOf(later.Shortage)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestOnlyNewcomersAreRefusedSlots(t *testing.T) {
	hasServed := func(o *v1alpha1.ExternalIP) { o.Status.Served = &v1alpha1.Served{} }
	hasServedInFormat1 := func(o *v1alpha1.ExternalIP) { o.Status.LastAssociation.AssociationID = "eipassoc-1" }
	for name, c := range map[string]struct {
		edit        mt.ObjectEdit
		wantRefusal bool
	}{
		"a new address":               {mt.Secondary, true},
		"one that has been told so":   {mt.NotPlacedFor(v1alpha1.ReasonCNIConflict), true},
		"one that has served":         {hasServed, false},
		"one that an old status says": {hasServedInFormat1, false},
		"one on its way off a node":   {mt.PlacedOn(2), false},
	} {
		snapshot := mt.Snapshot(mt.Objects{mt.Object("a", mt.Having(1), mt.Secondary, mt.Wanting(1), c.edit)}, nil)
		plan := PlanInstance(snapshot, Instance{ID: mt.Instance(1), Node: "n1"})
		waits := AllotSlots(snapshot, mt.Instance(1), "n1").NewcomerWaits()
		if waits != c.wantRefusal || plan.NeedsFacts == c.wantRefusal {
			t.Errorf("%s: a newcomer waits: %v; the plan is %+v", name, waits, plan)
		}
	}
}
