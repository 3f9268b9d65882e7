package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"

	"github.com/mooring-eip/mooring/internal/agent/apiclient"
	"github.com/mooring-eip/mooring/internal/agent/association"
	"github.com/mooring-eip/mooring/internal/agent/datapath"
	"github.com/mooring-eip/mooring/internal/agent/greeter"
	"github.com/mooring-eip/mooring/internal/agent/imds"
	"github.com/mooring-eip/mooring/internal/agent/kubeproxy"
	"github.com/mooring-eip/mooring/internal/agent/responder"
	"github.com/mooring-eip/mooring/pkg/eip"
	"github.com/mooring-eip/mooring/pkg/netlink"
	"github.com/mooring-eip/mooring/pkg/nodeinfo"
)

// Config is what an agent needs.
type Config struct {
	NodeName string
	// Namespace holds the node's lease.
	Namespace  string
	Kubernetes *rest.Config
	Metadata   *nodeinfo.Client
	// ProbeAddress is the TCP address on which the operator's probes are greeted, or "" for none.
	ProbeAddress string
	// KubeProxyAddress is where kube-proxy tells its mode, or "" if it is not to be asked.
	KubeProxyAddress string
	// InternalRanges holds the ranges, besides the private ones and the VPC's, that pods reach from their own IPs.
	InternalRanges []netip.Prefix
	// EC2 makes a client for the region that instance metadata names. It is not called until the agent
	// has to associate an address or to answer the doctor.
	EC2      func(ctx context.Context, region string) (*eip.Client, error)
	Log      logrus.FieldLogger
	Registry prometheus.Registerer
	// SetReadinessCheck, unless it is nil, is given the function that says why the agent cannot do its work.
	SetReadinessCheck func(check func(context.Context) error)
}

// Run runs an agent until ctx ends. It leaves the addresses and the routes in place.
func Run(ctx context.Context, config Config) error {
	log := config.Log.WithField("node", config.NodeName)
	wakeLoop := newSignal()
	wakeResponder := newSignal()

	kernel, err := netlink.Open()
	if err != nil {
		return err
	}
	defer kernel.Close()

	api, err := apiclient.New(config.Kubernetes)
	if err != nil {
		return fmt.Errorf("making the Kubernetes client: %w", err)
	}
	router, err := datapath.NewRouter(datapath.Config{
		Kernel: kernel,
		Proxy: &kubeproxy.Monitor{
			Address: config.KubeProxyAddress,
			Client:  &http.Client{Transport: &http.Transport{}}, // A transport of its own heeds no proxy variable.
		},
		Internal: config.InternalRanges,
		Log:      log,
		Registry: config.Registry,
		OnChange: wakeLoop.send,
	})
	if err != nil {
		return err
	}
	externalIPs := api.ExternalIPs(config.NodeName, wakeLoop.send)
	wakeBoth := func() {
		wakeLoop.send()
		wakeResponder.send()
	}
	leases := api.Leases(config.Namespace, wakeBoth)
	poller := imds.NewPoller(config.Metadata, log, wakeBoth)
	ec2 := &lazyEC2Client{newClient: config.EC2}

	if config.SetReadinessCheck != nil {
		config.SetReadinessCheck(func(context.Context) error { return checkReady(externalIPs, poller) })
	}

	leaseResponder := &responder.Responder{
		Leases:   leases,
		Metadata: poller,
		Changed:  wakeResponder,
		EC2:      ec2.get,
		Warnings: router.Warnings,
		Log:      log,
	}

	// running counts the long-lived goroutines below, and the attempts that the workers start.
	var running sync.WaitGroup
	newWorker := func() *addressWorker {
		return &addressWorker{
			reports:  externalIPs,
			metadata: poller,
			associator: &association.Associator{
				APIReader: externalIPs,
				Metadata:  config.Metadata,
				EC2:       ec2.get,
				Reconnect: api.Reconnect,
				Log:       log,
			},
			runInBackground: running.Go,
			onAttemptDone:   wakeLoop.send,
			log:             log,
		}
	}
	loop := &mainLoop{
		externalIPs: externalIPs,
		metadata:    poller,
		router:      router,
		briefing:    leases.Briefing,
		reconnect:   api.Reconnect,
		newWorker:   newWorker,
		wake:        wakeLoop,
	}

	running.Go(func() { externalIPs.Watch(ctx) })
	running.Go(func() { poller.Run(ctx) })
	running.Go(func() { router.Run(ctx) })
	running.Go(func() { leaseResponder.Run(ctx) })
	running.Go(func() { loop.run(ctx) })
	if config.ProbeAddress != "" {
		running.Go(func() { greeter.Run(ctx, config.ProbeAddress, log) })
	}
	running.Wait()
	return nil
}

// checkReady returns why the agent could not serve an address that was placed on the node now, or nil. It makes
// no request, because every node's kubelet asks every few seconds.
func checkReady(externalIPs *apiclient.ExternalIPs, poller *imds.Poller) error {
	if metadata, _ := poller.Latest(); metadata.Instance == nil {
		return errors.New("instance metadata has not named the node's instance")
	}
	if !externalIPs.IsWatching() {
		return errors.New("the API server is not serving the watch on the node's ExternalIPs")
	}
	return nil
}
