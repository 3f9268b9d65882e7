package sim

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// The address ranges. The public ones are reserved for documentation.
var (
	VPCRange          = netip.MustParsePrefix("10.0.0.0/16")
	ElasticRange      = netip.MustParsePrefix("203.0.113.0/24")
	AutoAssignedRange = netip.MustParsePrefix("192.0.2.0/24")
)

// Subnet is a subnet of the VPC.
type Subnet struct {
	ID    string
	Range netip.Prefix
	// RouteTable is empty for a subnet that uses the VPC's main table.
	RouteTable string
	// NextHop is the target of the default route, if there is one.
	NextHop string
	Zone    string
}

// Gateway returns the VPC router's address in the subnet.
func (s Subnet) Gateway() netip.Addr { return s.Range.Addr().Next() }

func (s Subnet) borderGroup() string {
	if s == LocalZoneSubnet {
		return LocalZoneGroup
	}
	return Region
}

// The gateways, and the table of a subnet that has none of its own.
const (
	InternetGateway = "igw-0a1b2c3d"
	NATGateway      = "nat-0a1b2c3d"
	mainRouteTable  = "rtb-0000000a"
)

// The VPC's subnets.
var (
	PublicSubnet      = Subnet{"subnet-0000000a", netip.MustParsePrefix("10.0.1.0/24"), "", InternetGateway, Zone}
	OtherPublicSubnet = Subnet{"subnet-0000000b", netip.MustParsePrefix("10.0.2.0/24"), "rtb-0000000b", InternetGateway, Zone}
	OtherZoneSubnet   = Subnet{"subnet-0000000f", netip.MustParsePrefix("10.0.6.0/24"), "rtb-0000000f", InternetGateway, Region + "b"}
	ThirdZoneSubnet   = Subnet{"subnet-00000011", netip.MustParsePrefix("10.0.7.0/24"), "rtb-00000011", InternetGateway, Region + "c"}
	PrivateSubnet     = Subnet{"subnet-0000000c", netip.MustParsePrefix("10.0.3.0/24"), "rtb-0000000c", NATGateway, Zone}
	IsolatedSubnet    = Subnet{"subnet-0000000d", netip.MustParsePrefix("10.0.4.0/24"), "rtb-0000000d", "", Zone}
	LocalZoneSubnet   = Subnet{"subnet-0000000e", netip.MustParsePrefix("10.0.5.0/24"), "rtb-0000000e", InternetGateway, LocalZoneGroup + "a"}

	// LargeSubnet has room for the benchmarks' nodes.
	LargeSubnet = Subnet{"subnet-00000010", netip.MustParsePrefix("10.0.32.0/19"), "rtb-00000010", InternetGateway, Zone}

	// ZoneSubnets has one public subnet in each of the region's three zones.
	ZoneSubnets = []Subnet{PublicSubnet, OtherZoneSubnet, ThirdZoneSubnet}

	subnets = []Subnet{LargeSubnet, PublicSubnet, OtherPublicSubnet, OtherZoneSubnet, ThirdZoneSubnet, PrivateSubnet, IsolatedSubnet, LocalZoneSubnet}
)

// InstanceID identifies an instance.
type InstanceID string

// InstanceState is an instance's place in its lifecycle.
type InstanceState string

// The states of an instance.
const (
	Pending      InstanceState = "pending"
	Running      InstanceState = "running"
	Stopping     InstanceState = "stopping"
	Stopped      InstanceState = "stopped"
	ShuttingDown InstanceState = "shutting-down"
	Terminated   InstanceState = "terminated"
)

// Instance is an EC2 instance.
type Instance struct {
	ID    InstanceID
	State InstanceState
	Type  InstanceType
	Tags  map[string]string
	// Interfaces are in device order, so the first is the primary one.
	Interfaces []Interface

	managed    bool
	autoAssign bool
	autoIP     netip.Addr
}

// Address is an Elastic IP.
type Address struct {
	ID   string
	IP   netip.Addr
	Tags map[string]string
	// Pool is "amazon", or the BYOIP or IPAM pool that the address came from.
	Pool, BorderGroup string
	// ManagedBy names the AWS service that manages the address, such as "alb". Such an address uses no quota.
	ManagedBy string
	// Association is the zero value while the address is free.
	Association Association
}

// Association maps an address to a private IP.
type Association struct {
	ID        string
	Instance  InstanceID
	Interface string
	PrivateIP netip.Addr
}

// state is the account at one time. Its values are replaced, never modified,
// so a clone can share them.
type state struct {
	// byPrivateIP is an index, which a state gets once it has stopped changing.
	byPrivateIP map[netip.Addr]Address

	instances map[InstanceID]Instance
	addresses map[string]Address
	// loose holds the interfaces that are on no instance.
	loose  map[string]Interface
	groups map[string]Group
}

func newState() state {
	return state{
		instances: map[InstanceID]Instance{}, addresses: map[string]Address{},
		loose: map[string]Interface{}, groups: map[string]Group{NodeGroup: nodeGroup},
	}
}

func (s state) clone() state {
	return state{instances: maps.Clone(s.instances), addresses: maps.Clone(s.addresses), loose: maps.Clone(s.loose), groups: maps.Clone(s.groups)}
}

func (s state) sortedAddresses() []Address {
	return slices.SortedFunc(maps.Values(s.addresses), func(a, b Address) int { return a.IP.Compare(b.IP) })
}

// addressOn returns the Elastic IP on a private IP.
func (s state) addressOn(private netip.Addr) (Address, bool) {
	if s.byPrivateIP != nil {
		address, found := s.byPrivateIP[private]
		return address, found
	}
	for _, address := range s.addresses {
		if address.Association.PrivateIP == private {
			return address, true
		}
	}
	return Address{}, false
}

// publicIP returns the public side of an instance's primary private IP.
func (s state) publicIP(instance Instance) netip.Addr {
	if len(instance.Interfaces) == 0 {
		return netip.Addr{}
	}
	if address, ok := s.addressOn(instance.Interfaces[0].PrivateIP); ok {
		return address.IP
	}
	return instance.autoIP
}

// nextID returns an ID that has not been used. IDs do not sort by age.
func (c *Cloud) nextID(kind string) string {
	c.serial++
	return fmt.Sprintf("%s-0%08x%08x", kind, c.random.Uint32(), c.serial)
}

// overflow continues the public ranges for the benchmarks. No lab routes these.
var overflow = map[netip.Prefix]netip.Prefix{ElasticRange: netip.MustParsePrefix("198.18.0.0/16"), AutoAssignedRange: netip.MustParsePrefix("198.19.0.0/16")}

// nextIP returns an address of the range that has never been used.
func (c *Cloud) nextIP(from netip.Prefix) netip.Addr {
	ip := from.Addr()
	for skipped := 0; skipped < 10 || c.usedIPs[ip] && from.Contains(ip); skipped++ { // The first few are AWS's and the lab's.
		ip = ip.Next()
	}
	if more, found := overflow[from]; found && !from.Contains(ip) {
		return c.nextIP(more)
	} else if !from.Contains(ip) {
		panic(fmt.Sprintf("sim: %s is used up", from))
	}
	c.usedIPs[ip] = true
	return ip
}

func (c *Cloud) nextIPs(from netip.Prefix, count int) (ips []netip.Addr) {
	for range count {
		ips = append(ips, c.nextIP(from))
	}
	return ips
}
