package ec2cache

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/pkg/eip"
)

// EC2 is every call that a Cache makes. All of them are reads.
type EC2 interface {
	addressReader
	networkReader
	instanceReader
}

// Options configures a Cache.
type Options struct {
	// Cluster is the name in the ownership tags.
	Cluster string
	// Region is the region that the EC2 client calls.
	Region string
	// IsSharedGroup reports whether one of the cluster's security groups is meant for interfaces that are not the
	// cluster's own. The members of such a group are listed too.
	IsSharedGroup func(eip.Group) bool
	Log           logrus.FieldLogger
}

// Cache is what the operator knows of EC2. It is safe for concurrent use.
type Cache struct {
	Addresses *Addresses
	Network   *Network
	Instances *Instances

	cluster string
	region  string
}

// New returns an empty Cache, which fills once it has been started.
func New(ec2 EC2, options Options) *Cache {
	vpcs := newKnownVPCs()
	return &Cache{
		Addresses: newAddresses(ec2, options.Log),
		Network:   newNetwork(ec2, vpcs, options),
		Instances: newInstances(vpcRecorder{instanceReader: ec2, vpcs: vpcs}),
		cluster:   options.Cluster,
		region:    options.Region,
	}
}

// Start keeps the cache up to date until ctx ends. It implements manager.Runnable.
func (c *Cache) Start(ctx context.Context) error {
	var parts sync.WaitGroup
	parts.Go(func() { c.Addresses.run(ctx) })
	parts.Go(func() { c.Network.run(ctx) })
	parts.Go(func() { c.Instances.run(ctx) })
	parts.Wait()
	return nil
}

// Snapshot joins the given objects with what is known of EC2 now. It makes no call.
func (c *Cache) Snapshot(objects []*v1alpha1.ExternalIP) model.Snapshot {
	return model.Snapshot{
		Cluster:   c.cluster,
		Region:    c.region,
		Objects:   objects,
		Addresses: c.Addresses.Records(),
		Network:   c.Network.View(),
		Now:       time.Now(),
	}
}
