// Package eni keeps each instance's dedicated network interfaces and security groups in line with the ExternalIPs.
// A Secondary address needs a slot, which is a private IP on a dedicated interface, and a firewall needs a group.
//
// The work item is an instance ID. The controller watches ExternalIPs, Nodes and the listings of package ec2cache. It
// finds its resources by their tags, so it also cleans up after an instance whose Node is gone. It creates, changes and
// deletes interfaces and groups in EC2. In Kubernetes it writes only locks and events. It publishes its failures in
// [report.InstanceProblems], and the externalip controller shows them in the objects' conditions.
//
// Start with [Reconciler.Reconcile] in reconciler.go. Package plan/eni decides on the operations. operations.go picks
// those that may run now and guards the dangerous ones, calls.go makes the calls, and problems.go says whom each
// failure holds up. node_groups.go keeps Mooring's groups off the primary interfaces on which they would do harm,
// and cni.go does the same for new slots.
package eni
