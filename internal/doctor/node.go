package doctor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// NodeFacts is what the operator has found out about a supported node.
type NodeFacts struct {
	eni.Facts

	// Answered is true if the node's agent answered a check.
	Answered bool
	// AgentProblem is what the agent found wrong in that check, or "".
	AgentProblem string
	// AgentWarnings is what the agent has found in Mooring's way on the node.
	AgentWarnings []string
	// AssociateBy says who associates addresses, and so whether the agent needs credentials.
	AssociateBy model.AssociateBy
}

// Node judges a node's instance, its agent and its room for network interfaces.
func Node(s model.Snapshot, node *corev1.Node, facts NodeFacts) []Finding {
	subject := nodeSubject(node)
	if facts.Obstacle != nil {
		return []Finding{Of(Failure, subject, facts.Obstacle)}
	}
	instance := facts.Instance
	return []Finding{
		Find(OK, subject, "instance %s runs, and subnet %s is not private", instance.ID, instance.Subnet.ID),
		agentFinding(subject, facts),
		interfacesFinding(s, subject, facts),
	}
}

// JoinedGroup warns of the harm that the group of a Primary address's firewall does on a node that
// is in it. The groups are those of the node's primary interface.
func JoinedGroup(node *corev1.Node, groups []eip.Group) []Finding {
	harm := model.CheckMayJoinGroup(node, groups)
	if harm == nil {
		return nil
	}
	return []Finding{Of(Warning, nodeSubject(node), harm)}
}

func nodeSubject(node *corev1.Node) string {
	return "node/" + node.Name
}

func agentFinding(subject string, facts NodeFacts) Finding {
	hasPublicIP := facts.Instance.PublicIP.IsValid()
	switch {
	case facts.Instance.MetadataDisabled:
		return Find(Failure, subject, "its instance metadata is turned off, and the agent needs it; "+
			"set the instance's HttpEndpoint to enabled")
	case !facts.Answered && !hasPublicIP:
		return Find(Failure, subject, "its agent does not answer, "+
			"and it has no public IP to pull an image or reach a public API endpoint with; "+
			"give it an address, or private endpoints")
	case !facts.Answered:
		return Find(Failure, subject, "its agent does not answer; check that a mooring-agent pod runs there, "+
			"and that its instance metadata names instance %s", facts.Instance.ID)
	case facts.AgentProblem == "":
		return Find(OK, subject, "its agent answers, reads instance metadata and may call EC2")
	case facts.AssociateBy == model.ByOperator:
		return Find(OK, subject, "its agent answers and reads instance metadata, and needs no credentials")
	case facts.AssociateBy == model.ByAuto:
		return Find(Warning, subject, "%s; meanwhile the operator associates for it", facts.AgentProblem)
	default:
		return Find(Failure, subject, "%s; or set associateBy to auto", facts.AgentProblem)
	}
}

// interfacesFinding warns of an instance that has no interface of Mooring's, and no room for one.
func interfacesFinding(s model.Snapshot, subject string, facts NodeFacts) Finding {
	limit := int(facts.Limits.Interfaces)
	if limit == 0 {
		return Find(Skipped, subject, "its interface slots are unknown without ec2:DescribeInstanceTypes")
	}

	free := max(limit-len(facts.Instance.Devices), 0)
	hasOwnInterface := slices.ContainsFunc(s.Network.Interfaces, func(networkInterface eip.Interface) bool {
		return networkInterface.Attachment.Instance == facts.Instance.ID
	})
	if free == 0 && !hasOwnInterface {
		return Find(Warning, subject,
			"all %d of its network interfaces are taken, so it can hold no address for a pod or a Service; "+
				"keep an interface slot from the CNI", limit)
	}
	return Find(OK, subject, "it has room for %d more network interfaces", free)
}
