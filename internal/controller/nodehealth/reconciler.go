package nodehealth

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/kube/lease"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/health"
	"github.com/mooring-eip/mooring/internal/presence"
	"github.com/mooring-eip/mooring/internal/stopwatch"
)

const workers = 4

// Reconciler keeps one agent's Lease for each node that can hold an address, with the agent's briefing in it. An
// agent may not create its own.
type Reconciler struct {
	// Client reads the cache, and writes.
	Client  client.Client
	Leases  lease.Client
	Network Network

	unfitMarks stopwatch.Set[unfitMark]
}

// unfitMark is one finding that a node could not take an address.
type unfitMark struct {
	lease string
	made  time.Time
}

// SetupWithManager registers the controller and its watches.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&coordinationv1.Lease{}).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(r.requestsForNode),
			builder.WithPredicates(store.NodeChanged)).
		Watches(&v1alpha1.ExternalIPPool{}, handler.EnqueueRequestsFromMapFunc(r.requestsForPool),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.ExternalIP{}, handler.Funcs{DeleteFunc: r.onAddressDeleted}).
		WatchesRawSource(source.Func(r.watchNetwork)).
		WithOptions(requeue.Options(workers)).
		Complete(r)
}

func (r *Reconciler) requestsForNode(_ context.Context, changed client.Object) []reconcile.Request {
	node, ok := changed.(*corev1.Node)
	if !ok {
		return nil
	}
	instance := model.InstanceOf(node)
	if instance == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: r.Leases.Key(instance)}}
}

// Reconcile creates, corrects or deletes one Lease.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	requeueAfter, err := r.reconcile(ctx, request.NamespacedName)
	return requeue.Result(ctx, requeueAfter, err)
}

func (r *Reconciler) reconcile(ctx context.Context, key client.ObjectKey) (requeueAfter time.Duration, err error) {
	instance := lease.InstanceOf(key.Name)
	node, err := store.LiveNodeOn(ctx, r.Client, instance)
	if err != nil {
		return 0, err
	}
	current, err := r.Leases.Get(ctx, instance)
	if err != nil {
		return 0, err
	}

	exists := current.Name != ""
	wanted := node != nil && model.CheckNode(node) == nil
	switch {
	case wanted && exists && ptr.Deref(current.Spec.HolderIdentity, "") != node.Name:
		return 0, r.rename(ctx, current, node.Name)
	case wanted && exists:
		briefed, err := r.brief(ctx, current)
		if briefed || err != nil {
			return 0, err // The write causes another reconcile.
		}
		return r.expireUnfitMark(ctx, current)
	case wanted:
		return 0, r.create(ctx, key, node.Name)
	case exists:
		return 0, client.IgnoreNotFound(r.Client.Delete(ctx, current))
	default:
		return 0, nil
	}
}

// create makes a Lease with a roll call in it. That shows which nodes have no agent before any is given an address.
func (r *Reconciler) create(ctx context.Context, key client.ObjectKey, node string) error {
	briefing, err := r.briefingFor(ctx, lease.InstanceOf(key.Name), presence.Briefing{})
	if err != nil {
		return err
	}
	return r.Client.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   key.Namespace,
			Name:        key.Name,
			Labels:      map[string]string{presence.Label: "true"},
			Annotations: presence.NewAnnotations(briefing),
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &node},
	})
}

// rename follows an instance that has registered under another name, because an agent may write only a Lease that
// names its own node.
func (r *Reconciler) rename(ctx context.Context, current *coordinationv1.Lease, node string) error {
	renamed := current.DeepCopy()
	renamed.Spec.HolderIdentity = &node
	return store.Patch(ctx, r.Client, current, renamed)
}

// expireUnfitMark lets a node that could not take an address be tried again, once it has been passed over for long
// enough.
func (r *Reconciler) expireUnfitMark(
	ctx context.Context, current *coordinationv1.Lease,
) (requeueAfter time.Duration, err error) {
	state := presence.Read(current.Annotations)
	if state.Unfit.IsZero() {
		return 0, nil
	}
	remaining := health.PassOverFor - r.unfitMarks.Elapsed(unfitMark{lease: current.Name, made: state.Unfit})
	if remaining > 0 {
		return remaining, nil
	}
	return 0, r.Leases.Write(ctx, current, health.WithoutUnfitMark(state))
}
