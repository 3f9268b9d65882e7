package sim

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
)

// Mooring never starts or ends an instance. These calls are here for test/contract.

// runInstances launches one instance with one interface, which the call must describe as NetworkInterface.1.
func (c *Cloud) runInstances(params url.Values) (reply, error) {
	const primary = "NetworkInterface.1."
	subnet := slices.IndexFunc(subnets, func(s Subnet) bool { return s.ID == params.Get(primary+"SubnetId") })
	instanceType := InstanceType(params.Get("InstanceType"))
	limits, known := instanceTypes[instanceType]
	secondaryIPs := number(params, primary+"SecondaryPrivateIpAddressCount")
	groups := list(params, primary+"SecurityGroupId")
	tags, tagErr := tagsByResourceType(params, "instance", "network-interface", "volume")

	switch err := cmp.Or(tagErr, c.checkGroups(groups)); {
	case err != nil:
		return nil, err
	case params.Get("ImageId") == "":
		return nil, clientError("MissingParameter", "The request must contain the parameter ImageId")
	case params.Get("MinCount") != "1" || params.Get("MaxCount") != "1":
		return nil, clientError("InvalidParameterValue", "The simulator launches one instance at a time")
	case !known:
		return nil, clientError("InvalidParameterValue", "Invalid value '%s' for InstanceType.", instanceType)
	case subnet < 0:
		return nil, clientError("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", params.Get(primary+"SubnetId"))
	case 1+secondaryIPs > limits.ips:
		return nil, errTooManyIPs
	}

	instance := c.newInstance(InstanceSpec{
		Subnets: []Subnet{subnets[subnet]}, Type: instanceType, Pending: true,
		NoPublicIP: params.Get(primary+"AssociatePublicIpAddress") != "true",
	})
	instance.Tags = tags["instance"]
	eni := &instance.Interfaces[0]
	eni.Tags = tags["network-interface"]
	eni.SecondaryIPs = c.nextIPs(eni.Subnet.Range, secondaryIPs)
	if len(groups) > 0 {
		eni.Groups = groups
	}
	c.launch(instance)
	c.finishChange(instance.ID, Pending, Running)
	return reservationItem{[]instanceItem{c.newInstanceItem(c.now(), instance)}}, nil
}

// tagsByResourceType reads the tags of a call that creates several kinds of resource.
func tagsByResourceType(params url.Values, allowed ...string) (map[string]map[string]string, error) {
	byType := map[string]map[string]string{}
	for i := 1; params.Has(fmt.Sprintf("TagSpecification.%d.ResourceType", i)); i++ {
		resourceType := params.Get(fmt.Sprintf("TagSpecification.%d.ResourceType", i))
		if !slices.Contains(allowed, resourceType) {
			return nil, clientError("InvalidParameterValue", "'%s' is not a valid taggable resource type for this operation.", resourceType)
		}
		tags, err := tagsIn(params, fmt.Sprintf("TagSpecification.%d.Tag", i))
		if err != nil {
			return nil, err
		}
		byType[resourceType] = tags
	}
	return byType, nil
}

// changeState returns the handler of a call that takes instances from some states through one to another. Repeating
// the call does no harm.
func changeState(through, to InstanceState, from ...InstanceState) handler {
	return func(c *Cloud, params url.Values) (reply, error) {
		var changing []InstanceID
		for _, id := range list(params, "InstanceId") {
			switch instance, exists := c.now().instances[InstanceID(id)]; {
			case !exists:
				return nil, clientError("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
			case slices.Contains(from, instance.State):
				changing = append(changing, instance.ID)
			case instance.State != through && instance.State != to:
				return nil, clientError("IncorrectInstanceState", "The instance '%s' is not in a valid state for this operation.", id)
			}
		}
		for _, id := range changing {
			c.setState(id, through)
			c.finishChange(id, through, to)
		}
		return done{true}, nil
	}
}

// finishChange moves an instance on after StateDelay, unless another change has overtaken this one.
func (c *Cloud) finishChange(id InstanceID, from, to InstanceState) {
	c.later(c.settings.StateDelay, func() {
		if c.now().instances[id].State == from {
			c.setState(id, to)
		}
	})
}
