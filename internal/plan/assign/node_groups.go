package assign

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// settingsRecheck is when a refusal is reconsidered that rests on a setting which nothing watches.
const settingsRecheck = 5 * time.Second

// whyNoFirewall returns why a node must not be given a Primary address that has a firewall, or nil.
// Such an address could never become Ready there.
func (v *clusterView) whyNoFirewall(node *corev1.Node, firewall *v1alpha1.Firewall) *v1alpha1.Problem {
	if !eni.HasRules(firewall) {
		return nil
	}
	instance := model.InstanceOf(node)
	if !model.OfKarpenter(node) {
		v.groupsConsulted[instance] = true
	}
	return model.CheckMayJoinGroup(node, v.input.NodeGroups[instance])
}

// checkFirewallOn returns why the pool's firewall keeps a node from being served, or nil. A node
// keeps an address that is on it already, as after a reinstall.
func (c *poolCycle) checkFirewallOn(node *nodeInfo) *v1alpha1.Problem {
	refusal := c.view.whyNoFirewall(node.Object(), c.pool.Spec.Firewall)
	if refusal == nil || c.view.hasUnclaimedAddress(node.Instance, c.pool) {
		return nil
	}
	if !model.OfKarpenter(node.Object()) {
		c.view.clock.recheckIn(settingsRecheck)
	}
	return refusal
}

// serveLastResorts gives the nodes that cannot have the pool's firewall those addresses that have served a
// node, and that nobody else has taken. Such an address is not Ready there. But partners know it, and
// the node's traffic leaves from it, which is better than leaving it idle.
func (c *poolCycle) serveLastResorts() {
	for _, node := range c.lastResorts {
		room := c.roomForClaims(nil)
		spares := c.spares()
		i := slices.IndexFunc(spares, func(spare *v1alpha1.ExternalIP) bool {
			return hasServedNode(spare) && c.movableTo(spare, node.BorderGroup())
		})
		_, setAside := c.view.failureToServe(node.key(), nil)
		switch {
		case i >= 0 && room > 0 && !setAside:
			c.bindNode(node, spares[i], Step{Verb: Bind, Paced: true})
		case room >= 0:
			c.inherit(node, holderDrained)
		}
	}
}

func hasServedNode(spare *v1alpha1.ExternalIP) bool {
	return !model.IsSecondary(spare) && spare.Status.LastAssociation.AssociationID != ""
}

// hasUnclaimedAddress reports whether an instance's primary interface has an address that a pool
// admits, and that nobody has claimed.
func (v *clusterView) hasUnclaimedAddress(instance eip.InstanceID, pool *poolInfo) bool {
	return slices.ContainsFunc(v.addressesOn(instance), func(address *model.Record) bool {
		isClaimed := slices.ContainsFunc(v.snapshot.Objects, func(object *v1alpha1.ExternalIP) bool {
			return object.Spec.ClaimRef != nil && model.RefersTo(object, *address)
		})
		return !isClaimed && v.snapshot.AssociatedOutsideSlots(*address) &&
			model.PoolAdmits(pool.ExternalIPPool, *address)
	})
}
