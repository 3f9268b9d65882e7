// Package eip speaks to EC2 about Elastic IPs, and about the instances, interfaces and security groups
// that go with them. Start reading at Client, and at Class, which sorts failures by what a caller can
// do about them.
//
// Every call has a deadline, is sent at most once, and uses a connection of its own. There are no
// retries because AllocateAddress has no client token, so a blind retry would buy a second address.
// There is no pool because a change of the caller's public IP leaves its open connections hanging.
// After a failure, the caller looks at what has happened, and then decides whether to try again.
//
// # Adding an EC2 call
//
//  1. Add an Action constant in action.go.
//  2. Add a method to Client, in the file for that kind of resource. It takes and returns this package's
//     types, not the SDK's, and it sends its request through the function call. Client is a struct and
//     has no interface here, so add the method to the small interface of any caller that declares one.
//     If callers must tell one of its error codes apart, add that to classByCode in errors.go. If it
//     changes a resource that may have gone, pass its error through unlessGone.
//  3. Teach the simulator in test/sim the action: a constant in faults.go, and an entry in handlers in
//     ec2.go. For a write, check that accesses in iam.go knows the resources that it touches.
//  4. Allow the action in deploy/iam/operator.json. That holds for an agent's call too, because the
//     operator stands in for an agent that cannot reach EC2. If the agent makes the call, also add it to
//     deploy/iam/agent.json, and to agentActions in internal/agent/responder.
//  5. Add a dry run in dryrun.go, to readDryRuns or to the function for its kind of resource. List the
//     action in internal/doctor, so that kubectl eip doctor checks the permission: in OptionalActions if
//     only Secondary addresses and firewalls need it, and otherwise in CoreActions.
//
// The tests in action_test.go fail if the method, the simulator's handler, the operator's permission,
// the dry run or the doctor's entry is missing. A test in package responder checks the agent's two lists.
package eip
