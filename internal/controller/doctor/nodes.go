package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	diagnosis "github.com/mooring-eip/mooring/internal/doctor"
	"github.com/mooring-eip/mooring/internal/kube/lease"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/pkg/eip"
)

const (
	// maxExamined keeps an examination within one burst of EC2's limit on reads.
	maxExamined = 20
	// checkTimeout covers an agent's wait for credentials that hang.
	checkTimeout = eip.CallTimeout + 2*time.Second
	// checkInterval is how often the cache is read for an agent's answer.
	checkInterval = 100 * time.Millisecond
)

// examinedNode is a node that is to be examined.
type examinedNode struct {
	*corev1.Node

	// wanted is true if something asks for an address on the node, or if the user named the node.
	wanted bool
	facts  diagnosis.NodeFacts
}

// examineNodes examines the node that the request names, or else those that selectNodes picks. The agents
// make a dry run with the address. It also returns a usable instance, for the operator's own dry runs.
func (r *Reconciler) examineNodes(
	ctx context.Context, snapshot model.Snapshot, all []corev1.Node, request diagnosis.Request,
	address eip.AllocationID,
) (findings []diagnosis.Finding, specimen eip.Instance) {
	nodes, findings := r.selectNodes(snapshot, all, request.Node)

	// Each agent may take the whole checkTimeout, so the nodes are examined side by side.
	var group sync.WaitGroup
	for _, node := range nodes {
		group.Go(func() { node.facts = r.gatherFacts(ctx, node.Node, address) })
	}
	group.Wait()

	for _, node := range nodes {
		if node.facts.Obstacle == nil {
			specimen = node.facts.Instance
		}
		for _, finding := range diagnosis.Node(snapshot, node.Node, node.facts) {
			if finding.Level == diagnosis.Failure && !node.wanted {
				finding.Level = diagnosis.Warning
			}
			findings = append(findings, finding)
		}
		findings = append(findings, diagnosis.AgentWarnings(node.Node, node.facts.AgentWarnings)...)
		findings = append(findings, r.examinePodCapacity(ctx, snapshot, node, request.PodIPs)...)
	}
	return findings, specimen
}

// examinePodCapacity looks only at a node that has a dedicated interface, beside the VPC CNI.
func (r *Reconciler) examinePodCapacity(
	ctx context.Context, snapshot model.Snapshot, node *examinedNode, podIPs *diagnosis.PodIPs,
) []diagnosis.Finding {
	dedicated := diagnosis.DedicatedInterfaces(snapshot, node.Node)
	if podIPs == nil || dedicated == 0 {
		return nil
	}
	whole, err := store.GetNode(ctx, node.Name, r.APIReader) // The cache drops a node's capacity.
	if err != nil {
		return []diagnosis.Finding{diagnosis.Find(diagnosis.Skipped, "nodes", "%v", err)}
	}
	if whole == nil {
		return nil
	}
	return diagnosis.PodCapacity(whole, node.facts, dedicated, *podIPs)
}

// selectNodes returns the nodes to examine in order of name, and the findings that need no call.
func (r *Reconciler) selectNodes(
	snapshot model.Snapshot, all []corev1.Node, only string,
) (selected []*examinedNode, findings []diagnosis.Finding) {
	namedInSpec := map[string]bool{}
	for _, object := range snapshot.Objects {
		namedInSpec[object.Spec.NodeName] = true
	}
	for i := range all {
		node := &all[i]
		if only != "" && node.Name != only {
			continue
		}
		if finding, tainted := diagnosis.Tainted(node, r.StartupTaint, namedInSpec[node.Name]); tainted {
			findings = append(findings, finding)
		}
		pool, _ := claim.RequestedPool(node)
		wanted := pool != "" || only != "" || namedInSpec[node.Name]
		// A small cluster is examined whole, because any of its nodes may be the first to ask.
		mayAskLater := len(all) <= maxExamined && model.CheckNode(node) == nil
		if wanted || mayAskLater {
			selected = append(selected, &examinedNode{
				Node:   node,
				wanted: wanted,
			})
		}
	}

	slices.SortFunc(selected, func(a, b *examinedNode) int { return cmp.Compare(a.Name, b.Name) })
	if len(selected) > maxExamined {
		findings = append(findings, diagnosis.Find(diagnosis.Skipped, "nodes",
			"%d more were not examined; name one to have it examined", len(selected)-maxExamined))
		selected = selected[:maxExamined]
	}
	return selected, findings
}

// gatherFacts asks EC2 about a node's instance, and then asks its agent. It stops at the first obstacle.
func (r *Reconciler) gatherFacts(
	ctx context.Context, node *corev1.Node, address eip.AllocationID,
) diagnosis.NodeFacts {
	facts := diagnosis.NodeFacts{AssociateBy: r.AssociateBy}
	facts.Obstacle = model.CheckNode(node)
	if facts.Obstacle != nil {
		return facts
	}

	id := model.InstanceOf(node)
	instance, err := r.EC2Cache.Instances.DescribeNow(ctx, id)
	var egress eip.Egress
	if instance != nil {
		// If either of these reads fails, the dry runs show why.
		egress, _ = r.EC2.Egress(ctx, instance.Subnet)
		facts.Limits, _ = r.EC2.Limits(ctx, instance.Type)
		facts.Instance = *instance
	}
	facts.Obstacle = cmp.Or(report.EC2Problem(err), model.CheckInstance(id, instance, egress))
	if facts.Obstacle != nil || facts.Instance.MetadataDisabled {
		return facts
	}

	facts.AgentProblem, facts.AgentWarnings, facts.Answered = r.checkAgent(ctx, id, address)
	return facts
}

// checkAgent asks an instance's agent, through its lease, for a dry run of associating an address. The
// agent answers with the nonce, followed by its problem if it has one, and gives its warnings beside that.
func (r *Reconciler) checkAgent(
	ctx context.Context, instance eip.InstanceID, address eip.AllocationID,
) (agentProblem string, warnings []string, answered bool) {
	nonce := lease.NewNonce()
	asked := presence.State{Check: nonce + " " + string(address)}
	if err := r.patchLease(ctx, instance, presence.State{}, asked); err != nil {
		return "", nil, false
	}

	var answer presence.State
	hasAnswered := func(ctx context.Context) (bool, error) {
		current, err := r.Leases.Get(ctx, instance)
		answer = presence.Read(current.Annotations)
		agentProblem, answered = strings.CutPrefix(answer.Checked, nonce)
		return answered, err
	}
	_ = wait.PollUntilContextTimeout(ctx, checkInterval, checkTimeout, false, hasAnswered) // Answered stays false.

	// The question and the answer are removed together. If that fails they stay, and do no harm.
	asked.Checked = nonce
	asked.Warnings = answer.Warnings
	_ = r.patchLease(ctx, instance, asked, presence.State{})
	if answered && answer.Warnings != "" {
		warnings = strings.Split(answer.Warnings, "\n")
	}
	return strings.TrimSpace(agentProblem), warnings, answered
}

// patchLease needs no condition, because the patch names only the annotations that differ between the
// two states. It fails if the instance has no lease.
func (r *Reconciler) patchLease(ctx context.Context, instance eip.InstanceID, from, to presence.State) error {
	current, err := r.Leases.Get(ctx, instance)
	if err != nil {
		return err
	}
	return r.Leases.Patch(ctx, current, presence.Diff(from, to))
}
