package sim

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
)

type instanceItem struct {
	ID         InstanceID      `xml:"instanceId"`
	State      InstanceState   `xml:"instanceState>name"`
	Type       InstanceType    `xml:"instanceType"`
	Zone       string          `xml:"placement>availabilityZone"`
	SubnetID   string          `xml:"subnetId,omitempty"`
	VPCID      string          `xml:"vpcId,omitempty"`
	PrivateIP  string          `xml:"privateIpAddress,omitempty"`
	PublicIP   string          `xml:"ipAddress,omitempty"`
	Metadata   string          `xml:"metadataOptions>httpEndpoint"`
	Managed    bool            `xml:"operator>managed"`
	Interfaces []interfaceItem `xml:"networkInterfaceSet>item"`
	Tags       []tagItem       `xml:"tagSet>item"`
}

type reservationItem struct {
	Instances []instanceItem `xml:"instancesSet>item"`
}

func instanceFields(instance Instance, name string) ([]string, bool) {
	if values, ok := tagField(instance.Tags, name); ok {
		return values, true
	}
	return field(map[string]string{"instance-id": string(instance.ID), "instance-state-name": string(instance.State)}, name)
}

func (c *Cloud) describeInstances(params url.Values) (reply, error) {
	if c.needsDisruptedZone(list(params, "InstanceId")) {
		return nil, errZoneDisrupted
	}
	s := c.visible()
	instances := slices.Collect(maps.Values(s.instances))
	if ids := list(params, "InstanceId"); len(ids) > 0 {
		instances = nil
		for _, id := range ids {
			instance, ok := s.instances[InstanceID(id)]
			if !ok {
				return nil, clientError("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
			}
			instances = append(instances, instance)
		}
	}

	instances, err := filtered(params, instances, instanceFields)
	var result struct {
		Reservations []reservationItem `xml:"reservationSet>item"`
	}
	for _, instance := range instances {
		result.Reservations = append(result.Reservations, reservationItem{[]instanceItem{c.newInstanceItem(s, instance)}})
	}
	return result, err
}

func (c *Cloud) newInstanceItem(s state, instance Instance) instanceItem {
	item := instanceItem{
		ID: instance.ID, State: instance.State, Type: instance.Type, PublicIP: text(s.publicIP(instance)),
		Managed: instance.managed, Tags: tagItems(instance.Tags),
	}
	if item.Metadata = "enabled"; c.metadata[instance.ID].Disabled {
		item.Metadata = "disabled"
	}
	for device, eni := range instance.Interfaces {
		if device == 0 {
			item.Zone, item.SubnetID, item.VPCID, item.PrivateIP = eni.Subnet.Zone, eni.Subnet.ID, VPC, text(eni.PrivateIP)
		}
		described := c.newInterfaceItem(eni)
		if address, elastic := s.addressOn(eni.PrivateIP); elastic {
			described.Association = &associationItem{address.IP.String(), Account}
		} else if device == 0 && instance.autoIP.IsValid() {
			described.Association = &associationItem{instance.autoIP.String(), "amazon"}
		}
		item.Interfaces = append(item.Interfaces, described)
	}
	shuffle(c, item.Interfaces)
	return item
}

type routeItem struct {
	Destination  string `xml:"destinationCidrBlock"`
	GatewayID    string `xml:"gatewayId,omitempty"`
	NATGatewayID string `xml:"natGatewayId,omitempty"`
	State        string `xml:"state"`
}

type routeTableItem struct {
	ID     string      `xml:"routeTableId"`
	VPCID  string      `xml:"vpcId"`
	Routes []routeItem `xml:"routeSet>item"`
	// The main table does not list the subnets that fall back on it.
	SubnetID string `xml:"associationSet>item>subnetId,omitempty"`
	Main     bool   `xml:"associationSet>item>main"`
}

func routeTableFields(table routeTableItem, name string) ([]string, bool) {
	return field(map[string]string{
		"route-table-id": table.ID, "vpc-id": table.VPCID,
		"association.subnet-id": table.SubnetID, "association.main": strconv.FormatBool(table.Main),
	}, name)
}

func (*Cloud) describeRouteTables(params url.Values) (reply, error) {
	var tables []routeTableItem
	for _, subnet := range subnets {
		table := routeTableItem{
			ID: cmp.Or(subnet.RouteTable, mainRouteTable), VPCID: VPC, Main: subnet.RouteTable == "",
			Routes: []routeItem{{Destination: VPCRange.String(), GatewayID: "local", State: "active"}},
		}
		if !table.Main {
			table.SubnetID = subnet.ID
		}
		switch subnet.NextHop {
		case InternetGateway:
			table.Routes = append(table.Routes, routeItem{Destination: "0.0.0.0/0", GatewayID: subnet.NextHop, State: "active"})
		case NATGateway:
			table.Routes = append(table.Routes, routeItem{Destination: "0.0.0.0/0", NATGatewayID: subnet.NextHop, State: "active"})
		}
		tables = append(tables, table)
	}

	tables, err := filtered(params, tables, routeTableFields)
	return struct {
		Tables []routeTableItem `xml:"routeTableSet>item"`
	}{tables}, err
}

type subnetItem struct {
	ID    string `xml:"subnetId"`
	VPCID string `xml:"vpcId"`
	Range string `xml:"cidrBlock"`
	Zone  string `xml:"availabilityZone"`
	Free  int    `xml:"availableIpAddressCount"`
}

func subnetFields(subnet subnetItem, name string) ([]string, bool) {
	return field(map[string]string{"subnet-id": subnet.ID, "vpc-id": subnet.VPCID, "availability-zone": subnet.Zone}, name)
}

// freeIPs leaves out the five IPs that AWS keeps in every subnet.
func (s state) freeIPs(subnet Subnet) int {
	free := 1<<(32-subnet.Range.Bits()) - 5
	for _, eni := range s.allInterfaces() {
		if eni.Subnet == subnet {
			free -= len(eni.IPs())
		}
	}
	return free
}

func (c *Cloud) describeSubnets(params url.Values) (reply, error) {
	ids := list(params, "SubnetId")
	var items []subnetItem
	for _, subnet := range subnets {
		if len(ids) == 0 || slices.Contains(ids, subnet.ID) {
			items = append(items, subnetItem{ID: subnet.ID, VPCID: VPC, Range: subnet.Range.String(), Zone: subnet.Zone, Free: c.visible().freeIPs(subnet)})
		}
	}
	if len(items) < len(ids) {
		return nil, clientError("InvalidSubnetID.NotFound", "One of the subnet IDs %q does not exist", ids)
	}
	items, err := filtered(params, items, subnetFields)
	return struct {
		Subnets []subnetItem `xml:"subnetSet>item"`
	}{items}, err
}
