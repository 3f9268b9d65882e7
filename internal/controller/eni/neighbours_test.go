package eni

import (
	"slices"
	"testing"
	"time"

	"github.com/mooring-eip/mooring/test/sim"
)

func TestDedicatedInterfaceHasThePrimaryOnesIdleTimeouts(t *testing.T) {
	for name, timeouts := range map[string]sim.IdleTimeouts{
		"EC2's defaults": {},
		"one of them":    {TCPEstablished: 432000},
		"all of them":    {TCPEstablished: 3600, UDPStream: 120, UDP: 45},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				cloud, instance := f.account.Cloud, sim.InstanceID(f.instance)
				cloud.SetTimeouts(cloud.InterfacesOf(instance)[0].ID, timeouts)

				f.askForSlot()
				f.settle()

				if got := cloud.InterfacesOf(instance)[1].Timeouts; got != timeouts {
					f.t.Errorf("the dedicated interface has the timeouts %+v, want %+v", got, timeouts)
				}
			})
		})
	}
}

func TestInterfacesAreListedByVPCOnceThatIsKnown(t *testing.T) {
	run(t, func(f *fixture) {
		f.askForSlot()
		f.settle()
		listings := sim.Match{Action: sim.DescribeNetworkInterfaces}
		before := len(f.account.Cloud.Calls(listings))

		time.Sleep(time.Minute)

		later := f.account.Cloud.Calls(listings)[before:]
		unbounded := func(call sim.Call) bool {
			return call.Params.Get("Filter.2.Name") != "vpc-id" || call.Params.Get("Filter.2.Value.1") != sim.VPC
		}
		if len(later) == 0 || slices.ContainsFunc(later, unbounded) {
			f.t.Errorf("the listings are %+v, want each to name the VPC", later)
		}
		if found := f.account.Cache.Network.View().Interfaces; len(found) != 1 {
			f.t.Errorf("the listings have found %+v, want the dedicated interface", found)
		}
	})
}
