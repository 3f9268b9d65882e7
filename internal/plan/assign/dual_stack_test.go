package assign

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	. "github.com/mooring-eip/mooring/internal/model/modeltest"
	"github.com/mooring-eip/mooring/internal/plan/claim"
)

func TestServiceThatRequiresDualStackIsWarnedAndServed(t *testing.T) {
	for name, c := range map[string]struct {
		policy corev1.IPFamilyPolicy
		status ObjectEdit
		want   v1alpha1.Reason
	}{
		"it requires it":           {corev1.IPFamilyPolicyRequireDualStack, Ready, v1alpha1.ReasonIPv4Only},
		"it only prefers it":       {corev1.IPFamilyPolicyPreferDualStack, Ready, ""},
		"a fault is more pressing": {corev1.IPFamilyPolicyRequireDualStack, NotReadyFor(v1alpha1.ReasonAccessDenied), v1alpha1.ReasonAccessDenied},
	} {
		claimant, _ := claim.ServiceClaimant(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: "open", Name: "web"},
			Spec: corev1.ServiceSpec{
				Type: corev1.ServiceTypeLoadBalancer, LoadBalancerClass: new(v1alpha1.LoadBalancerClass),
				IPFamilyPolicy: &c.policy, IPFamilies: []corev1.IPFamily{corev1.IPv6Protocol, corev1.IPv4Protocol},
			},
		})
		member := Object("a", InPool, Having(1), PlacedInSlot(1), c.status)
		member.Status.PublicIPAddress = Address(1).IP.String()
		member.Spec.ClaimRef = &v1alpha1.ClaimReference{Kind: v1alpha1.ClaimService, Namespace: "open", Name: "web"}
		address := Address(1)
		address.Tags = map[string]string{model.TagCluster: Cluster, model.TagPool: v1alpha1.DefaultPool}
		input := workloadInput(Pool(v1alpha1.DefaultPool, open))
		input.Claimants = []claim.Claimant{claimant}

		result := Schedule(Snapshot(Objects{member}, Records{address}), input)
		if got := ReasonOf(result.UnschedulableClaims[claimant.Key]); got != c.want || summary(result) != "Follow a n1" {
			t.Errorf("%s: got %q and the steps %q, want %q", name, got, summary(result), c.want)
		}
	}
}
