package eni

import (
	"testing"
	"time"

	"github.com/mooring-eip/mooring/internal/ec2cache/ec2test"
	eniplan "github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/test/sim/simtest"
)

func TestRemovalFromWhatIsGoneIsDone(t *testing.T) {
	for _, action := range []eniplan.Action{eniplan.Revoke, eniplan.UnassignIPs} {
		run(t, func(f *fixture) {
			cloud, network := f.account.Cloud, f.account.Cache.Network
			cloud.Grant("test", simtest.ShippedPolicy(f.t, "operator", ec2test.Cluster))
			f.askForSlot(allow(80))
			f.settle()
			eni, group := network.View().Interfaces[0], network.View().Groups[0]
			cloud.DeleteInterface(string(eni.ID))
			cloud.DeleteGroup(string(group.ID))
			operation := eniplan.Operation{Action: action, Interface: eni, IPs: eni.SecondaryIPs, Group: group, Rules: group.Ingress}

			f.must(f.reconciler.call(f.t.Context(), &instanceState{}, operation))

			// The next listing is believed, with no time for it to settle.
			time.Sleep(time.Second)
			f.must(network.Refresh(f.t.Context()))
			if view := network.View(); len(view.Interfaces)+len(view.Groups) != 1 {
				f.t.Errorf("after %s the cache has %+v", action, view)
			}
		})
	}
}
