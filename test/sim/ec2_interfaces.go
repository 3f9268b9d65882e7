package sim

import (
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
)

type attachmentItem struct {
	ID                  string           `xml:"attachmentId"`
	InstanceID          InstanceID       `xml:"instanceId"`
	DeviceIndex         int              `xml:"deviceIndex"`
	NetworkCardIndex    int              `xml:"networkCardIndex"`
	Status              AttachmentStatus `xml:"status"`
	DeleteOnTermination bool             `xml:"deleteOnTermination"`
}

type privateIPItem struct {
	IP      string `xml:"privateIpAddress"`
	Primary bool   `xml:"primary,omitempty"`
}

type groupIDItem struct {
	ID string `xml:"groupId"`
}

type interfaceItem struct {
	ID         string          `xml:"networkInterfaceId"`
	MAC        string          `xml:"macAddress"`
	SubnetID   string          `xml:"subnetId"`
	VPCID      string          `xml:"vpcId"`
	PrivateIP  string          `xml:"privateIpAddress"`
	PrivateIPs []privateIPItem `xml:"privateIpAddressesSet>item"`
	Groups     []groupIDItem   `xml:"groupSet>item"`
	Tags       []tagItem       `xml:"tagSet>item"`
	Attachment *attachmentItem `xml:"attachment"`
	// Timeouts is left out while the interface has EC2's defaults.
	Timeouts *IdleTimeouts `xml:"connectionTrackingConfiguration"`
	// Association is given only in an instance's description.
	Association *associationItem `xml:"association"`
}

// associationItem's owner is "amazon" for an auto-assigned IP, and else the account.
type associationItem struct {
	PublicIP string `xml:"publicIp"`
	Owner    string `xml:"ipOwnerId"`
}

func (c *Cloud) newInterfaceItem(eni Interface) interfaceItem {
	item := interfaceItem{ID: eni.ID, MAC: eni.MAC.String(), SubnetID: eni.Subnet.ID, VPCID: VPC, PrivateIP: text(eni.PrivateIP), Tags: tagItems(eni.Tags)}
	for _, ip := range eni.IPs() {
		item.PrivateIPs = append(item.PrivateIPs, privateIPItem{ip.String(), ip == eni.PrivateIP})
	}
	for _, id := range eni.Groups {
		item.Groups = append(item.Groups, groupIDItem{id})
	}
	if eni.Timeouts != (IdleTimeouts{}) {
		item.Timeouts = &eni.Timeouts
	}
	shuffle(c, item.PrivateIPs)
	shuffle(c, item.Groups)
	if a := eni.Attachment; a.ID != "" {
		item.Attachment = &attachmentItem{ID: a.ID, InstanceID: a.Instance, DeviceIndex: a.Device, Status: a.Status, DeleteOnTermination: a.DeleteOnTermination}
	}
	return item
}

func interfaceFields(eni Interface, name string) ([]string, bool) {
	if values, ok := tagField(eni.Tags, name); ok {
		return values, true
	}
	if name == "group-id" {
		return eni.Groups, true
	}
	return field(map[string]string{
		"network-interface-id": eni.ID, "vpc-id": VPC,
		"attachment.instance-id": string(eni.Attachment.Instance), "attachment.attachment-id": eni.Attachment.ID,
	}, name)
}

func (c *Cloud) describeNetworkInterfaces(params url.Values) (reply, error) {
	interfaces, err := c.visible().interfacesNamed(list(params, "NetworkInterfaceId"))
	if err != nil {
		return nil, err
	}
	interfaces, err = filtered(params, interfaces, interfaceFields)
	var result struct {
		Items []interfaceItem `xml:"networkInterfaceSet>item"`
		Next  string          `xml:"nextToken,omitempty"`
	}
	interfaces, result.Next = page(c, params, interfaces)
	for _, eni := range interfaces {
		result.Items = append(result.Items, c.newInterfaceItem(eni))
	}
	shuffle(c, result.Items)
	return result, err
}

// interfacesNamed returns the interfaces with the IDs, or with no ID all of them. One unknown ID fails the whole call.
func (s state) interfacesNamed(ids []string) ([]Interface, error) {
	if len(ids) == 0 {
		return s.allInterfaces(), nil
	}
	var named []Interface
	for _, id := range ids {
		eni, exists := s.interfaceByID(id)
		if !exists {
			return nil, unknownInterface(id)
		}
		named = append(named, eni)
	}
	return named, nil
}

func unknownInterface(id string) error {
	return clientError("InvalidNetworkInterfaceID.NotFound", "The networkInterface ID '%s' does not exist", id)
}

func number(params url.Values, name string) int {
	value, _ := strconv.Atoi(params.Get(name))
	return value
}

