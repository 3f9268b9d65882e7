package ec2cache

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/pkg/eip"
)

const (
	// harmlessGroupsLifetime is how long Refresh goes by groups that stand in nobody's way.
	harmlessGroupsLifetime = 5 * time.Minute
	// unreadGroupsLifetime is the pause after a failed read.
	unreadGroupsLifetime = 5 * time.Second
	// forgottenGroupsAge is when an instance that nobody asks about is dropped.
	forgottenGroupsAge = time.Hour
)

// PrimaryGroupsReader describes the security groups of instances' primary interfaces.
type PrimaryGroupsReader interface {
	PrimaryGroups(ctx context.Context, instances ...eip.InstanceID) (map[eip.InstanceID][]eip.Group, error)
}

// NodeGroups remembers which security groups the nodes' primary interfaces are in. Only the firewall of a Primary
// address needs to know, so it reads nothing until it is asked. It is safe for concurrent use.
type NodeGroups struct {
	EC2 PrimaryGroupsReader

	mu      sync.Mutex
	entries map[eip.InstanceID]groupsEntry
}

// groupsEntry is the outcome of the last read. After an error, its groups are those of an earlier one.
type groupsEntry struct {
	groups []eip.Group
	err    error
	readAt time.Time
}

// isStale reports whether the entry is to be read again, given how long a harmless one stands.
func (e groupsEntry) isStale(lifetime time.Duration) bool {
	switch {
	case e.err != nil || len(e.groups) == 0:
		lifetime = unreadGroupsLifetime
	case model.LoneUntaggedGroup(e.groups) != "":
		lifetime = SteadyInstanceLifetime // The user may be putting that right.
	}
	return time.Since(e.readAt) >= lifetime
}

// Get returns an instance's groups as they were within SteadyInstanceLifetime. It returns none if EC2 does not list
// the instance's interface.
func (n *NodeGroups) Get(ctx context.Context, id eip.InstanceID) ([]eip.Group, error) {
	if n.entry(id).isStale(SteadyInstanceLifetime) {
		n.read(ctx, []eip.InstanceID{id})
	}
	entry := n.entry(id)
	return entry.groups, entry.err
}

// Known returns what was last read of each instance, however long ago that was.
func (n *NodeGroups) Known() map[eip.InstanceID][]eip.Group {
	n.mu.Lock()
	defer n.mu.Unlock()
	known := make(map[eip.InstanceID][]eip.Group, len(n.entries))
	for id, entry := range n.entries {
		known[id] = entry.groups
	}
	return known
}

// Refresh reads, in one batch, those of the instances that are due. It reports whether there were any.
func (n *NodeGroups) Refresh(ctx context.Context, ids []eip.InstanceID) bool {
	isFresh := func(id eip.InstanceID) bool { return !n.entry(id).isStale(harmlessGroupsLifetime) }
	due := slices.DeleteFunc(slices.Clone(ids), isFresh)
	if len(due) == 0 {
		return false
	}
	n.read(ctx, due)
	return true
}

func (n *NodeGroups) entry(id eip.InstanceID) groupsEntry {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.entries[id]
}

func (n *NodeGroups) read(ctx context.Context, ids []eip.InstanceID) {
	described, err := n.EC2.PrimaryGroups(ctx, ids...)

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.entries == nil {
		n.entries = map[eip.InstanceID]groupsEntry{}
	}
	for _, id := range ids {
		groups := described[id]
		if err != nil {
			groups = n.entries[id].groups
		}
		n.entries[id] = groupsEntry{groups: groups, err: err, readAt: time.Now()}
	}
	maps.DeleteFunc(n.entries, func(_ eip.InstanceID, entry groupsEntry) bool {
		return time.Since(entry.readAt) > forgottenGroupsAge
	})
}
