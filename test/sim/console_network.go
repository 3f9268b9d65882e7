package sim

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// This file is the console's view of interfaces and security groups.

// Interfaces returns every interface of the account, in order of ID.
func (c *Cloud) Interfaces() []Interface {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now().allInterfaces()
}

// InterfacesOf returns an instance's interfaces, in device order.
func (c *Cloud) InterfacesOf(id InstanceID) []Interface {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.now().instances[id].Interfaces)
}

// Groups returns every security group, in order of ID.
func (c *Cloud) Groups() []Group {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now().sortedGroups()
}

// AddInterface creates an interface and attaches it at the lowest free index, as
// the CNI does, whatever the instance's limit.
func (c *Cloud) AddInterface(id InstanceID, secondaryIPs int, tags map[string]string) Interface {
	c.mu.Lock()
	defer c.mu.Unlock()

	present, device := c.now().instances[id].Interfaces, 0
	for slices.ContainsFunc(present, func(i Interface) bool { return i.Attachment.Device == device }) {
		device++
	}
	eni := c.newInterface(present[0].Subnet, device, secondaryIPs)
	eni.Tags = maps.Clone(tags)
	c.beginAttaching(eni, id, device)
	return eni
}

func (c *Cloud) editInterface(id string, change func(Interface)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	eni, ok := c.now().interfaceByID(id)
	if !ok {
		panic(fmt.Sprintf("sim: the account has no interface %s", id))
	}
	change(eni)
}

// DetachInterface begins to detach an interface.
func (c *Cloud) DetachInterface(id string) { c.editInterface(id, c.beginDetaching) }

// DeleteInterface detaches an interface and deletes it.
func (c *Cloud) DeleteInterface(id string) {
	c.editInterface(id, func(eni Interface) { c.write(func(s state) { s.destroy(eni) }) })
}

// Unassign takes private IPs off an interface.
func (c *Cloud) Unassign(id string, ips ...netip.Addr) {
	c.editInterface(id, func(eni Interface) { c.write(func(s state) { s.unassign(eni, ips) }) })
}

// SetGroups replaces an interface's groups.
func (c *Cloud) SetGroups(id string, groups ...string) {
	c.editInterface(id, func(eni Interface) {
		eni.Groups = groups
		c.write(func(s state) { s.put(eni) })
	})
}

// SetTimeouts replaces an interface's idle timeouts.
func (c *Cloud) SetTimeouts(id string, timeouts IdleTimeouts) {
	c.editInterface(id, func(eni Interface) {
		eni.Timeouts = timeouts
		c.write(func(s state) { s.put(eni) })
	})
}

// AddGroup creates a group with no egress, and returns its ID.
func (c *Cloud) AddGroup(ingress ...Rule) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := c.nextID("sg")
	c.write(func(s state) { s.groups[id] = Group{ID: id, Name: "group " + id, Ingress: ingress} })
	return id
}

// DeleteGroup deletes a group, which no interface may be in.
func (c *Cloud) DeleteGroup(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.write(func(s state) { delete(s.groups, id) })
}

// SetGroupTags replaces a group's tags.
func (c *Cloud) SetGroupTags(id string, tags map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.write(func(s state) {
		group := s.groups[id]
		group.Tags = maps.Clone(tags)
		s.groups[id] = group
	})
}

// SetIngress replaces a group's ingress rules.
func (c *Cloud) SetIngress(id string, rules ...Rule) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.write(func(s state) {
		group := s.groups[id]
		group.Ingress = rules
		s.groups[id] = group
	})
}