func (c *Cloud) createNetworkInterface(params url.Values) (reply, error) {
	tags, err := tagsToCreate(params, "network-interface")
	if err != nil {
		return nil, err
	}
	subnet := slices.IndexFunc(subnets, func(s Subnet) bool { return s.ID == params.Get("SubnetId") })
	if subnet < 0 {
		return nil, clientError("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", params.Get("SubnetId"))
	}
	groups := list(params, "SecurityGroupId")
	if err := c.checkGroups(groups); err != nil {
		return nil, err
	}

	token := params.Get("ClientToken")
	eni, repeat := c.created[token]
	if !repeat || token == "" {
		eni = c.newInterface(subnets[subnet], 1, number(params, "SecondaryPrivateIpAddressCount"))
		eni.Tags, eni.Groups = tags, groups
		eni.Timeouts = IdleTimeouts{
			TCPEstablished: number(params, "ConnectionTrackingSpecification.TcpEstablishedTimeout"),
			UDPStream:      number(params, "ConnectionTrackingSpecification.UdpStreamTimeout"),
			UDP:            number(params, "ConnectionTrackingSpecification.UdpTimeout"),
		}
		c.created[token] = eni
		c.write(func(s state) { s.put(eni) })
	}
	return struct {
		Item interfaceItem `xml:"networkInterface"`
	}{c.newInterfaceItem(eni)}, nil
}

// newInterface returns an interface that is in no state yet. MAC addresses fall as
// the rank rises, so that the primary interface's is not the lowest.
func (c *Cloud) newInterface(subnet Subnet, rank, secondaryIPs int) Interface {
	ip := c.nextIP(subnet.Range)
	return Interface{
		ID: c.nextID("eni"), Subnet: subnet, PrivateIP: ip, SecondaryIPs: c.nextIPs(subnet.Range, secondaryIPs), Groups: []string{NodeGroup},
		MAC: append([]byte{0x02, byte(0xf0 - rank)}, ip.AsSlice()...),
	}
}

// interfaceToWrite finds the interface that a write names.
func (c *Cloud) interfaceToWrite(params url.Values) (Interface, error) {
	id := params.Get("NetworkInterfaceId")
	for _, s := range c.writable() {
		if _, ok := s.interfaceByID(id); !ok {
			return Interface{}, unknownInterface(id)
		}
	}
	eni, _ := c.now().interfaceByID(id)
	return eni, nil
}

// vague returns an error's code, unless EC2 is set to give the general one.
func (c *Cloud) vague(code string) string {
	if c.settings.VagueErrors {
		return "InvalidParameterValue"
	}
	return code
}

func (c *Cloud) attachNetworkInterface(params url.Values) (reply, error) {
	eni, err := c.interfaceToWrite(params)
	device := number(params, "DeviceIndex")
	instance, ok := c.now().instances[InstanceID(params.Get("InstanceId"))]
	switch limits := instanceTypes[instance.Type]; {
	case err != nil:
		return nil, err
	case !ok:
		return nil, clientError("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", params.Get("InstanceId"))
	case instance.managed:
		return nil, errUnauthorized
	case instance.State != Running && instance.State != Stopped:
		return nil, clientError("IncorrectInstanceState", "The instance '%s' is not in a valid state for this operation.", instance.ID)
	case eni.Attachment.ID != "":
		return nil, clientError(c.vague("InvalidNetworkInterface.InUse"), "Interface: [%s] in use.", eni.ID)
	case eni.Subnet.Zone != instance.Interfaces[0].Subnet.Zone:
		return nil, clientError("InvalidParameterCombination", "The network interface and the instance are in different availability zones")
	case len(instance.Interfaces) >= limits.interfaces:
		return nil, clientError(c.vague("AttachmentLimitExceeded"), "Interface count %d exceeds the limit for %s", len(instance.Interfaces)+1, instance.Type)
	case slices.ContainsFunc(instance.Interfaces, func(i Interface) bool { return i.Attachment.Device == device }):
		return nil, clientError("InvalidParameterValue", "Instance '%s' already has an interface attached at device index '%d'.", instance.ID, device)
	case len(eni.IPs()) > limits.ips:
		return nil, errTooManyIPs
	}
	return struct {
		ID string `xml:"attachmentId"`
	}{c.beginAttaching(eni, instance.ID, device)}, nil
}

var errTooManyIPs = clientError("PrivateIpAddressLimitExceeded", "Number of private addresses will exceed limit.")

func (c *Cloud) beginAttaching(eni Interface, instance InstanceID, device int) (attachment string) {
	eni.Attachment = Attachment{ID: c.nextID("eni-attach"), Instance: instance, Device: device, Status: Attaching}
	c.write(func(s state) { s.put(eni) })
	c.finish(eni, func(a *Attachment) { a.Status = Attached })
	return eni.Attachment.ID
}

// finish completes an attach or a detach after its delay, unless it was overtaken.
func (c *Cloud) finish(begun Interface, change func(*Attachment)) {
	c.later(c.settings.AttachDelay, func() {
		if eni, ok := c.now().interfaceByID(begun.ID); ok && eni.Attachment.ID == begun.Attachment.ID && eni.Attachment.Status == begun.Attachment.Status {
			change(&eni.Attachment)
			c.write(func(s state) { s.put(eni) })
		}
	})
}

