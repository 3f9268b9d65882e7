package agent

import (
	"context"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/agent/association"
	"github.com/mooring-eip/mooring/internal/agent/datapath"
	"github.com/mooring-eip/mooring/internal/agent/imds"
	"github.com/mooring-eip/mooring/internal/presence"
)

// maxParallelWorkers bounds the reports that are being written at once.
const maxParallelWorkers = 8

// externalIPCache holds the ExternalIPs that are placed on the node.
type externalIPCache interface {
	Cached() (placed []*v1alpha1.ExternalIP, synced bool)
}

// metadataCache holds the latest reading of instance metadata.
type metadataCache interface {
	Latest() (snapshot imds.Snapshot, polled bool)
	SetDedicatedInterfaces(macs []string)
}

// router sets the kernel up for the node's addresses.
type router interface {
	Apply(desired datapath.Desired) (datapath.Installed, map[string]datapath.Result)
}

// mainLoop brings the node, EC2 and the reports into line with the placements on the node.
type mainLoop struct {
	externalIPs externalIPCache
	metadata    metadataCache
	router      router
	// briefing returns nil until the node's lease has been read.
	briefing func() *presence.Briefing
	// reconnect drops the connections to the API server.
	reconnect func()
	newWorker func() *addressWorker
	wake      signal

	// workers holds a worker for each object that the agent reports on, by the object's name.
	workers map[string]*addressWorker
	// lastPublicIP is the IP that the open connections were made from, if hasLastPublicIP is true.
	lastPublicIP    netip.Addr
	hasLastPublicIP bool
}

func (l *mainLoop) run(ctx context.Context) {
	for ctx.Err() == nil {
		requeueAfter := l.sync(ctx)
		l.wake.wait(ctx, requeueAfter)
	}
}

// sync handles every address once. It returns how soon it must run again even if nothing changes, or
// 0 if it need not.
func (l *mainLoop) sync(ctx context.Context) (requeueAfter time.Duration) {
	metadata, polled := l.metadata.Latest()
	placed, synced := l.externalIPs.Cached()
	if polled {
		l.reconnectIfChanged(metadata.PublicIP)
	}
	// An empty cache does not mean that the node has no address, so it must not remove a route.
	if !synced || !polled {
		return 0
	}

	selected := selectAddresses(placed, metadata.Instance)
	desired := datapath.Desired{
		Primary:     selected.primary,
		Secondaries: selected.secondaries,
		Metadata:    metadata,
	}
	if metadata.Instance != nil {
		desired.Briefing = l.briefing()
	}
	// The routes come before any worker associates, so that an address works from its first packet.
	installed, results := l.router.Apply(desired)
	l.metadata.SetDedicatedInterfaces(datapath.DedicatedMACs(desired, installed))

	return l.syncWorkers(selected.all(), func(worker *addressWorker, object *v1alpha1.ExternalIP) time.Duration {
		identity, problem := association.CheckIdentity(object.Status.Placement, metadata.Instance)
		if identity != association.IdentityConfirmed {
			return worker.refuse(ctx, object, identity, problem, installed)
		}
		routing, known := results[object.Name]
		if !known {
			return 0 // The datapath is waiting for metadata, whose arrival wakes the loop.
		}
		return worker.sync(ctx, object, metadata, routing)
	})
}

// reconnectIfChanged drops the connections to the API server if the node's public IP has changed,
// because those that go through the internet gateway hang from then on.
func (l *mainLoop) reconnectIfChanged(publicIP netip.Addr) {
	if l.hasLastPublicIP && publicIP != l.lastPublicIP {
		l.reconnect()
	}
	l.lastPublicIP = publicIP
	l.hasLastPublicIP = true
}

// syncWorkers calls work with each object and its worker, several at a time. It returns the shortest
// delay that any call asks for.
func (l *mainLoop) syncWorkers(
	objects []*v1alpha1.ExternalIP, work func(*addressWorker, *v1alpha1.ExternalIP) time.Duration,
) (requeueAfter time.Duration) {
	l.matchWorkersTo(objects)

	delays := make([]time.Duration, len(objects))
	var group errgroup.Group
	group.SetLimit(maxParallelWorkers)
	for i, object := range objects {
		group.Go(func() error {
			delays[i] = work(l.workers[object.Name], object)
			return nil
		})
	}
	_ = group.Wait() // No goroutine returns an error.

	for _, delay := range delays {
		requeueAfter = sooner(requeueAfter, delay)
	}
	return requeueAfter
}

// matchWorkersTo gives each new object a worker, and forgets the workers of objects that have left.
func (l *mainLoop) matchWorkersTo(objects []*v1alpha1.ExternalIP) {
	workers := make(map[string]*addressWorker, len(objects))
	for _, object := range objects {
		worker, exists := l.workers[object.Name]
		if !exists {
			worker = l.newWorker()
		}
		workers[object.Name] = worker
	}
	l.workers = workers
}

// sooner returns the shorter of two delays, where 0 means never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
