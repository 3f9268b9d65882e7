package ec2cache

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// The pauses between listings of the network.
const (
	networkInterval = 10 * time.Second
	// busyNetworkInterval applies while a change is expected, or a listing disagrees with what is stored.
	busyNetworkInterval = 2 * time.Second
	// unusedNetworkInterval is for a cluster that has no interface or group. Such a listing can only find what
	// another operator made just before it died.
	unusedNetworkInterval = 10 * time.Minute
)

// networkReader lists interfaces and security groups.
type networkReader interface {
	GroupsTagged(ctx context.Context, key, value string) ([]eip.Group, error)
	InterfacesTaggedIn(ctx context.Context, vpcs []string, key, value string) ([]eip.Interface, error)
	InterfacesIn(ctx context.Context, groups []eip.GroupID) ([]eip.Interface, error)
}

// Network is the cache of the cluster's own interfaces and security groups, and of the other interfaces that are in
// those groups. It is safe for concurrent use.
type Network struct {
	*lister

	ec2           networkReader
	cluster       string
	vpcs          *knownVPCs
	isSharedGroup func(eip.Group) bool

	interfaces resourceStore[eip.InterfaceID, eip.Interface]
	groups     resourceStore[eip.GroupID, eip.Group]
	// view and attachments are built again after each change to the stores.
	view        model.NetworkView
	attachments attachments
}

func newNetwork(ec2 networkReader, vpcs *knownVPCs, options Options) *Network {
	n := &Network{
		ec2:           ec2,
		cluster:       options.Cluster,
		vpcs:          vpcs,
		isSharedGroup: options.IsSharedGroup,
		interfaces:    resourceStore[eip.InterfaceID, eip.Interface]{},
		groups:        resourceStore[eip.GroupID, eip.Group]{},
	}
	const subject = "the interfaces and security groups, which only Secondary addresses and firewalls need"
	n.lister = newLister(subject, options.Log, n.fetch)
	return n
}

func (n *Network) fetch(ctx context.Context) (mergeFunc, error) {
	groups, err := n.ec2.GroupsTagged(ctx, model.TagCluster, n.cluster)
	if err != nil {
		return nil, err
	}
	listedGroups := map[eip.GroupID]*eip.Group{}
	var shared []eip.GroupID
	for _, group := range groups {
		listedGroups[group.ID] = &group
		n.vpcs.add(group.VPC)
		if n.isSharedGroup(group) {
			shared = append(shared, group.ID)
		}
	}

	own, err := n.ec2.InterfacesTaggedIn(ctx, n.vpcs.list(), model.TagCluster, n.cluster)
	if err != nil {
		return nil, err
	}
	others, err := n.ec2.InterfacesIn(ctx, shared)
	if err != nil {
		return nil, err
	}
	listedInterfaces := map[eip.InterfaceID]*eip.Interface{}
	for _, eni := range slices.Concat(others, own) {
		listedInterfaces[eni.ID] = n.trim(eni)
	}

	return func() bool {
		now := time.Now()
		groupsChanged := n.groups.merge(listedGroups, now)
		interfacesChanged := n.interfaces.merge(listedInterfaces, now)
		n.attachments.listed = true
		n.rebuildView()
		return groupsChanged || interfacesChanged
	}, nil
}

// trim keeps only the groups of an interface that is not the cluster's own, because the CNI often changes the rest.
func (n *Network) trim(eni eip.Interface) *eip.Interface {
	if eni.Tags[model.TagCluster] != n.cluster {
		return &eip.Interface{ID: eni.ID, Groups: eni.Groups}
	}
	return &eni
}

func (n *Network) rebuildView() {
	n.view = model.NetworkView{
		Interfaces: n.interfaces.values(),
		Groups:     n.groups.values(),
	}
	n.attachments.update(n.view.Interfaces)
}

// run lists the network until ctx ends.
func (n *Network) run(ctx context.Context) {
	// The first listing may be too early to show what the last operator made, so another follows at this time.
	settledAt := time.Now().Add(model.SettleTime)
	var last time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		now := time.Now()
		due := now.Sub(last) >= n.interval()
		justSettled := last.Before(settledAt) && now.After(settledAt)
		if due || justSettled {
			last = now
			// The lister logs a failure, and whoever needs a listing reports it.
			_ = n.listUnlessSince(ctx, now.Add(-busyNetworkInterval/2))
		}
	}, busyNetworkInterval/4)
}

func (n *Network) interval() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()

	busy := n.interfaces.inDoubt() || n.groups.inDoubt() || time.Now().Before(n.busyUntil)
	empty := len(n.view.Interfaces) == 0 && len(n.view.Groups) == 0
	// A refusal is no fault here. A cluster that uses neither feature need not be allowed to list them.
	answered := n.err == nil || eip.ClassOf(n.err) == eip.Denied
	switch {
	case busy:
		return busyNetworkInterval
	case empty && answered:
		return unusedNetworkInterval
	default:
		return networkInterval
	}
}

// Ensure makes sure of a listing that is as recent as the regular ones of a cluster that uses the network.
func (n *Network) Ensure(ctx context.Context) error {
	return n.listUnlessSince(ctx, time.Now().Add(-networkInterval-busyNetworkInterval))
}

// View returns what is believed now. The result is shared, and must not be modified.
func (n *Network) View() model.NetworkView {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.view
}

// AssumeInterface records how a call has left an interface.
func (n *Network) AssumeInterface(eni eip.Interface) { n.setInterface(eni.ID, n.trim(eni)) }

// AssumeInterfaceDeleted records that an interface is gone.
func (n *Network) AssumeInterfaceDeleted(id eip.InterfaceID) { n.setInterface(id, nil) }

// AssumeGroup records how a call has left a group.
func (n *Network) AssumeGroup(group eip.Group) { n.setGroup(group.ID, &group) }

// AssumeGroupDeleted records that a group is gone.
func (n *Network) AssumeGroupDeleted(id eip.GroupID) { n.setGroup(id, nil) }

// InvalidateGroup has the next listing of a group believed at once, because EC2 has said that it is not as stored.
func (n *Network) InvalidateGroup(id eip.GroupID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.groups.invalidate(id, time.Now())
}

// InvalidateInterface is InvalidateGroup for an interface.
func (n *Network) InvalidateInterface(id eip.InterfaceID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.interfaces.invalidate(id, time.Now())
}

func (n *Network) setInterface(id eip.InterfaceID, eni *eip.Interface) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.interfaces.set(id, eni, time.Now())
	n.rebuildView()
}

func (n *Network) setGroup(id eip.GroupID, group *eip.Group) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.groups.set(id, group, time.Now())
	n.rebuildView()
}
