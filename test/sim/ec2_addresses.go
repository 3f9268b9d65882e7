package sim

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

type done struct {
	Return bool `xml:"return"`
}

func (c *Cloud) allocateAddress(params url.Values) (reply, error) {
	tags, err := tagsToCreate(params, "elastic-ip")
	if err != nil {
		return nil, err
	}
	address := Address{
		Tags:        tags,
		Pool:        cmp.Or(params.Get("PublicIpv4Pool"), params.Get("IpamPoolId"), amazonPool),
		BorderGroup: cmp.Or(params.Get("NetworkBorderGroup"), Region),
	}
	if err := c.checkRoomFor(address); err != nil {
		return nil, err
	}
	item := newAddressItem(c.allocate(address))
	item.Tags = nil
	if c.settings.OmitAllocatedIP {
		item.PublicIP = ""
	}
	return item, nil
}

func (c *Cloud) describeAccountAttributes(url.Values) (reply, error) {
	return struct {
		Name  string `xml:"accountAttributeSet>item>attributeName"`
		Value int    `xml:"accountAttributeSet>item>attributeValueSet>item>attributeValue"`
	}{"vpc-max-elastic-ips", c.settings.Quota}, nil
}

const amazonPool = "amazon"

func (c *Cloud) checkRoomFor(address Address) error {
	isBYOIP := func(a Address) bool { return strings.HasPrefix(a.Pool, "ipv4pool-ec2-") }
	var inPool, inQuota int
	for _, other := range c.now().addresses {
		if other.Pool == address.Pool {
			inPool++
		}
		if !isBYOIP(other) && other.ManagedBy == "" {
			inQuota++
		}
	}
	switch size, own := c.settings.OwnPools[address.Pool]; {
	case address.BorderGroup != Region && address.BorderGroup != LocalZoneGroup:
		return clientError("InvalidParameterValue", "Invalid value '%s' for network border group", address.BorderGroup)
	case !own && address.Pool != amazonPool:
		return clientError("InvalidParameterValue", "The pool '%s' does not exist", address.Pool)
	case own && inPool >= size:
		return clientError("InsufficientAddressCapacity", "There are not enough addresses in the pool.")
	case !isBYOIP(address) && inQuota >= c.settings.Quota:
		return clientError("AddressLimitExceeded", "The maximum number of addresses has been reached.")
	default:
		return nil
	}
}

func (c *Cloud) allocate(address Address) Address {
	address.ID, address.IP = c.nextID("eipalloc"), c.nextIP(ElasticRange)
	c.write(func(s state) { s.addresses[address.ID] = address })
	return address
}

// addressToWrite finds the address that a write names.
func (c *Cloud) addressToWrite(params url.Values) (Address, error) {
	id := params.Get("AllocationId")
	if id == "" {
		return Address{}, clientError("MissingParameter", "Either public IP or allocation id must be specified")
	}
	for _, s := range c.writable() {
		if _, ok := s.addresses[id]; !ok {
			return Address{}, allocationNotFound(id)
		}
	}
	return c.now().addresses[id], nil
}

func allocationNotFound(id string) error {
	return clientError("InvalidAllocationID.NotFound", "The allocation ID '%s' does not exist", id)
}

func (c *Cloud) associateAddress(params url.Values) (reply, error) {
	address, err := c.addressToWrite(params)
	if err != nil {
		return nil, err
	}
	eni, err := c.now().associationTarget(params)
	if err != nil {
		return nil, err
	}

	private := eni.PrivateIP
	if named := params.Get("PrivateIpAddress"); named != "" {
		if private, _ = netip.ParseAddr(named); !slices.Contains(eni.IPs(), private) {
			return nil, clientError("InvalidParameterValue", "The private address %s is not assigned to the interface %s", named, eni.ID)
		}
	}
	if address.BorderGroup != eni.Subnet.borderGroup() {
		return nil, clientError("OperationNotPermitted", "Cannot associate addresses across network border groups")
	}

	// Left out, AllowReassociation is true.
	careful := params.Get("AllowReassociation") == "false"
	repeat := address.Association.PrivateIP == private
	if careful && address.Association.ID != "" && (!repeat || c.settings.Repeat == RepeatFails) {
		return nil, clientError("Resource.AlreadyAssociated", "resource %s is already associated with associate-id %s", address.ID, address.Association.ID)
	}
	if !repeat || c.settings.Repeat == RepeatMakesNewID {
		c.write(func(s state) { c.attach(s, address, eni, private) })
	}
	return struct {
		done

		AssociationID string `xml:"associationId"`
	}{done{true}, c.now().addresses[address.ID].Association.ID}, nil
}

func (s state) associationTarget(params url.Values) (Interface, error) {
	fail := func(code, format string, args ...any) (Interface, error) {
		return Interface{}, clientError(code, format, args...)
	}
	instanceID, eniID := InstanceID(params.Get("InstanceId")), params.Get("NetworkInterfaceId")

	if instanceID != "" {
		named, ok := s.instances[instanceID]
		switch {
		case eniID != "":
			return fail("InvalidParameterCombination", "You may specify an instance ID or a network interface ID, but not both")
		case !ok || named.State == Terminated:
			return fail("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", instanceID)
		case len(named.Interfaces) != 1:
			return fail("InvalidInstanceID", "There are multiple interfaces attached to instance '%s'.", instanceID)
		}
		eniID = named.Interfaces[0].ID
	}

	instance, eni, ok := s.findInterface(func(i Interface) bool { return i.ID == eniID })
	switch {
	case eniID == "":
		return fail("MissingParameter", "Either instance ID or network interface id must be specified")
	case !ok:
		return fail("InvalidNetworkInterfaceID.NotFound", "The networkInterface ID '%s' does not exist", eniID)
	case instance.managed:
		return Interface{}, errUnauthorized
	case instance.State == Pending || instance.State == ShuttingDown:
		return fail("IncorrectInstanceState", "The instance '%s' is not in a valid state for this operation.", instance.ID)
	default:
		return eni, nil
	}
}

