package sim

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"slices"
)

// Interface is an elastic network interface.
type Interface struct {
	ID           string
	MAC          net.HardwareAddr
	Subnet       Subnet
	PrivateIP    netip.Addr
	SecondaryIPs []netip.Addr
	Groups       []string
	Tags         map[string]string
	Timeouts     IdleTimeouts
	// Attachment is the zero value while the interface is on no instance.
	Attachment Attachment
}

// IdleTimeouts is how many seconds an interface tracks an idle connection. A zero stands for EC2's default.
type IdleTimeouts struct {
	TCPEstablished int `xml:"tcpEstablishedTimeout,omitempty"`
	UDPStream      int `xml:"udpStreamTimeout,omitempty"`
	UDP            int `xml:"udpTimeout,omitempty"`
}

// IPs returns all of the interface's private IPs, the primary one first.
func (i Interface) IPs() []netip.Addr { return append([]netip.Addr{i.PrivateIP}, i.SecondaryIPs...) }

// Attachment joins an interface to an instance.
type Attachment struct {
	ID                  string
	Instance            InstanceID
	Device              int
	Status              AttachmentStatus
	DeleteOnTermination bool
}

// AttachmentStatus is how far an attach or a detach has come.
type AttachmentStatus string

// The statuses of an attachment.
const (
	Attaching AttachmentStatus = "attaching"
	Attached  AttachmentStatus = "attached"
	Detaching AttachmentStatus = "detaching"
)

// allInterfaces returns them in order of ID.
func (s state) allInterfaces() []Interface {
	all := slices.Collect(maps.Values(s.loose))
	for _, instance := range s.instances {
		all = append(all, instance.Interfaces...)
	}
	slices.SortFunc(all, func(a, b Interface) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// findInterface returns the first interface that matches, and its instance if it has one.
func (s state) findInterface(matches func(Interface) bool) (Instance, Interface, bool) {
	all := s.allInterfaces()
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return s.instances[all[i].Attachment.Instance], all[i], true
	}
	return Instance{}, Interface{}, false
}

func (s state) interfaceByID(id string) (Interface, bool) {
	_, eni, ok := s.findInterface(func(i Interface) bool { return i.ID == id })
	return eni, ok
}

func (s state) remove(id string) {
	delete(s.loose, id)
	for _, instance := range s.instances {
		instance.Interfaces = slices.DeleteFunc(slices.Clone(instance.Interfaces), func(i Interface) bool { return i.ID == id })
		s.instances[instance.ID] = instance
	}
}

// put stores an interface where its attachment says. Its Elastic IPs go with it.
func (s state) put(eni Interface) {
	s.remove(eni.ID)
	if instance, attached := s.instances[eni.Attachment.Instance]; attached {
		instance.Interfaces = append(instance.Interfaces, eni)
		slices.SortFunc(instance.Interfaces, func(a, b Interface) int { return a.Attachment.Device - b.Attachment.Device })
		s.instances[instance.ID] = instance
	} else {
		s.loose[eni.ID] = eni
	}
	for _, address := range s.addresses {
		if address.Association.Interface == eni.ID {
			address.Association.Instance = eni.Attachment.Instance
			s.addresses[address.ID] = address
		}
	}
}

// unassign silently detaches the Elastic IPs on the private IPs.
func (s state) unassign(eni Interface, ips []netip.Addr) {
	for _, ip := range ips {
		if address, ok := s.addressOn(ip); ok {
			s.detach(address)
		}
	}
	eni.SecondaryIPs = slices.DeleteFunc(slices.Clone(eni.SecondaryIPs), func(ip netip.Addr) bool { return slices.Contains(ips, ip) })
	s.put(eni)
}

func (s state) destroy(eni Interface) {
	s.unassign(eni, eni.IPs())
	s.remove(eni.ID)
}

// Wiring is what the account's state means for packets.
type Wiring struct {
	Mappings Mappings
	// Ports are in order of ID.
	Ports []Port
}

// Mappings is the internet gateway's table, from public IP to private IP.
type Mappings map[netip.Addr]netip.Addr

// Port is an interface that is plugged into an instance.
type Port struct {
	Interface

	// Ingress holds the rules of all its groups.
	Ingress []Rule
	// Egress is true if any of them has an egress rule.
	Egress bool
}

func (s state) wiring() Wiring {
	w := Wiring{Mappings: Mappings{}}
	for _, eni := range s.allInterfaces() {
		if eni.Attachment.ID == "" || eni.Attachment.Status == Attaching {
			continue
		}
		port := Port{Interface: eni}
		for _, id := range eni.Groups {
			port.Ingress, port.Egress = append(port.Ingress, s.groups[id].Ingress...), port.Egress || len(s.groups[id].Egress) > 0
		}
		w.Ports = append(w.Ports, port)

		// A subnet's route table may not lead to the gateway.
		if eni.Subnet.NextHop != InternetGateway {
			continue
		}
		if auto := s.instances[eni.Attachment.Instance].autoIP; auto.IsValid() && eni.Attachment.Device == 0 {
			w.Mappings[auto] = eni.PrivateIP
		}
		for _, ip := range eni.IPs() {
			if address, ok := s.addressOn(ip); ok {
				w.Mappings[address.IP] = ip
			}
		}
	}
	return w
}
