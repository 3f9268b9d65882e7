// Package doctor judges an installation for "kubectl eip doctor". Each check is a
// function from facts to findings, and does no I/O.
//
// Two programs gather the facts. The plugin reads what the user's kubeconfig can read.
// The operator gathers whatever needs AWS credentials, because it is the operator's role
// that matters. The plugin writes a Request into a ConfigMap, and the operator answers
// with a Report in the same one.
//
// Start with doctor.go, which has those types. The checks are in permissions.go (IAM),
// account.go (the rest of the AWS account), cluster.go (Kubernetes) and node.go. The other
// files judge the programs beside Mooring: the network plugins and kube-proxy.
package doctor
