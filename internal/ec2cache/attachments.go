package ec2cache

import (
	"net"
	"reflect"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mooring-eip/mooring/pkg/eip"
)

// attachments is the cluster's own interfaces by the instance that they are attached to.
type attachments struct {
	// macs is in the order of the interfaces' IDs.
	macs map[eip.InstanceID][]net.HardwareAddr
	// listed is true once a listing has succeeded.
	listed   bool
	watchers []func(eip.InstanceID)
}

// update takes in all the interfaces, and tells the watchers of each instance whose attachments have changed.
func (a *attachments) update(interfaces []eip.Interface) {
	before := a.macs
	a.macs = map[eip.InstanceID][]net.HardwareAddr{}
	for _, eni := range interfaces {
		mac, err := net.ParseMAC(eni.MAC) // Only the cluster's own interfaces keep theirs in the cache.
		if instance := eni.Attachment.Instance; err == nil && instance != "" {
			a.macs[instance] = append(a.macs[instance], mac)
		}
	}
	for instance := range sets.KeySet(before).Union(sets.KeySet(a.macs)) {
		if reflect.DeepEqual(before[instance], a.macs[instance]) {
			continue
		}
		for _, changed := range a.watchers {
			changed(instance)
		}
	}
}

// AttachedTo returns the MAC addresses of an instance's dedicated interfaces, which must not be modified. They are not
// known until a listing has succeeded.
func (n *Network) AttachedTo(instance eip.InstanceID) (macs []net.HardwareAddr, known bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.attachments.macs[instance], n.attachments.listed
}

// WatchAttachments has changed called for an instance whenever the result of AttachedTo changes for it. Unlike
// Subscribe, it covers the operator's own calls. The function must neither block nor use the cache.
func (n *Network) WatchAttachments(changed func(eip.InstanceID)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.attachments.watchers = append(n.attachments.watchers, changed)
}
