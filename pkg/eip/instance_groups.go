package eip

import (
	"context"
	"slices"
)

// PrimaryGroups returns the security groups of each instance's primary interface. It leaves out an
// instance that EC2 does not list. A group that EC2 does not list yet has only its ID.
func (c *Client) PrimaryGroups(ctx context.Context, instances ...InstanceID) (map[InstanceID][]Group, error) {
	var primaries []Interface
	for batch := range slices.Chunk(instances, maxFilterValues) {
		attached, err := c.describeInterfaces(ctx, filter("attachment.instance-id", batch...))
		if err != nil {
			return nil, err
		}
		isOther := func(eni Interface) bool { return !eni.Attachment.Exists() || eni.Attachment.DeviceIndex != 0 }
		primaries = append(primaries, slices.DeleteFunc(attached, isOther)...)
	}

	described, err := c.describeGroupsOf(ctx, primaries)
	if err != nil {
		return nil, err
	}
	byInstance := make(map[InstanceID][]Group, len(primaries))
	for _, eni := range primaries {
		groups := make([]Group, len(eni.Groups))
		for i, id := range eni.Groups {
			groups[i] = described[id]
			groups[i].ID = id
		}
		byInstance[eni.Attachment.Instance] = groups
	}
	return byInstance, nil
}

// describeGroupsOf describes every group that one of the interfaces is in.
func (c *Client) describeGroupsOf(ctx context.Context, interfaces []Interface) (map[GroupID]Group, error) {
	var ids []GroupID
	for _, eni := range interfaces {
		ids = append(ids, eni.Groups...)
	}
	slices.Sort(ids)

	described := map[GroupID]Group{}
	for batch := range slices.Chunk(slices.Compact(ids), maxFilterValues) {
		groups, err := c.describeGroups(ctx, filter("group-id", batch...))
		if err != nil {
			return nil, err
		}
		for _, group := range groups {
			described[group.ID] = group
		}
	}
	return described, nil
}
