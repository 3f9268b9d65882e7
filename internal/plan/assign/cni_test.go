package assign

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	. "github.com/mooring-eip/mooring/internal/model/modeltest"
	"github.com/mooring-eip/mooring/internal/plan/claim"
)

func TestPodThatTheNodeCannotReachHoldsNoAddress(t *testing.T) {
	key := claim.PodKey("open", "db-0")
	member := func(uid types.UID, edits ...ObjectEdit) Objects {
		claimed := func(o *v1alpha1.ExternalIP) {
			o.Spec.ClaimRef = &v1alpha1.ClaimReference{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, UID: uid, StatefulSet: "db"}
		}
		return Objects{Object("a", append([]ObjectEdit{InPool, Having(1), PlacedInSlot(1), claimed}, edits...)...)}
	}
	served := func(o *v1alpha1.ExternalIP) {
		o.Status.Served = &v1alpha1.Served{ClaimRef: o.Spec.ClaimRef}
		o.Status.Placement.Pod = &v1alpha1.PodEndpoint{UID: o.Spec.ClaimRef.UID, Link: "eni0/7"}
	}
	for name, c := range map[string]struct {
		objects        Objects
		ipv6, standard bool
		steps          string
		reason         v1alpha1.Reason
	}{
		"it asks":                      {reason: v1alpha1.ReasonPodSecurityGroups},
		"it has been given one":        {objects: member("new"), steps: "Unbind a ", reason: v1alpha1.ReasonPodSecurityGroups},
		"in standard mode":             {objects: member("new"), standard: true},
		"it has only IPv6":             {objects: member("new"), ipv6: true, standard: true, steps: "Unbind a ", reason: v1alpha1.ReasonPodIPv6Only},
		"it serves":                    {objects: member("new", served)},
		"the replica before it served": {objects: member("old", served), steps: "Follow a ", reason: v1alpha1.ReasonPodSecurityGroups},
	} {
		input := workloadInput(Pool(v1alpha1.DefaultPool, open))
		input.CNI.IsolatesPodsWithGroups = !c.standard
		input.StatefulSets[types.NamespacedName{Namespace: "open", Name: "db"}] = true
		input.Claimants = []claim.Claimant{{
			Key: key, UID: "new", Asks: true, Request: "true", NodeName: "n1", StatefulSet: "db", HasOwnGroups: true, IPv6Only: c.ipv6,
		}}
		result := Schedule(Snapshot(c.objects, Records{Address(1)}), input)
		if steps, reason := summary(result), ReasonOf(result.UnschedulableClaims[key]); steps != c.steps || reason != c.reason {
			t.Errorf("%s: got %q and %q, want %q and %q", name, steps, reason, c.steps, c.reason)
		}
	}
}

func TestCNIConflictHoldsUpOnlyNewElasticIPs(t *testing.T) {
	for name, c := range map[string]struct {
		pool  v1alpha1.ExternalIPPool
		shown string
		// want says whether there is a step, and whether the CNI was consulted.
		want string
	}{
		"a new Service":     {Pool("p", open), "", "false true"},
		"after a reinstall": {Pool("p", open), "203.0.113.1", "true false"},
		"a routed pool":     {Pool("p", open, routed("11.0.0.0/28")), "", "true false"},
	} {
		input := workloadInput(c.pool)
		input.CNI = model.CNI{Conflict: &v1alpha1.Problem{Reason: v1alpha1.ReasonCNIConflict}}
		input.Claimants = []claim.Claimant{{Key: claim.ServiceKey("open", "web"), Asks: true, Request: "p", Shown: c.shown}}
		result := Schedule(Snapshot(nil, nil), input)
		if got := fmt.Sprint(len(result.Steps) > 0, result.CNIConsulted); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