func (c *Cloud) detachNetworkInterface(params url.Values) (reply, error) {
	id := params.Get("AttachmentId")
	_, eni, ok := c.now().findInterface(func(i Interface) bool { return id != "" && i.Attachment.ID == id })
	switch {
	case !ok:
		return nil, clientError("InvalidAttachmentID.NotFound", "Interface attachment '%s' does not exist", id)
	case eni.Attachment.Device == 0:
		return nil, clientError("OperationNotPermitted", "The network interface at device index 0 cannot be detached.")
	}
	c.beginDetaching(eni)
	return done{true}, nil
}

func (c *Cloud) beginDetaching(eni Interface) {
	eni.Attachment.Status = Detaching
	c.write(func(s state) { s.put(eni) })
	c.finish(eni, func(a *Attachment) { *a = Attachment{} })
}

func (c *Cloud) deleteNetworkInterface(params url.Values) (reply, error) {
	eni, err := c.interfaceToWrite(params)
	switch {
	case err != nil:
		return nil, err
	case eni.Attachment.ID != "":
		return nil, clientError(c.vague("InvalidNetworkInterface.InUse"), "Network interface '%s' is currently in use.", eni.ID)
	}
	c.write(func(s state) { s.destroy(eni) })
	return done{true}, nil
}

func (c *Cloud) modifyNetworkInterfaceAttribute(params url.Values) (reply, error) {
	eni, err := c.interfaceToWrite(params)
	groups, attachment := list(params, "SecurityGroupId"), params.Get("Attachment.AttachmentId")
	switch {
	case err != nil:
		return nil, err
	case (len(groups) > 0) == (attachment != ""):
		return nil, clientError("InvalidParameterCombination", "Exactly one attribute must be specified")
	case len(groups) > 0:
		eni.Groups, err = groups, c.checkGroups(groups)
	case attachment != eni.Attachment.ID:
		err = clientError("InvalidAttachmentID.NotFound", "Interface attachment '%s' does not exist", attachment)
	default:
		eni.Attachment.DeleteOnTermination = params.Get("Attachment.DeleteOnTermination") == "true"
	}
	if err != nil {
		return nil, err
	}
	c.write(func(s state) { s.put(eni) })
	return done{true}, nil
}

func (c *Cloud) assignPrivateIPAddresses(params url.Values) (reply, error) {
	eni, err := c.interfaceToWrite(params)
	count := number(params, "SecondaryPrivateIpAddressCount")
	switch instance, attached := c.now().instances[eni.Attachment.Instance]; {
	case err != nil:
		return nil, err
	case count < 1:
		return nil, clientError("MissingParameter", "The simulator assigns only by count")
	case attached && len(eni.IPs())+count > instanceTypes[instance.Type].ips:
		return nil, errTooManyIPs
	}
	var result struct {
		Items []privateIPItem `xml:"assignedPrivateIpAddressesSet>item"`
	}
	assigned := c.nextIPs(eni.Subnet.Range, count)
	for _, ip := range assigned {
		result.Items = append(result.Items, privateIPItem{IP: ip.String()})
	}
	eni.SecondaryIPs = slices.Concat(eni.SecondaryIPs, assigned)
	c.write(func(s state) { s.put(eni) })
	return result, nil
}

func (c *Cloud) unassignPrivateIPAddresses(params url.Values) (reply, error) {
	eni, err := c.interfaceToWrite(params)
	if err != nil {
		return nil, err
	}
	var ips []netip.Addr
	for _, value := range list(params, "PrivateIpAddress") {
		ip, _ := netip.ParseAddr(value)
		if ips = append(ips, ip); !slices.Contains(eni.SecondaryIPs, ip) {
			return nil, clientError("InvalidParameterValue", "Some of the specified addresses are not assigned to interface %s", eni.ID)
		}
	}
	c.write(func(s state) { s.unassign(eni, ips) })
	return done{true}, nil
}

// InstanceType is a name such as m5.large.
type InstanceType string

// The instance types.
const (
	Large InstanceType = "m5.large"
	Small InstanceType = "t3.small"
	Micro InstanceType = "t3.micro"
)

// instanceTypes holds the limits on interfaces, and on each one's IPs.
var instanceTypes = map[InstanceType]struct{ interfaces, ips int }{Large: {3, 10}, Small: {3, 4}, Micro: {2, 2}}

func (*Cloud) describeInstanceTypes(params url.Values) (reply, error) {
	type item struct {
		Type       InstanceType `xml:"instanceType"`
		Interfaces int          `xml:"networkInfo>maximumNetworkInterfaces"`
		IPs        int          `xml:"networkInfo>ipv4AddressesPerInterface"`
		CardIndex  int          `xml:"networkInfo>networkCards>item>networkCardIndex"`
		OnCard     int          `xml:"networkInfo>networkCards>item>maximumNetworkInterfaces"`
	}
	var result struct {
		Items []item `xml:"instanceTypeSet>item"`
	}
	names := list(params, "InstanceType")
	for _, name := range slices.Sorted(maps.Keys(instanceTypes)) {
		if limits := instanceTypes[name]; len(names) == 0 || slices.Contains(names, string(name)) {
			result.Items = append(result.Items, item{Type: name, Interfaces: limits.interfaces, IPs: limits.ips, OnCard: limits.interfaces})
		}
	}
	return result, nil
}
