package ec2cache

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mooring-eip/mooring/pkg/eip"
)

// knownVPCs holds the VPCs that the cluster's instances and security groups have been seen in. The listing of
// interfaces keeps to those, because one by tag alone can time out in a large account. An interface is made only
// for an instance that has been described, and only after its group, so none is missed.
type knownVPCs struct {
	mu  sync.Mutex
	ids sets.Set[string]
}

func newKnownVPCs() *knownVPCs { return &knownVPCs{ids: sets.New[string]()} }

// add ignores an empty ID, which a terminated instance has.
func (v *knownVPCs) add(id string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if id != "" {
		v.ids.Insert(id)
	}
}

func (v *knownVPCs) list() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return sets.List(v.ids)
}

// vpcRecorder is an instanceReader that notes the VPC of each instance that it describes.
type vpcRecorder struct {
	instanceReader

	vpcs *knownVPCs
}

func (r vpcRecorder) Instances(ctx context.Context, ids ...eip.InstanceID) (map[eip.InstanceID]eip.Instance, error) {
	found, err := r.instanceReader.Instances(ctx, ids...)
	for _, instance := range found {
		r.vpcs.add(instance.Subnet.VPC)
	}
	return found, err
}
