// Command agent runs on every node, and serves the addresses that are placed there. This package only
// reads the flags and the AWS configuration. The work is in internal/agent.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/mooring-eip/mooring/internal/agent"
	"github.com/mooring-eip/mooring/internal/daemon"
	"github.com/mooring-eip/mooring/pkg/eip"
	"github.com/mooring-eip/mooring/pkg/nodeinfo"
)

func main() {
	// The agent mostly sleeps. With more than one thread, each time that it woke, the others would spend
	// CPU time looking for work.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	var options options
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	program := daemon.Program{
		Name:           "agent",
		MetricsAddress: ":9752",
		ProbeAddress:   ":9753",
		Registry:       registry,
		// The agent's dialer notices a dead path sooner, so this is only for a server that has hung.
		PingAfter: 20 * time.Second,
		Flags:     options.addFlags,
		Validate:  options.validate,
		Run: func(ctx context.Context, env daemon.Environment) error {
			return run(ctx, env, &options, registry)
		},
	}
	os.Exit(program.Main())
}

func run(ctx context.Context, env daemon.Environment, options *options, registry prometheus.Registerer) error {
	awsConfig, err := daemon.LoadAWSConfig(ctx, env.Log, "")
	if err != nil {
		return err
	}
	countRequests := daemon.CountEC2Requests(registry)

	return agent.Run(ctx, agent.Config{
		NodeName:         options.nodeName,
		Namespace:        env.Namespace,
		Kubernetes:       env.Kubernetes,
		Metadata:         nodeinfo.NewClient(awsConfig),
		ProbeAddress:     fmt.Sprint(":", options.probePort),
		KubeProxyAddress: options.kubeProxyAddress,
		InternalRanges:   options.internalRanges,
		EC2: func(ctx context.Context, region string) (*eip.Client, error) {
			// The configuration is loaded again, because its credential sources need the region too.
			regional, err := daemon.LoadAWSConfig(ctx, env.Log, region)
			if err != nil {
				return nil, err
			}
			return eip.NewClient(regional, countRequests), nil
		},
		Log:               env.Log,
		Registry:          registry,
		SetReadinessCheck: env.Readiness.SetCheck,
	})
}
