package scenarios

import (
	"errors"
	"net"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/test/lab"
	"github.com/mooring-eip/mooring/test/sim"
)

func TestSecondInterfaceWithTheBetterDefaultRoute(t *testing.T) {
	l := parallel(t)
	l.StartOperator()
	n1 := l.AddNode("n1", lab.SecondDefaultRoute)
	pod, onSecondary := n1.AddPodNetwork(), n1.RunPod("p", n1.OnSecondaryInterface())
	untouched := n1.Net.Routing()
	web := l.Create("web", lab.Spec{NodeName: "n1"})
	ip := web.WaitReady()

	works := func() error { return errors.Join(l.Reaches(ip, n1), l.Leaves(pod, ip), l.Leaves(onSecondary.Net, ip)) }
	l.Eventually(works)

	// The same checks fail when the agent's routes are left out.
	n1.Agent.Stop()
	l.Check(works())
	n1.DropRules()
	l.Check(
		l.IsOn(ip, n1),
		lab.Expect(l.Reaches(ip, n1) != nil, "the node answers without the agent's rules"),
		lab.Expect(l.Leaves(pod, ip) != nil, "the pod gets out without the agent's rules"),
	)
	n1.Agent.Start()
	l.Eventually(works)

	web.MoveTo("")
	l.Eventually(func() error { return lab.Equal("the routing", n1.Net.Routing(), untouched) })
}

func TestDamagedRoutingIsRepairedInFiveSeconds(t *testing.T) {
	l := lab.New(t)
	l.StartOperator()
	n1 := l.AddNode("n1", lab.Labelled, lab.SecondDefaultRoute)
	ip := n1.WaitForAddress()
	routing, noCalls := n1.Net.Routing(), l.NoMore(sim.Match{Caller: n1.Caller()})

	for name, damage := range map[string]func(){
		"rules": func() { n1.DropRules() },
		"route": func() { l.Check(n1.Net.Netlink.RouteDel(ourRoute())) },
	} {
		damage()
		took := l.Within(repairLimit, func() error { return lab.Equal("the routing", n1.Net.Routing(), routing) })
		t.Logf("%s: repaired in %v", name, took)
		l.Check(l.Reaches(ip, n1))
	}
	n1.Agent.WaitForMetric("mooring_route_repairs_total ")
	l.Check(noCalls())
}

func TestReadyIsWithdrawnWhileRoutesCannotBeSet(t *testing.T) {
	l := parallel(t)
	l.StartOperator()
	n1 := l.AddNode("n1", lab.SecondDefaultRoute)
	web := l.Create("web", lab.Spec{NodeName: "n1"})
	ip := web.WaitReady()

	l.Check(n1.Net.Netlink.LinkSetDown(n1.Net.Link("eth0")))
	web.WaitFor(v1alpha1.ReasonRoutingFailed)
	n1.WaitForNoAddress()

	l.Check(n1.Net.Netlink.LinkSetUp(n1.Net.Link("eth0")))
	web.WaitReady()
	l.Eventually(func() error { return l.Reaches(ip, n1) })
}

func TestRoutesOfAnAddressThatLeftAreRemovedAfterARestart(t *testing.T) {
	l := parallel(t)
	l.StartOperator()
	n1 := l.AddNode("n1")
	untouched := n1.Net.Routing()
	web := l.Create("web", lab.Spec{NodeName: "n1"})
	web.WaitReady()

	n1.Agent.Kill()
	web.Delete().WaitGone()
	l.Check(lab.Expect(n1.Net.Routing() != untouched, "the routes went with the agent"))
	n1.Agent.Start()

	l.Eventually(func() error { return lab.Equal("the routing", n1.Net.Routing(), untouched) })
}

func ourRoute() *netlink.Route {
	return &netlink.Route{Table: 7100, Dst: &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)}}
}
