package operator

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/mooring-eip/mooring/internal/controller/assignment"
	"github.com/mooring-eip/mooring/internal/controller/doctor"
	"github.com/mooring-eip/mooring/internal/controller/eni"
	"github.com/mooring-eip/mooring/internal/controller/externalip"
	"github.com/mooring-eip/mooring/internal/controller/node"
	"github.com/mooring-eip/mooring/internal/controller/nodehealth"
	"github.com/mooring-eip/mooring/internal/controller/pod"
	"github.com/mooring-eip/mooring/internal/controller/publication"
	"github.com/mooring-eip/mooring/internal/controller/service"
	"github.com/mooring-eip/mooring/internal/controller/serviceimport"
	"github.com/mooring-eip/mooring/internal/pace"
)

// reconciler is what every package under internal/controller provides.
type reconciler interface {
	SetupWithManager(mgr manager.Manager) error
}

// addControllers adds every controller to the manager. They run side by side, so the order means nothing.
func addControllers(mgr onDutyManager, cfg Config, s *shared, handover *handover) error {
	limiter := pace.NewLimiter()
	// Controllers do not import each other. The assignment controller declares the one method that it needs of this.
	monitor := &nodehealth.Monitor{
		Leases:    s.agentLeases,
		ProbePort: cfg.ProbePort,
		Instances: s.ec2Cache.Instances,
		OnDuty:    mgr.duty.hasBegun,
		Log:       cfg.Log,
	}
	if err := addStandby(mgr, s, monitor); err != nil {
		return err
	}

	reconcilers := []reconciler{
		&externalip.Reconciler{
			Client:           s.client,
			APIReader:        s.apiReader,
			OwnWrites:        s.ownWrites,
			ExternalIPs:      s.externalIPs,
			Locks:            s.locks,
			Leases:           s.agentLeases,
			EC2:              cfg.EC2,
			EC2Cache:         s.ec2Cache,
			CNI:              s.cni,
			Limiter:          limiter,
			InstanceProblems: s.instanceProblems,
			Leadership:       handover,
			Events:           s.events,
			Metrics:          s.metrics,
			Log:              cfg.Log,
			AssociateBy:      cfg.AssociateBy,
			StartupTaint:     cfg.StartupTaint,
		},
		&assignment.Reconciler{
			Client:            s.client,
			APIReader:         s.apiReader,
			OwnWrites:         s.ownWrites,
			ExternalIPs:       s.externalIPs,
			Workloads:         s.workloads,
			Locks:             s.locks,
			Leases:            s.agentLeases,
			EC2Cache:          s.ec2Cache,
			NodeGroups:        s.nodeGroups,
			CNI:               s.cni,
			Monitor:           monitor,
			Limiter:           limiter,
			InstanceProblems:  s.instanceProblems,
			Unschedulable:     s.unschedulable,
			Events:            s.events,
			Metrics:           s.metrics,
			Log:               cfg.Log,
			CreateDefaultPool: cfg.CreateDefaultPool,
			StartupTaint:      cfg.StartupTaint,
		},
		&eni.Reconciler{
			Cache:            s.client,
			APIReader:        s.apiReader,
			ExternalIPs:      s.externalIPs,
			Locks:            s.locks,
			EC2:              cfg.EC2,
			EC2Cache:         s.ec2Cache,
			NodeGroups:       s.nodeGroups,
			CNI:              s.cni,
			InstanceProblems: s.instanceProblems,
			Events:           s.events,
			Log:              cfg.Log,
		},
		&nodehealth.Reconciler{
			Client:  s.client,
			Leases:  s.agentLeases,
			Network: s.ec2Cache.Network,
		},
		&serviceimport.Reconciler{
			Client:    s.client,
			APIReader: s.apiReader,
			OwnWrites: s.ownWrites,
			Imports:   s.imports,
			Derived:   s.derived,
			Events:    s.events,
		},
		&node.Reconciler{
			Client:             s.client,
			APIReader:          s.apiReader,
			OwnWrites:          s.ownWrites,
			Events:             s.events,
			StartupTaint:       cfg.StartupTaint,
			WaitForNodeAddress: cfg.WaitForNodeAddress,
		},
		&pod.Reconciler{
			Client: s.client,
			Events: s.events,
		},
		&publication.Reconciler{
			Client:    s.client,
			APIReader: s.apiReader,
			Derived:   s.derived,
			Events:    s.events,
		},
		&service.Reconciler{
			Client:        s.client,
			APIReader:     s.apiReader,
			OwnWrites:     s.ownWrites,
			Derived:       s.derived,
			Events:        s.events,
			Unschedulable: s.unschedulable,
		},
		&doctor.Reconciler{
			Client:       s.client,
			APIReader:    s.apiReader,
			Leases:       s.agentLeases,
			EC2:          cfg.EC2,
			EC2Cache:     s.ec2Cache,
			AssociateBy:  cfg.AssociateBy,
			StartupTaint: cfg.StartupTaint,
		},
	}
	for _, r := range reconcilers {
		if err := r.SetupWithManager(mgr); err != nil {
			return err
		}
	}
	return nil
}

// addStandby adds what runs before the duty begins too.
func addStandby(mgr onDutyManager, s *shared, monitor *nodehealth.Monitor) error {
	mgr.duty.setAlarm(monitor.Alarmed)
	standby := &assignment.Standby{
		Cache:   s.client,
		Monitor: monitor,
		OnDuty:  mgr.duty.hasBegun,
	}
	return errors.Join(monitor.SetupWithManager(mgr.Manager), standby.SetupWithManager(mgr.Manager))
}