// attach silently detaches another Elastic IP on the target, and gives up an
// auto-assigned one for good.
func (c *Cloud) attach(s state, address Address, eni Interface, private netip.Addr) {
	if displaced, ok := s.addressOn(private); ok {
		s.detach(displaced)
	}
	if instance, attached := s.instances[eni.Attachment.Instance]; attached && instance.Interfaces[0].PrivateIP == private {
		instance.autoIP = netip.Addr{}
		s.instances[instance.ID] = instance
	}
	address.Association = Association{ID: c.nextID("eipassoc"), Instance: eni.Attachment.Instance, Interface: eni.ID, PrivateIP: private}
	s.addresses[address.ID] = address
}

func (s state) detach(address Address) {
	address.Association = Association{}
	s.addresses[address.ID] = address
}

func (c *Cloud) disassociateAddress(params url.Values) (reply, error) {
	id := params.Get("AssociationId")
	if id == "" {
		return nil, clientError("MissingParameter", "Either public IP or association id must be specified")
	}
	for _, address := range c.now().addresses {
		if address.Association.ID == id {
			c.write(func(s state) { s.detach(address) })
			return done{true}, nil
		}
	}
	if c.settings.DisassociateUnknownFails {
		return nil, clientError("InvalidAssociationID.NotFound", "The association ID '%s' does not exist", id)
	}
	return done{true}, nil
}

func (c *Cloud) releaseAddress(params url.Values) (reply, error) {
	address, err := c.addressToWrite(params)
	switch group := params.Get("NetworkBorderGroup"); {
	case err != nil:
		return nil, err
	case cmp.Or(group, Region) != address.BorderGroup:
		return nil, clientError("InvalidAddress.NotFound", "Address '%s' not found.", address.IP)
	case address.Association.ID != "" && !c.settings.DefaultVPC:
		return nil, clientError("InvalidIPAddress.InUse", "Address %s is in use.", address.IP)
	}
	c.write(func(s state) { delete(s.addresses, address.ID) })
	return done{true}, nil
}

type addressItem struct {
	AllocationID   string    `xml:"allocationId"`
	PublicIP       string    `xml:"publicIp,omitempty"`
	Domain         string    `xml:"domain"`
	Pool           string    `xml:"publicIpv4Pool"`
	BorderGroup    string    `xml:"networkBorderGroup"`
	AssociationID  string    `xml:"associationId,omitempty"`
	InstanceID     string    `xml:"instanceId,omitempty"`
	InterfaceID    string    `xml:"networkInterfaceId,omitempty"`
	InterfaceOwner string    `xml:"networkInterfaceOwnerId,omitempty"`
	PrivateIP      string    `xml:"privateIpAddress,omitempty"`
	ManagedBy      string    `xml:"serviceManaged,omitempty"`
	Tags           []tagItem `xml:"tagSet>item"`
}

func newAddressItem(address Address) addressItem {
	association := address.Association
	item := addressItem{
		AllocationID: address.ID, PublicIP: text(address.IP), Domain: "vpc", Pool: address.Pool, BorderGroup: address.BorderGroup,
		AssociationID: association.ID, InstanceID: string(association.Instance),
		InterfaceID: association.Interface, PrivateIP: text(association.PrivateIP), ManagedBy: address.ManagedBy,
	}
	if association.ID != "" {
		item.InterfaceOwner = Account
	}
	item.Tags = tagItems(address.Tags)
	return item
}

func addressFields(address Address, name string) ([]string, bool) {
	if values, ok := tagField(address.Tags, name); ok {
		return values, true
	}
	item := newAddressItem(address)
	return field(map[string]string{
		"allocation-id": item.AllocationID, "association-id": item.AssociationID, "instance-id": item.InstanceID,
		"network-border-group": item.BorderGroup, "network-interface-id": item.InterfaceID,
		"network-interface-owner-id": item.InterfaceOwner, "private-ip-address": item.PrivateIP, "public-ip": item.PublicIP,
	}, name)
}

func (c *Cloud) describeAddresses(params url.Values) (reply, error) {
	addresses := c.visible().sortedAddresses()

	// Unlike a filter, one unknown name fails the whole call.
	ids, ips := list(params, "AllocationId"), list(params, "PublicIp")
	for _, id := range ids {
		if !slices.ContainsFunc(addresses, func(a Address) bool { return a.ID == id }) {
			return nil, allocationNotFound(id)
		}
	}
	for _, ip := range ips {
		if !slices.ContainsFunc(addresses, func(a Address) bool { return a.IP.String() == ip }) {
			return nil, clientError("InvalidAddress.NotFound", "Address '%s' not found.", ip)
		}
	}
	addresses = slices.DeleteFunc(addresses, func(a Address) bool {
		return len(ids)+len(ips) > 0 && !slices.Contains(ids, a.ID) && !slices.Contains(ips, a.IP.String())
	})

	addresses, err := filtered(params, addresses, addressFields)
	var result struct {
		Items []addressItem `xml:"addressesSet>item"`
	}
	for _, address := range addresses {
		result.Items = append(result.Items, newAddressItem(address))
	}
	shuffle(c, result.Items)
	return result, err
}

// shuffle is for lists whose order EC2 does not promise.
func shuffle[T any](c *Cloud, items []T) {
	c.random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}
