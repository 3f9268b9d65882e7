package doctor

import (
	"context"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	diagnosis "github.com/mooring-eip/mooring/internal/doctor"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// examineAccount returns the findings that concern no single node. Specimens are the resources that the
// dry runs name.
func (r *Reconciler) examineAccount(
	ctx context.Context, snapshot model.Snapshot, nodes []corev1.Node, apiHost string, specimens eip.Specimens,
) []diagnosis.Finding {
	quota, quotaErr := r.EC2.Quota(ctx)
	apiIPs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", apiHost) // The finding says if there are none.
	isNode := func(instance eip.InstanceID) bool {
		return slices.ContainsFunc(nodes, func(node corev1.Node) bool { return model.InstanceOf(&node) == instance })
	}

	source, _ := r.EC2.CredentialSource(ctx) // If there are no credentials, the dry runs say so.
	findings := []diagnosis.Finding{diagnosis.Credentials(snapshot, source)}
	findings = append(findings, r.tryActions(ctx, snapshot, specimens)...)
	findings = append(findings, r.tryAdopted(ctx, snapshot, specimens)...)
	findings = append(findings, diagnosis.Quota(snapshot, quota, quotaErr))
	findings = append(findings, diagnosis.Endpoint(apiHost, apiIPs))
	return append(findings, diagnosis.Leftovers(snapshot, isNode)...)
}

// tryActions makes a dry run of each action that the operator may need.
func (r *Reconciler) tryActions(
	ctx context.Context, snapshot model.Snapshot, specimens eip.Specimens,
) []diagnosis.Finding {
	outcomes := map[eip.Action]error{}
	for _, action := range slices.Concat(diagnosis.CoreActions, diagnosis.OptionalActions) {
		outcomes[action] = r.EC2.DryRun(ctx, action, specimens)
	}

	needsOptional := slices.ContainsFunc(snapshot.Objects, func(object *v1alpha1.ExternalIP) bool {
		return !object.Spec.Routed && eni.NeedsResources(object)
	})
	return diagnosis.Permissions(outcomes, func(action eip.Action) (needed bool) {
		if action == eip.AssociateAddress && r.AssociateBy == model.ByAgent {
			return false
		}
		return needsOptional || slices.Contains(diagnosis.CoreActions, action)
	})
}

// tryAdopted makes a dry run of associating an adopted address that lacks its tag, if there is one.
func (r *Reconciler) tryAdopted(
	ctx context.Context, snapshot model.Snapshot, specimens eip.Specimens,
) []diagnosis.Finding {
	untagged := snapshot.AdoptedWithoutTag()
	if len(untagged) == 0 {
		return nil
	}
	specimens.Address = untagged[0].ID
	outcome := r.EC2.DryRun(ctx, eip.AssociateAddress, specimens)
	return []diagnosis.Finding{diagnosis.Adoption(snapshot.Cluster, untagged, outcome)}
}
