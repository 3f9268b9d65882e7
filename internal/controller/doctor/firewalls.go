package doctor

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	diagnosis "github.com/mooring-eip/mooring/internal/doctor"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// examineFirewalls looks at every node whose primary interface is in a group of Mooring's, or at the
// one that is named in only. Two reads cover them all.
func (r *Reconciler) examineFirewalls(
	ctx context.Context, snapshot model.Snapshot, all []corev1.Node, only string,
) (findings []diagnosis.Finding) {
	var nodes []*corev1.Node
	var instances []eip.InstanceID
	for i := range all {
		node := &all[i]
		_, joined := eni.PrimaryFirewalls(snapshot, model.InstanceOf(node))
		if len(joined) > 0 && (only == "" || node.Name == only) {
			nodes = append(nodes, node)
			instances = append(instances, model.InstanceOf(node))
		}
	}

	groups, err := r.EC2.PrimaryGroups(ctx, instances...)
	if err != nil {
		findings = append(findings, diagnosis.Of(diagnosis.Skipped, "firewalls", report.EC2Problem(err)))
	}
	for _, node := range nodes {
		findings = append(findings, diagnosis.JoinedGroup(node, groups[model.InstanceOf(node)])...)
	}
	return findings
}
