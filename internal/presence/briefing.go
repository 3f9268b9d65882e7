package presence

import (
	"net"
	"slices"
	"strings"
)

// The keys of the annotations, one for each field of Briefing.
const (
	interfacesKey = "mooring.dev/interfaces"
	routedKey     = "mooring.dev/routed"
)

// Briefing is what the operator tells an agent to set up although no address that is placed on the node asks for it.
// It is apart from State, since it has no bearing on whether the node is alive.
type Briefing struct {
	// Interfaces holds the MAC addresses of the instance's dedicated interfaces, a standby's too.
	Interfaces []net.HardwareAddr
	// Routed is true while the cluster has routed addresses, whose packets may arrive at any node.
	Routed bool
}

// ReadBriefing returns the briefing in a lease's annotations. It leaves out a MAC address that is malformed.
func ReadBriefing(annotations map[string]string) Briefing {
	briefing := Briefing{Routed: annotations[routedKey] == "true"}
	for text := range strings.FieldsSeq(annotations[interfacesKey]) {
		if mac, err := net.ParseMAC(text); err == nil {
			briefing.Interfaces = append(briefing.Interfaces, mac)
		}
	}
	return briefing
}

// annotations encodes the briefing. It has every key, with an empty value for one that is to be absent.
func (b Briefing) annotations() map[string]string {
	var macs []string
	for _, mac := range b.Interfaces {
		macs = append(macs, mac.String())
	}
	slices.Sort(macs)
	return map[string]string{
		interfacesKey: strings.Join(macs, " "),
		routedKey:     formatFlag(b.Routed),
	}
}

// DiffBriefing returns the patch from one briefing to another, and whether they differ.
func DiffBriefing(from, to Briefing) (patch Patch, differs bool) {
	patch = diff(from.annotations(), to.annotations())
	return patch, len(patch.Metadata.Annotations) > 0
}
