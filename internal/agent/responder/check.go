package responder

import (
	"context"
	"errors"
	"strings"

	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/pkg/eip"
	"github.com/mooring-eip/mooring/pkg/nodeinfo"
)

// agentActions are the EC2 calls that the agent makes, which deploy/iam/agent.json allows.
var agentActions = []eip.Action{eip.DescribeAddresses, eip.AssociateAddress}

// answerCheck tells kubectl eip doctor whether the agent may make its EC2 calls. The request is a nonce
// and an allocation ID. The answer is the nonce, followed by the problem if there is one.
func (r *Responder) answerCheck(ctx context.Context, leaseName, request string, instance *nodeinfo.Instance) {
	nonce, allocationID, _ := strings.Cut(request, " ")

	answer := nonce
	err := r.dryRun(ctx, eip.AllocationID(allocationID), instance)
	// A request with no address leaves nothing to try AssociateAddress on, and that is no fault.
	if err != nil && !errors.Is(err, eip.ErrNotTried) {
		answer += " " + problem.FromEC2("the agent", err).Message
	}

	warnings := strings.Join(r.Warnings(), "\n")
	patch := presence.Diff(presence.State{}, presence.State{Checked: answer, Warnings: warnings})
	err = r.Leases.Patch(ctx, leaseName, patch)
	if err != nil && ctx.Err() == nil {
		r.Log.WithError(err).Warn("Could not answer a check")
	}
}

// dryRun tries the agent's calls without changing anything, and returns the first failure.
func (r *Responder) dryRun(ctx context.Context, address eip.AllocationID, instance *nodeinfo.Instance) error {
	client, err := r.EC2(ctx, instance.Region)
	if err != nil {
		return err
	}
	primary := eip.Target{
		Interface: eip.InterfaceID(instance.Primary.ID),
		PrivateIP: instance.Primary.PrivateIP,
	}
	specimens := eip.Specimens{
		Address:  address,
		Instance: eip.Instance{Primary: primary},
	}
	for _, action := range agentActions {
		if err := client.DryRun(ctx, action, specimens); err != nil {
			return err
		}
	}
	return nil
}
