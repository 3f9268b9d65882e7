package datapath

import (
	"cmp"
	"context"
	"net/netip"
	"reflect"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/metrics"
	"github.com/mooring-eip/mooring/internal/problem"
	"github.com/mooring-eip/mooring/pkg/netlink"
)

// repairInterval is how often the kernel is checked while the node has an address. The Router polls
// for two reasons. When a link goes down, its routes go without a netlink event. And if another
// program keeps undoing the Router's work, the two fight only once in each interval.
const repairInterval = 2 * time.Second

// Kernel reads and changes the node's network state. *netlink.Kernel implements it.
type Kernel interface {
	PublicIP() (netip.Addr, error)
	HasPrimary(want *netlink.Primary) (bool, error)
	ApplyPrimary(want *netlink.Primary) (changed bool, err error)

	Secondaries() ([]netlink.Secondary, error)
	Survey() (netlink.Survey, error)
	ApplySecondaries(want netlink.Secondaries) (changed bool, err error)
	ForeignIPs(addresses []netlink.Secondary) (map[string][]netip.Prefix, error)

	ApplyRouted(want *netlink.Routed) (changed bool, err error)
}

// Config is what a Router needs.
type Config struct {
	Kernel Kernel
	Proxy  ServiceProxy
	// Internal holds the ranges, besides the private ones and the VPC's, that pods reach from their own IPs.
	Internal []netip.Prefix
	Log      logrus.FieldLogger
	Registry prometheus.Registerer
	// OnChange is called when a repair changes a result. It must neither block nor call the Router.
	OnChange func()
}

// Router keeps the kernel matching the last Desired state that it was given. It is safe for concurrent use.
type Router struct {
	kernel   Kernel
	proxy    ServiceProxy
	internal []netip.Prefix
	log      logrus.FieldLogger
	repairs  prometheus.Counter
	onChange func()

	mu sync.Mutex
	// desired is nil until the first Apply. Until then, the Router changes nothing.
	desired   *Desired
	installed Installed
	// results holds the outcome of the last reconcile, by the object's name. Apply hands the map
	// out, so each reconcile makes a new one.
	results map[string]Result
	// lastFailure is the text of the last reconcile's error, so that each error is logged once.
	lastFailure string
	// noSecondaries is true while the kernel is known to have nothing for Secondary addresses.
	noSecondaries bool
	// noRouted is the same for routed addresses.
	noRouted bool
	// warnings holds what the last reconcile has found in the way.
	warnings []string
}

// NewRouter returns a Router that starts from what an earlier process left in the kernel.
func NewRouter(config Config) (*Router, error) {
	kernel, log := config.Kernel, config.Log
	secondaries, err := kernel.Secondaries()
	if err != nil {
		// The node can still serve a Primary address.
		log.WithError(err).Warn("Cannot read nftables, which Secondary addresses need")
	}
	primary, err := kernel.PublicIP()
	if err != nil {
		return nil, err
	}
	return &Router{
		kernel:   kernel,
		proxy:    config.Proxy,
		internal: config.Internal,
		log:      log,
		repairs:  metrics.RouteRepairs.Counter(config.Registry).WithLabelValues(),
		onChange: config.OnChange,
		installed: Installed{
			Primary:     primary,
			Secondaries: secondaries,
		},
	}, nil
}

// Apply makes the kernel match the desired state, unless that is the same as in the last call. It
// returns what the kernel is set up for, and each object's result by its name. A Secondary address
// has no result until metadata has given the VPC's ranges.
func (r *Router) Apply(desired Desired) (Installed, map[string]Result) {
	r.mu.Lock()
	defer r.mu.Unlock()

	alreadyApplied := r.desired != nil && reflect.DeepEqual(*r.desired, desired)
	if alreadyApplied {
		return r.installed, r.results
	}
	r.desired = &desired
	kernelChanged := r.reconcile()
	if kernelChanged {
		r.log.WithFields(logrus.Fields{
			"primary":     r.installed.Primary.IsValid(),
			"secondaries": len(r.installed.Secondaries),
		}).Info("Changed the node's routes and rules")
	}
	return r.installed, r.results
}

// Run repairs the kernel's state, and retries what has failed, until ctx ends.
func (r *Router) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(context.Context) { r.repair() }, repairInterval)
}

func (r *Router) repair() {
	r.mu.Lock()
	defer r.mu.Unlock()

	if r.desired == nil {
		return
	}
	nothingToCheck := r.desired.Primary == nil && r.noSecondaries && !r.installed.Routed && r.lastFailure == ""
	if nothingToCheck {
		return
	}

	installedBefore := r.installed
	resultsBefore := r.results
	kernelChanged := r.reconcile()

	resultsChanged := !reflect.DeepEqual(resultsBefore, r.results)
	if resultsChanged {
		r.onChange()
	}
	// The kernel also has to change when a link or a pod comes or goes. That is no damage, and it
	// shows as a change in the results or in what is installed.
	wasDamaged := kernelChanged && !resultsChanged && reflect.DeepEqual(installedBefore, r.installed)
	if wasDamaged {
		r.repairs.Inc()
		r.log.Warn("Repaired the node's routes and rules")
	}
}

// reconcile applies the desired state, records the results, and reports whether it changed the kernel.
// A failure for the Primary address does not hold up the Secondary ones.
func (r *Router) reconcile() (changed bool) {
	earlierWarnings := r.warnings
	r.results = map[string]Result{}
	r.warnings = nil
	primaryChanged, primaryErr := r.reconcilePrimary()
	secondariesChanged, secondariesErr := r.reconcileSecondaries()
	routedChanged, routedErr := r.reconcileRouted()
	r.logNewWarnings(earlierWarnings)

	failure := ""
	if err := cmp.Or(secondariesErr, primaryErr, routedErr); err != nil {
		failure = err.Error()
	}
	if failure != "" && failure != r.lastFailure {
		r.log.WithField("error", failure).Error("Cannot set the node's routes and rules")
	}
	r.lastFailure = failure
	return primaryChanged || secondariesChanged || routedChanged
}

func failedResult(err error) Result {
	return Result{
		Problem: problem.New(v1alpha1.ReasonRoutingFailed,
			"the agent cannot set the node's routes: %v; it needs NET_ADMIN, the host's network and a link that is up",
			err),
	}
}
