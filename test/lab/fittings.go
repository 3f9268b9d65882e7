package lab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/nft"
	"github.com/mooring-eip/mooring/test/sim"
)

// This file checks the interfaces and security groups that Mooring makes.

const clusterTag = "mooring.dev/cluster"

// Open returns a firewall that admits everyone to some TCP ports.
func Open(ports ...int32) *v1alpha1.Firewall {
	firewall := &v1alpha1.Firewall{}
	for _, port := range ports {
		firewall.Ingress = append(firewall.Ingress, v1alpha1.IngressRule{Protocol: v1alpha1.ProtocolTCP, Port: port, CIDRs: []v1alpha1.CIDR{"0.0.0.0/0"}})
	}
	return firewall
}

// PodPool is the inside of a pool's spec, for ApplyPool, that opens it to every
// namespace and admits everyone to the lab's servers in a pod.
const PodPool = `namespaceSelector: {}, firewall: {ingress: [
	{protocol: TCP, port: 7, cidrs: [0.0.0.0/0]}, {protocol: TCP, port: 8080, endPort: 8081, cidrs: [0.0.0.0/0]},
	{protocol: UDP, port: 5060, cidrs: [0.0.0.0/0]}, {protocol: ICMP, cidrs: [0.0.0.0/0]}]}`

// OwnInterfaces returns the interfaces that Mooring has made.
func (l *Lab) OwnInterfaces() []sim.Interface {
	return slices.DeleteFunc(l.Cloud.Interfaces(), func(eni sim.Interface) bool { return eni.Tags[clusterTag] == "" })
}

// OwnGroups returns the security groups that Mooring has made.
func (l *Lab) OwnGroups() []sim.Group {
	return slices.DeleteFunc(l.Cloud.Groups(), func(group sim.Group) bool { return group.Tags[clusterTag] == "" })
}

// linkOf returns the node's link to an interface, or nil.
func (n *Node) linkOf(eni sim.Interface) netlink.Link {
	n.lab.t.Helper()
	links, err := n.Net.Netlink.LinkList()
	must(n.lab.t, err)
	for _, link := range links {
		if slices.Equal(link.Attrs().HardwareAddr, eni.MAC) {
			return link
		}
	}
	return nil
}

// DedicatedLinks returns the node's links to the interfaces that Mooring has made.
func (n *Node) DedicatedLinks() (links []netlink.Link) {
	n.lab.t.Helper()
	for _, eni := range n.lab.OwnInterfaces() {
		if link := n.linkOf(eni); link != nil {
			links = append(links, link)
		}
	}
	return links
}

// HasMade checks how many interfaces, secondary IPs and groups of Mooring's there are.
func (l *Lab) HasMade(interfaces, ips, groups int) error {
	own, count := l.OwnInterfaces(), 0
	for _, eni := range own {
		count += len(eni.SecondaryIPs)
	}
	err := Equal("the number of interfaces, IPs and groups", fmt.Sprint(len(own), count, len(l.OwnGroups())), fmt.Sprint(interfaces, ips, groups))
	if err != nil {
		return fmt.Errorf("%w%s", err, l.describeSlots(own))
	}
	return nil
}

// describeSlots lists the interfaces, and all that could be keeping a slot of theirs in use.
func (l *Lab) describeSlots(interfaces []sim.Interface) string {
	var text strings.Builder
	for _, eni := range interfaces {
		fmt.Fprintf(&text, "\n%s on %q has %v", eni.ID, eni.Attachment.Instance, eni.SecondaryIPs)
		for _, address := range l.Cloud.Addresses() {
			if slices.Contains(eni.IPs(), address.Association.PrivateIP) {
				fmt.Fprintf(&text, ", and %s is on %s", address.IP, address.Association.PrivateIP)
			}
		}
	}
	for _, object := range l.ExternalIPs() {
		standby, status := object.Annotations[v1alpha1.StandbyAnnotation], object.Status
		if standby != "" || status.Placement != nil || status.AbandonedPlacement != nil || status.AssociationID != "" {
			fmt.Fprintf(&text, "\n%s has the standby %q, the association %q, the placement %v and the abandoned placement %v",
				object.Name, standby, status.AssociationID, status.Placement, status.AbandonedPlacement)
		}
	}
	return text.String()
}

// WaitUntilClean waits until Mooring has no interface or group.
func (l *Lab) WaitUntilClean() {
	l.t.Helper()
	l.Eventually(func() error { return l.HasMade(0, 0, 0) })
}

// WaitUntilPrepared waits until the node has a slot whose group has a rule.
func (n *Node) WaitUntilPrepared() {
	l := n.lab
	l.t.Helper()
	l.Eventually(func() error {
		return Expect(slices.ContainsFunc(l.OwnInterfaces(), func(eni sim.Interface) bool {
			a := eni.Attachment
			return a.Instance == n.Instance.ID && a.Status == sim.Attached && a.DeleteOnTermination && len(eni.SecondaryIPs) > 0 &&
				slices.ContainsFunc(l.OwnGroups(), func(g sim.Group) bool { return slices.Contains(eni.Groups, g.ID) && len(g.Ingress) > 0 })
		}), "node %s is not prepared", n.Name)
	})
}

// IsInSlotOn checks that EC2 has the address on a dedicated interface of the node.
func (l *Lab) IsInSlotOn(ip netip.Addr, node *Node) error {
	association := l.Cloud.Address(ip).Association
	return errors.Join(
		Equal("the instance behind "+ip.String(), association.Instance, node.Instance.ID),
		Expect(association.Interface != node.Primary().ID, "%s is on the primary interface", ip),
	)
}

// CallsFrom checks that a socket of the node that is bound to a private IP is seen
// outside as an address.
func (n *Node) CallsFrom(private, public netip.Addr) error {
	var conn *net.UDPConn
	err := n.Net.Do(func() (err error) {
		conn, err = net.DialUDP("udp4", &net.UDPAddr{IP: private.AsSlice()}, &net.UDPAddr{IP: outsideIP.AsSlice(), Port: PhonePort})
		return err
	})
	if err != nil {
		return err
	}
	defer conn.Close()

	_, err = conn.Write([]byte("?"))
	err = errors.Join(err, conn.SetReadDeadline(time.Now().Add(probeTimeout)))
	answer := make([]byte, 128)
	size, failure := conn.Read(answer)
	port := netip.MustParseAddrPort(conn.LocalAddr().String()).Port()
	return errors.Join(err, failure, Equal("the answer", string(answer[:size]), " partner heard "+netip.AddrPortFrom(public, port).String()))
}

// DropTable deletes one of the node's nftables tables.
func (n *Node) DropTable(name string) {
	n.lab.t.Helper()
	must(n.lab.t, replaceTable(n.Net, name, nft.Table{}))
}

// DropRules deletes those of Mooring's rules that the node has for a Primary address.
func (n *Node) DropRules() {
	n.lab.t.Helper()
	for _, priority := range []int{710, 711, 720, 721} {
		rule := netlink.NewRule()
		rule.Family, rule.Priority = unix.AF_INET, priority
		if err := n.Net.Netlink.RuleDel(rule); !errors.Is(err, unix.ENOENT) {
			must(n.lab.t, err)
		}
	}
}

// SetLabel sets one of the Node's labels.
func (n *Node) SetLabel(key, value string) {
	n.lab.t.Helper()
	n.Edit(func(node *corev1.Node) { node.Labels[key] = value })
}
