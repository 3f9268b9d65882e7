package nodehealth

import (
	"context"
	"net"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/kube/lease"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// Network is what is known of the cluster's interfaces. *ec2cache.Network implements it.
type Network interface {
	AttachedTo(instance eip.InstanceID) (macs []net.HardwareAddr, known bool)
	WatchAttachments(changed func(eip.InstanceID))
	WaitForFirstList(ctx context.Context) error
}

// brief brings the briefing in a Lease up to date, and reports whether that took a write. The write needs no
// condition, because only this controller writes the briefing.
func (r *Reconciler) brief(ctx context.Context, current *coordinationv1.Lease) (wrote bool, err error) {
	stored := presence.ReadBriefing(current.Annotations)
	wanted, err := r.briefingFor(ctx, lease.InstanceOf(current.Name), stored)
	if err != nil {
		return false, err
	}
	patch, differs := presence.DiffBriefing(stored, wanted)
	if !differs {
		return false, nil
	}
	return true, client.IgnoreNotFound(r.Leases.Patch(ctx, current, patch))
}

// briefingFor returns what an instance's agent is to be told. The stored interfaces stand until EC2 has been listed.
func (r *Reconciler) briefingFor(
	ctx context.Context, instance eip.InstanceID, stored presence.Briefing,
) (presence.Briefing, error) {
	routed, err := r.hasRoutedAddresses(ctx)
	briefing := presence.Briefing{Interfaces: stored.Interfaces, Routed: routed}
	if macs, known := r.Network.AttachedTo(instance); known {
		briefing.Interfaces = macs
	}
	return briefing, err
}

// hasRoutedAddresses is true from when a routed pool is made, so that the nodes are set up before its first address
// serves. It stays true while an address outlives its pool.
func (r *Reconciler) hasRoutedAddresses(ctx context.Context) (bool, error) {
	var pools v1alpha1.ExternalIPPoolList
	if err := r.Client.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return false, err
	}
	if slices.ContainsFunc(pools.Items, func(pool v1alpha1.ExternalIPPool) bool { return pool.Spec.Routed != nil }) {
		return true, nil
	}
	var objects v1alpha1.ExternalIPList
	err := r.Client.List(ctx, &objects, client.MatchingFields{store.IndexRouted: "true"}, client.UnsafeDisableDeepCopy)
	return len(objects.Items) > 0, err
}

// requestsForPool returns every Lease if the pool is routed.
func (r *Reconciler) requestsForPool(ctx context.Context, changed client.Object) []reconcile.Request {
	pool, ok := changed.(*v1alpha1.ExternalIPPool)
	if !ok || pool.Spec.Routed == nil {
		return nil
	}
	return r.requestsForAll(ctx)
}

// onAddressDeleted enqueues every Lease once the last routed address has gone.
func (r *Reconciler) onAddressDeleted(ctx context.Context, deletion event.DeleteEvent, queue requeue.Queue) {
	object, ok := deletion.Object.(*v1alpha1.ExternalIP)
	if !ok || !object.Spec.Routed {
		return
	}
	if remains, _ := r.hasRoutedAddresses(ctx); !remains { // After an error, each reconcile asks again.
		requeue.AddAll(queue, r.requestsForAll(ctx))
	}
}

// watchNetwork enqueues the Lease of an instance whose interfaces change. It enqueues all of them after the first
// listing, since an interface may have gone while no operator ran.
func (r *Reconciler) watchNetwork(ctx context.Context, queue requeue.Queue) error {
	r.Network.WatchAttachments(func(instance eip.InstanceID) {
		queue.Add(reconcile.Request{NamespacedName: r.Leases.Key(instance)})
	})
	go func() {
		if r.Network.WaitForFirstList(ctx) == nil {
			requeue.AddAll(queue, r.requestsForAll(ctx))
		}
	}()
	return nil
}

func (r *Reconciler) requestsForAll(ctx context.Context) (requests []reconcile.Request) {
	leases, _ := r.Leases.List(ctx, r.Client) // The cache fails only while it starts, and then every Lease is new.
	for instance := range leases {
		requests = append(requests, reconcile.Request{NamespacedName: r.Leases.Key(instance)})
	}
	return requests
}
