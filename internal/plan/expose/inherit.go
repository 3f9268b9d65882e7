package expose

import (
	"maps"
	"slices"
	"strings"
)

// Cluster policies demand labels, and sometimes annotations, of every Service. So a derived object
// inherits its owner's. This file leaves out those that would have another tool act on it.

// The recommended labels by which Argo CD and Helm know an object for one of theirs. Policies often
// demand them, so a derived object has them with values of its own.
const (
	instanceLabel  = "app.kubernetes.io/instance"
	managedByLabel = "app.kubernetes.io/managed-by"
)

// trackingDomains hold the keys by which deployment tools find the objects that they may prune.
var trackingDomains = []string{
	"argoproj.io", "fluxcd.io", "helm.sh", "k14s.io", "cattle.io", "configmanagement.gke.io", "configsync.gke.io",
	"kubectl.kubernetes.io", "applyset.kubernetes.io", "addonmanager.kubernetes.io",
	"config.kubernetes.io", "config.k8s.io",
}

// instructionDomains hold the keys by which controllers pick a Service as their own, export it, or
// are told how to serve it. Those are meant for the user's Service alone.
var instructionDomains = []string{
	"kubernetes.io", "k8s.io", "k8s.aws", "mooring.dev",
	"istio.io", "envoyproxy.io", "linkerd.io", "cilium.io", "prometheus.io",
}

// inDomain reports whether a key's prefix is one of the domains, or is under one.
func inDomain(key string, domains ...string) bool {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	return hasPrefix && slices.ContainsFunc(domains, func(domain string) bool {
		return prefix == domain || strings.HasSuffix(prefix, "."+domain)
	})
}

func isTracking(key string) bool {
	return inDomain(key, trackingDomains...)
}

func isTrackingOrInstruction(key string) bool {
	return isTracking(key) || (inDomain(key, instructionDomains...) && !inDomain(key, "app.kubernetes.io"))
}

// mayNameRecord reports whether an annotation may ask a DNS tool for a record. It goes by the words in
// the key, because external-dns can be given any prefix.
func mayNameRecord(key string) bool {
	return strings.Contains(key, "dns") || strings.Contains(key, "hostname") || strings.HasSuffix(key, "/target")
}

// without returns a copy, which is never nil, that lacks the keys which a function picks.
func without(values map[string]string, unwanted func(key string) bool) map[string]string {
	kept := map[string]string{}
	for key, value := range values {
		if !unwanted(key) {
			kept[key] = value
		}
	}
	return kept
}

// inheritLabels gives the Service the labels of its owner, except those that a function picks.
func (d *Derived) inheritLabels(labels map[string]string, unwanted func(key string) bool) {
	d.Service.Labels = without(labels, unwanted)
	for key, value := range map[string]string{instanceLabel: d.Service.Name, managedByLabel: "mooring"} {
		if _, has := labels[key]; has {
			d.Service.Labels[key] = value
		}
	}
}

// WithOwnersAnnotations returns a copy whose Service and EndpointSlices have their owner's annotations
// too. It returns nil if the owner has none to pass on.
//
// An annotation is usually an instruction to some controller, and no list can know them all. So this
// copy is only for a cluster that refuses the objects without them.
func (d *Derived) WithOwnersAnnotations() *Derived {
	if len(d.ownersAnnotations) == 0 {
		return nil
	}
	annotated := &Derived{Service: *d.Service.DeepCopy()}
	maps.Copy(annotated.Service.Annotations, d.ownersAnnotations)
	for i := range d.Slices {
		slice := d.Slices[i].DeepCopy()
		maps.Copy(slice.Annotations, d.ownersAnnotations)
		annotated.Slices = append(annotated.Slices, *slice)
	}
	return annotated.recorded()
}

// HasOwnersAnnotations reports whether the annotations of an existing Service say that it was made
// WithOwnersAnnotations.
func (d *Derived) HasOwnersAnnotations(existing map[string]string) bool {
	return slices.ContainsFunc(writtenAnnotations(existing), func(key string) bool {
		_, inherited := d.ownersAnnotations[key]
		return inherited
	})
}
