package operator

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	diagnosis "github.com/mooring-eip/mooring/internal/doctor"
	"github.com/mooring-eip/mooring/internal/ec2cache"
	"github.com/mooring-eip/mooring/internal/kube/cni"
	"github.com/mooring-eip/mooring/internal/kube/derived"
	"github.com/mooring-eip/mooring/internal/kube/imports"
	"github.com/mooring-eip/mooring/internal/kube/lease"
	"github.com/mooring-eip/mooring/internal/kube/lock"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/plan/eni"
	"github.com/mooring-eip/mooring/internal/report"
)

// runManager builds a manager with every controller, and runs it until ctx ends.
func runManager(ctx context.Context, cfg Config, p process, duty *duty) error {
	mgr, err := newManager(ctx, cfg)
	if err != nil {
		return err
	}
	onDuty := onDutyManager{Manager: mgr, duty: duty}
	parts, err := newShared(mgr, cfg, p.metrics)
	if err != nil {
		return err
	}

	holdReadiness := manager.RunnableFunc(func(ctx context.Context) error {
		p.readiness.holdWhile(ctx, parts.ec2Cache)
		return nil
	})
	reportState := manager.RunnableFunc(func(ctx context.Context) error {
		return reportStateWhile(ctx, cfg.Registry, p.metrics, mgr.GetCache())
	})
	err = errors.Join(
		mgr.Add(holdReadiness),
		mgr.Add(parts.imports),
		onDuty.Add(reportState),
		onDuty.Add(parts.locks),
		onDuty.Add(parts.events.Backlog),
		onDuty.Add(parts.ec2Cache),
		addControllers(onDuty, cfg, parts, p.handover),
	)
	if err != nil {
		return fmt.Errorf("setting up the controllers: %w", err)
	}
	defer parts.locks.Flush(ctx)
	return mgr.Start(ctx)
}

// reportStateWhile serves the metrics that only a replica on duty has, until ctx ends.
func reportStateWhile(
	ctx context.Context, registry prometheus.Registerer, metrics *report.Metrics, cache client.Reader,
) error {
	collector := report.StateCollector{Cache: cache}
	if err := registry.Register(collector); err != nil {
		return fmt.Errorf("registering metrics: %w", err)
	}
	defer registry.Unregister(collector)

	metrics.Leader.Set(1)
	defer metrics.Leader.Set(0)
	<-ctx.Done()
	return nil
}

func newManager(ctx context.Context, cfg Config) (manager.Manager, error) {
	scheme, err := store.NewScheme()
	if err != nil {
		return nil, err
	}
	cacheOptions := store.CacheOptions(cfg.Namespace)
	cacheOptions.ByObject[&corev1.ConfigMap{}] = store.OnlyLabelled(cfg.Namespace, diagnosis.Label)

	mgr, err := manager.New(cfg.Kubernetes, manager.Options{
		Scheme:           scheme,
		Cache:            cacheOptions,
		PprofBindAddress: cfg.PprofAddress,
		// Package daemon serves the metrics, between terms too.
		Metrics: metricsserver.Options{BindAddress: "0"},
		// Each term registers controllers of the same names.
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	err = errors.Join(store.AddIndexes(ctx, mgr.GetFieldIndexer()), store.Warm(ctx, mgr.GetCache()))
	if err != nil {
		return nil, fmt.Errorf("watching the cluster (are Mooring's CRDs installed?): %w", err)
	}
	return mgr, nil
}

// shared holds the parts that more than one controller uses. No controller sees this struct: each is
// given only the parts that it lists.
type shared struct {
	client      client.Client
	apiReader   client.Reader
	ownWrites   *store.OwnWrites
	externalIPs store.ExternalIPLister
	workloads   store.WorkloadReader
	imports     *imports.Cache
	derived     derived.Applier
	locks       *lock.Locker
	agentLeases lease.Client
	cni         *cni.Reader
	ec2Cache    *ec2cache.Cache
	nodeGroups  *ec2cache.NodeGroups

	events           report.Recorder
	metrics          *report.Metrics
	instanceProblems *report.InstanceProblems
	unschedulable    *report.UnschedulableClaims
}

// newShared builds the shared parts. It starts none of them.
func newShared(mgr manager.Manager, cfg Config, metrics *report.Metrics) (*shared, error) {
	cached, apiReader, err := store.NewClients(mgr)
	if err != nil {
		return nil, err
	}
	dynamicClient, err := dynamic.NewForConfig(cfg.Kubernetes)
	if err != nil {
		return nil, fmt.Errorf("making the Kubernetes client: %w", err)
	}
	serviceImports := imports.New(dynamicClient, mgr.GetCache(), cfg.Log)

	return &shared{
		client:      cached,
		apiReader:   apiReader,
		ownWrites:   &store.OwnWrites{Cache: cached},
		externalIPs: store.SharedExternalIPs(mgr.GetCache()),
		workloads: store.WorkloadReader{
			Cache:     mgr.GetCache(),
			APIReader: apiReader,
			Optional:  map[v1alpha1.ClaimKind]store.OptionalKind{v1alpha1.ClaimServiceImport: serviceImports},
		},
		imports: serviceImports,
		derived: derived.Applier{
			Client:    cached,
			APIReader: apiReader,
		},
		locks: &lock.Locker{
			Client:    cached,
			APIReader: apiReader,
			Namespace: cfg.Namespace,
			Log:       cfg.Log,
		},
		agentLeases: lease.Client{
			Client:    cached,
			Namespace: cfg.Namespace,
		},
		cni: &cni.Reader{APIReader: apiReader},
		ec2Cache: ec2cache.New(cfg.EC2, ec2cache.Options{
			Cluster:       cfg.ClusterName,
			Region:        cfg.Region,
			IsSharedGroup: eni.IsPrimaryGroup,
			Log:           cfg.Log,
		}),
		nodeGroups: &ec2cache.NodeGroups{EC2: cfg.EC2},
		events: report.Recorder{
			Client:  cached,
			Log:     cfg.Log,
			Backlog: report.NewBacklog(),
		},
		metrics:          metrics,
		instanceProblems: report.NewInstanceProblems(),
		unschedulable:    &report.UnschedulableClaims{},
	}, nil
}
