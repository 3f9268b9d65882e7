// Package doctor answers the requests of kubectl eip doctor. The checks that need AWS credentials run in
// the operator, because it is the operator's role that they test.
//
// It watches the labelled ConfigMaps in the operator's namespace, and writes its report into the one that
// asks. It also writes a check into the lease of each node that it examines, and then removes it. In EC2 it
// makes only reads and dry runs.
//
// This package gathers the facts: account.go those of the account, nodes.go those of the nodes, and
// firewalls.go their groups. Package internal/doctor, imported here as diagnosis, turns them into findings.
package doctor

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	diagnosis "github.com/mooring-eip/mooring/internal/doctor"
	"github.com/mooring-eip/mooring/internal/ec2cache"
	"github.com/mooring-eip/mooring/internal/kube/lease"
	"github.com/mooring-eip/mooring/internal/kube/requeue"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/report"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// EC2 is the calls that the doctor makes itself, apart from those of the cache.
type EC2 interface {
	DryRun(ctx context.Context, action eip.Action, on eip.Specimens) error
	CredentialSource(ctx context.Context) (eip.CredentialSource, error)
	Quota(ctx context.Context) (int, error)
	Egress(ctx context.Context, subnet eip.Subnet) (eip.Egress, error)
	Limits(ctx context.Context, of eip.InstanceType) (eip.Limits, error)
	ec2cache.PrimaryGroupsReader
}

// Reconciler answers one request at a time.
type Reconciler struct {
	// Client reads the cache, and writes.
	Client client.Client
	// APIReader lists the ExternalIPs, so that a new object's address is not reported as a leftover.
	APIReader client.Reader
	Leases    lease.Client
	EC2       EC2
	EC2Cache  *ec2cache.Cache

	AssociateBy  model.AssociateBy
	StartupTaint string
}

// SetupWithManager adds the controller to a manager, whose cache must hold only the ConfigMaps that ask.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("doctor").
		For(&corev1.ConfigMap{}).
		WithOptions(requeue.Options(1)).
		Complete(r)
}

// Reconcile answers one request.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	return requeue.Result(ctx, 0, r.answer(ctx, request.NamespacedName))
}

func (r *Reconciler) answer(ctx context.Context, key client.ObjectKey) error {
	asked, err := store.Get[corev1.ConfigMap](ctx, key, r.Client)
	if err != nil || asked == nil {
		return err
	}
	request, pending := pendingRequest(asked)
	if !pending {
		return nil
	}
	report, err := r.examine(ctx, request)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(report)
	if err != nil {
		return err
	}
	answered := asked.DeepCopy()
	answered.Data[diagnosis.ReportKey] = string(encoded)
	return client.IgnoreNotFound(store.Patch(ctx, r.Client, asked, answered))
}

// pendingRequest reports false for a request that is answered already, or that cannot be decoded.
func pendingRequest(asked *corev1.ConfigMap) (request diagnosis.Request, pending bool) {
	if asked.Data[diagnosis.ReportKey] != "" {
		return request, false
	}
	err := json.Unmarshal([]byte(asked.Data[diagnosis.RequestKey]), &request)
	return request, err == nil
}

// examine returns an error only if Kubernetes cannot be read. Trouble with EC2 is a finding.
func (r *Reconciler) examine(ctx context.Context, request diagnosis.Request) (diagnosis.Report, error) {
	objects, err := store.ListExternalIPs(ctx, r.APIReader)
	if err != nil {
		return diagnosis.Report{}, err
	}
	nodes, err := store.ListNodes(ctx, r.Client)
	if err != nil {
		return diagnosis.Report{}, err
	}
	if err := r.EC2Cache.Addresses.Refresh(ctx); err != nil {
		finding := diagnosis.Of(diagnosis.Failure, "credentials", report.EC2Problem(err))
		return diagnosis.Report{Findings: []diagnosis.Finding{finding}}, nil
	}
	_ = r.EC2Cache.Network.Refresh(ctx) // If this fails, the dry runs show why.
	snapshot := r.EC2Cache.Snapshot(objects)

	result := diagnosis.Report{Inventory: diagnosis.InventoryOf(snapshot)}
	if request.InventoryOnly {
		return result, nil
	}
	// The nodes come first, because the dry runs need one of their instances.
	specimens := snapshot.Specimens()
	nodeFindings, instance := r.examineNodes(ctx, snapshot, nodes, request, specimens.Address)
	specimens.Instance = instance
	accountFindings := r.examineAccount(ctx, snapshot, nodes, request.APIHost, specimens)
	firewallFindings := r.examineFirewalls(ctx, snapshot, nodes, request.Node)
	result.Findings = slices.Concat(accountFindings, nodeFindings, firewallFindings)
	return result, nil
}
