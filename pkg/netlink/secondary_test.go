package netlink_test

import (
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/mooring-eip/mooring/internal/nft"
	"github.com/mooring-eip/mooring/pkg/netlink"
	"github.com/mooring-eip/mooring/test/lab/netns"
)

var dedicated = netlink.Interface{
	MAC:       net.HardwareAddr{2, 0, 0, 0, 0, 2},
	PrimaryIP: netip.MustParseAddr("10.0.1.20"),
	Number:    2,
}

func secondary(n byte, recipient netlink.Recipient, openings int) netlink.Secondary {
	address := netlink.Secondary{
		PublicIP:  netip.AddrFrom4([4]byte{203, 0, 113, n}),
		PrivateIP: netip.AddrFrom4([4]byte{10, 0, 2, n}),
		Interface: dedicated,
		Recipient: recipient,
	}
	if recipient == netlink.ToPod {
		address.Pod = netlink.Pod{IP: netip.AddrFrom4([4]byte{10, 0, 3, n}), Link: 100 + int(n)}
	}
	for i := range uint16(openings) {
		address.Ingress = append(address.Ingress, netlink.Opening{
			Protocol:  17,
			FirstPort: 5000 + i,
			LastPort:  6000 + uint16(n),
			From:      netip.MustParsePrefix("198.51.100.0/24"),
		})
	}
	return address
}

func startDedicated(t *testing.T) (node *netns.Namespace, apply func(...netlink.Secondary)) {
	t.Helper()
	node, kernel := start(t)
	netns.Connect(
		netns.End{In: node, Name: "ens6", MAC: dedicated.MAC},
		netns.End{In: netns.New(t), Name: "vpc", Address: netns.Host(primary.Gateway)},
	)

	return node, func(addresses ...netlink.Secondary) {
		t.Helper()
		var (
			first, second bool
			stored        []netlink.Secondary
		)
		want := netlink.Secondaries{Gateway: primary.Gateway, PrimaryMAC: primary.MAC, Addresses: addresses}
		if err := node.Do(func() (err error) {
			if first, err = kernel.ApplySecondaries(want); err == nil {
				second, err = kernel.ApplySecondaries(want)
			}
			if err == nil {
				stored, err = kernel.Secondaries()
			}
			return err
		}); err != nil || !first || second {
			t.Fatalf("ApplySecondaries gave %v and then %v, with %v", first, second, err)
		}
		if !reflect.DeepEqual(stored, addresses) {
			t.Fatalf("the kernel gives back %+v, want %+v", stored, addresses)
		}
	}
}

// Later versions must recognise exactly these.
func TestWhatIsStoredForSecondaries(t *testing.T) {
	node, apply := startDedicated(t)
	if err := node.Netlink.LinkSetMTU(node.Link("ens5"), 9001); err != nil {
		t.Fatal(err)
	}
	before := node.State()
	apply(
		secondary(1, netlink.ToPod, 1),
		secondary(2, netlink.ToNode, 0),
		secondary(3, netlink.ToService, 0),
		secondary(4, netlink.ToNobody, 0),
	)

	var outline nft.Outline
	if err := node.Do(func() (err error) { outline, err = nft.Read("mooring", "records"); return err }); err != nil {
		t.Fatal(err)
	}
	stored := node.State() + "\n" + strings.Join(outline["records"], "\n")
	for _, text := range []string{
		"rule 00700 from <nil> mark 0x2 suppress -1 table 7102 protocol 109",
		"table 7102 route 0.0.0.0/0 via 10.0.1.1 ",
		"table 7102 route 0.0.0.0/0 via <nil> link 0 metric 1",
		`link ens6 alias "mooring" up true [10.0.1.20/32 mooring 10.0.2.2/32 mooring]`,
		"203.0.113.1 10.0.2.1 02:00:00:00:00:02 10.0.1.20 2 pod 10.0.3.1 101 open-",
		"203.0.113.2 10.0.2.2 02:00:00:00:00:02 10.0.1.20 2 node - 0 open-",
		" 2 service - 0 ", " 2 nobody - 0 ",
	} {
		if !strings.Contains(stored, text) {
			t.Errorf("no %q in:\n%s", text, stored)
		}
	}
	if mtu := node.Link("ens6").Attrs().MTU; mtu != 9001 {
		t.Errorf("the dedicated link's MTU is %d", mtu)
	}

	apply()
	if after := node.State(); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

// The library's default socket buffers hold about a hundred rules.
func TestLargeRuleSet(t *testing.T) {
	_, apply := startDedicated(t)
	addresses := []netlink.Secondary{secondary(1, netlink.ToPod, 120)}
	for n := range byte(48) { // A full interface, on the largest instance types.
		addresses = append(addresses, secondary(n+2, netlink.ToPod, 2))
	}
	apply(addresses...)
}

func TestOnlyMooringsOwnIPsAreRemoved(t *testing.T) {
	node, apply := startDedicated(t)
	forNode, forPod := secondary(1, netlink.ToNode, 0), secondary(2, netlink.ToPod, 0)
	// Format 1 gave its IPs no label.
	node.AddAddress("ens6", netns.Host(dedicated.PrimaryIP))
	node.AddAddress("ens6", netns.Host(forNode.PrivateIP))
	apply(forNode, forPod)
	node.AddAddress("ens6", netns.Host(forPod.PrivateIP))

	apply(forPod)
	if state, want := node.State(), "up true [10.0.1.20/32 ens6 10.0.2.2/32 ens6]"; !strings.Contains(state, want) {
		t.Errorf("no %q in:\n%s", want, state)
	}
	apply()
	if state, want := node.State(), "up false [10.0.2.2/32 ens6]"; !strings.Contains(state, want) {
		t.Errorf("no %q in:\n%s", want, state)
	}
}

func TestPrimaryLinkIsNeverTakenForADedicatedOne(t *testing.T) {
	node, kernel := start(t)
	before := node.State()

	err := node.Do(func() error {
		_, err := kernel.ApplySecondaries(netlink.Secondaries{PrimaryMAC: primary.MAC, Dedicated: []net.HardwareAddr{primary.MAC}})
		return err
	})

	if after := node.State(); err != nil || after != before {
		t.Errorf("with the error %v, before:\n%s\nafter:\n%s", err, before, after)
	}
}
