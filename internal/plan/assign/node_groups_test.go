package assign

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	. "github.com/mooring-eip/mooring/internal/model/modeltest"
	"github.com/mooring-eip/mooring/pkg/eip"
)

func TestPoolWithAFirewallPassesOverNodesThatMayJoinNoGroup(t *testing.T) {
	firewalled := Pool(v1alpha1.DefaultPool, limitedTo(1), func(p *v1alpha1.ExternalIPPool) {
		p.Spec.Firewall = &v1alpha1.Firewall{Ingress: []v1alpha1.IngressRule{{Protocol: v1alpha1.ProtocolICMP}}}
	})
	karpenters := Node(1, "true")
	karpenters.Labels["karpenter.sh/nodepool"] = "default"
	untagged, plain := Node(2, "true"), Node(3, "true")
	spare := Object("a", InPool, Having(1))
	served := Object("a", InPool, Having(1), func(o *v1alpha1.ExternalIP) { o.Status.LastAssociation.AssociationID = "eipassoc-1" })
	ofThePool := func(r *model.Record) {
		r.Tags = map[string]string{model.TagCluster: Cluster, model.TagPool: v1alpha1.DefaultPool}
	}
	free, onKarpenters := Address(1, ofThePool), Address(1, ofThePool, On(1))
	holder := func(edit ObjectEdit) v1alpha1.ExternalIP { return Object("a", ClaimedBy(1), Having(1), edit) }

	for name, c := range map[string]struct {
		pool    v1alpha1.ExternalIPPool
		nodes   []corev1.Node
		member  v1alpha1.ExternalIP
		address model.Record
		// want holds the steps, and the instances whose groups were consulted.
		want string
	}{
		"no firewall":                 {Pool(v1alpha1.DefaultPool, limitedTo(1)), []corev1.Node{karpenters, untagged}, spare, free, "Bind a n1 []"},
		"nobody may have it":          {firewalled, []corev1.Node{karpenters, untagged}, spare, free, " [i-2]"},
		"the youngest may":            {firewalled, []corev1.Node{karpenters, untagged, plain}, spare, free, "Bind a n3 [i-2 i-3]"},
		"a holder that serves":        {firewalled, []corev1.Node{karpenters, plain}, holder(servingOn(1)), onKarpenters, " [i-3]"},
		"after a reinstall":           {firewalled, []corev1.Node{karpenters}, spare, onKarpenters, "Bind a n1 []"},
		"a spare that has served":     {firewalled, []corev1.Node{karpenters}, served, free, "Bind a n1 []"},
		"it goes to a fit node first": {firewalled, []corev1.Node{karpenters, plain}, served, free, "Bind a n3 [i-3]"},
		"nothing is gained by a move": {
			firewalled, []corev1.Node{karpenters, untagged}, holder(NotReadyFor(v1alpha1.ReasonSecurityGroupDrift)), onKarpenters, " [i-2]",
		},
		"a holder that was refused": {
			firewalled, []corev1.Node{karpenters, plain}, holder(NotReadyFor(v1alpha1.ReasonSecurityGroupDrift)), onKarpenters, "HandOver a n3 [i-3]",
		},
	} {
		result := Schedule(Snapshot(Objects{c.member}, Records{c.address}), Input{
			Pools: []v1alpha1.ExternalIPPool{c.pool}, Nodes: c.nodes, NodeGroups: map[eip.InstanceID][]eip.Group{Instance(2): {{ID: "sg-1"}}},
		})
		if got := fmt.Sprint(summary(result), " ", result.GroupsConsulted); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
