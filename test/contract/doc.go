// Package contract checks the facts about EC2 and IAM that Mooring relies on, at any EC2 endpoint. Its tests run it on
// the simulator, and the command check-ec2 runs it wherever the AWS SDK's environment leads.
// docs/design/aws-assumptions.md is its manual. Start reading at Main.
//
// The checks use the bare SDK and not pkg/eip, so that they see EC2's own answers. Each makes the resources that it
// needs, and those are removed before the next begins.
//
// To add a check, add an assumption to the list in the file for its kind of resource. If it makes more than the others
// do, raise the limits in plan.go, which a test holds the checks to.
package contract
