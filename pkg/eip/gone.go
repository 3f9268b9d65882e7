package eip

import (
	"context"
	"errors"
	"slices"
)

// resource is something that a write names, and that someone else may have removed.
type resource interface {
	identifier() string
	// isListed asks EC2 whether it has the resource.
	isListed(ctx context.Context, c *Client) (bool, error)
}

// unlessGone turns a denied write into NotFound if EC2 no longer lists a resource that the write named. It returns any
// other error, or nil, as it is, and then makes no call.
//
// A resource that is gone has no tags, so a policy that allows an action by tag denies it. The denial stands if the
// listing fails, or if it lags and still has the resource. As with EC2's own NotFound, the resource may also be too
// new to be listed.
func (c *Client) unlessGone(ctx context.Context, err error, named ...resource) error {
	denial, ok := errors.AsType[*Error](err)
	if !ok || denial.Class != Denied {
		return err
	}
	for _, r := range named {
		listed, listErr := r.isListed(ctx, c)
		if listErr == nil && !listed {
			return unlisted(denial.Action, r.identifier())
		}
	}
	return err
}

func (id AllocationID) identifier() string  { return string(id) }
func (id AssociationID) identifier() string { return string(id) }
func (id InterfaceID) identifier() string   { return string(id) }
func (id GroupID) identifier() string       { return string(id) }
func (a Attachment) identifier() string     { return a.ID }

func (id AllocationID) isListed(ctx context.Context, c *Client) (bool, error) {
	found, err := c.describeAddresses(ctx, filter("allocation-id", id))
	return len(found) > 0, err
}

func (id AssociationID) isListed(ctx context.Context, c *Client) (bool, error) {
	found, err := c.describeAddresses(ctx, filter("association-id", id))
	return len(found) > 0, err
}

func (id InterfaceID) isListed(ctx context.Context, c *Client) (bool, error) {
	found, err := c.describeInterfaces(ctx, filter("network-interface-id", id))
	return len(found) > 0, err
}

func (id GroupID) isListed(ctx context.Context, c *Client) (bool, error) {
	found, err := c.describeGroups(ctx, filter("group-id", id))
	return len(found) > 0, err
}

func (a Attachment) isListed(ctx context.Context, c *Client) (bool, error) {
	found, err := c.describeInterfaces(ctx, filter("attachment.attachment-id", a.ID))
	return slices.ContainsFunc(found, func(eni Interface) bool { return eni.Attachment.Exists() }), err
}
