package sim

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// This file is the account as a person at the console sees it: with no lag, no
// limits and no entry in the call log.

// InstanceSpec describes an instance to launch. The zero value is a running
// instance with one interface and an auto-assigned public IP.
type InstanceSpec struct {
	// Subnets holds one subnet for each interface.
	Subnets []Subnet
	// Type is Large by default.
	Type       InstanceType
	NoPublicIP bool
	Pending    bool
	// Managed makes it an instance that an AWS service runs.
	Managed bool
}

// Launch starts an instance.
func (c *Cloud) Launch(spec InstanceSpec) Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.launch(c.newInstance(spec))
}

// newInstance returns an instance that is in no state yet.
func (c *Cloud) newInstance(spec InstanceSpec) Instance {
	instance := Instance{ID: InstanceID(c.nextID("i")), State: Running, Type: cmp.Or(spec.Type, Large), managed: spec.Managed, autoAssign: !spec.NoPublicIP}
	if spec.Pending {
		instance.State = Pending
	}
	if instance.autoAssign {
		instance.autoIP = c.nextIP(AutoAssignedRange)
	}
	if len(spec.Subnets) == 0 {
		spec.Subnets = []Subnet{PublicSubnet}
	}
	for device, subnet := range spec.Subnets {
		eni := c.newInterface(subnet, device, 0)
		eni.Attachment = Attachment{ID: c.nextID("eni-attach"), Instance: instance.ID, Device: device, Status: Attached, DeleteOnTermination: true}
		instance.Interfaces = append(instance.Interfaces, eni)
	}
	return instance
}

func (c *Cloud) launch(instance Instance) Instance {
	c.metadata[instance.ID] = &metadataService{tokens: map[string]token{}}
	c.write(func(s state) { s.instances[instance.ID] = instance })
	c.remap(len(c.history) - 1)
	return instance
}

// SetState moves an instance on in its lifecycle. Only termination ends its
// associations, and not those of an interface that outlives it.
func (c *Cloud) SetState(id InstanceID, to InstanceState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setState(id, to)
}

func (c *Cloud) setState(id InstanceID, to InstanceState) {
	c.write(func(s state) {
		instance := s.instances[id]
		instance.State = to
		if to == Stopped || to == Terminated {
			instance.autoIP = netip.Addr{}
		}
		s.instances[id] = instance
		if to != Terminated {
			return
		}
		for _, eni := range instance.Interfaces {
			if eni.Attachment.DeleteOnTermination {
				s.destroy(eni)
			} else {
				eni.Attachment = Attachment{}
				s.put(eni)
			}
		}
	})
}

// Instances returns every instance of the account, terminated ones too, in order of ID.
func (c *Cloud) Instances() []Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.now().instances), func(a, b Instance) int { return cmp.Compare(a.ID, b.ID) })
}

// PublicIP returns an instance's public IP, or the zero Addr.
func (c *Cloud) PublicIP(id InstanceID) netip.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now().publicIP(c.now().instances[id])
}

// Addresses returns the account's Elastic IPs, in order of IP.
func (c *Cloud) Addresses() []Address {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now().sortedAddresses()
}

// AddressesAt returns them as they were at a time.
func (c *Cloud) AddressesAt(t time.Time) []Address {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.at(t).sortedAddresses()
}

// Associations returns every association that there has been, by allocation ID.
func (c *Cloud) Associations() map[string][]Association {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := map[string][]Association{}
	for _, past := range c.history {
		for id, address := range past.addresses {
			if address.Association.ID != "" && !slices.Contains(all[id], address.Association) {
				all[id] = append(all[id], address.Association)
			}
		}
	}
	return all
}

// Address returns the Elastic IP with the given IP, or the zero Address.
func (c *Cloud) Address(ip netip.Addr) Address {
	addresses := c.Addresses()
	if i := slices.IndexFunc(addresses, func(a Address) bool { return a.IP == ip }); i >= 0 {
		return addresses[i]
	}
	return Address{}
}

// Allocate allocates an address, whatever the quota.
func (c *Cloud) Allocate(tags map[string]string) Address {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.allocate(Address{Tags: maps.Clone(tags), Pool: amazonPool, BorderGroup: Region})
}

// AllocateFor allocates an address that an AWS service manages, as a load balancer's is.
func (c *Cloud) AllocateFor(service string) Address {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.allocate(Address{Pool: amazonPool, BorderGroup: Region, ManagedBy: service})
}

// Tag replaces an address's tags.
func (c *Cloud) Tag(ip netip.Addr, tags map[string]string) {
	c.edit(ip, func(s state, address Address) {
		address.Tags = maps.Clone(tags)
		s.addresses[address.ID] = address
	})
}

// Associate puts an address on an interface, taking it from any holder.
func (c *Cloud) Associate(ip netip.Addr, eni Interface) {
	c.edit(ip, func(s state, address Address) {
		present, _ := s.interfaceByID(eni.ID)
		c.attach(s, address, present, eni.PrivateIP)
	})
}

// Disassociate detaches an address.
func (c *Cloud) Disassociate(ip netip.Addr) { c.edit(ip, state.detach) }

// Release releases an address.
func (c *Cloud) Release(ip netip.Addr) {
	c.edit(ip, func(s state, address Address) { delete(s.addresses, address.ID) })
}

func (c *Cloud) edit(ip netip.Addr, change func(state, Address)) {
	id := c.Address(ip).ID
	if id == "" {
		panic(fmt.Sprintf("sim: the account has no address %s", ip))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.write(func(s state) { change(s, s.addresses[id]) })
}

// Backdate makes all that has happened so far old enough for any read to show it.
func (c *Cloud) Backdate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.history {
		c.history[i].at = time.Time{}
	}
}
