package doctor

import corev1 "k8s.io/api/core/v1"

// AgentWarnings passes on what a node's agent says of the other programs on its node.
func AgentWarnings(node *corev1.Node, warnings []string) (findings []Finding) {
	for _, warning := range warnings {
		findings = append(findings, Find(Warning, nodeSubject(node), "%s", warning))
	}
	return findings
}
