package datapath

import (
	"fmt"
	"maps"
	"slices"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/agent/kubeproxy"
)

// ServiceProxy says whether kube-proxy serves the node. *kubeproxy.Monitor implements it.
type ServiceProxy interface {
	Status() kubeproxy.Status
}

// checkServiceProxy keeps a Service's address from being reported as routed where nothing would answer on it. The
// address is still set up and associated, so it works from the moment that kube-proxy does.
func (r *Router) checkServiceProxy() {
	forServices := slices.DeleteFunc(slices.Clone(r.desired.Secondaries), func(object *v1alpha1.ExternalIP) bool {
		return recipientOf(&object.Spec) != recipientService || !r.results[object.Name].Routed
	})
	if len(forServices) == 0 {
		return
	}
	status := r.proxy.Status()
	if status.Problem == nil {
		return
	}
	r.warnings = append(r.warnings, status.Problem.Message)
	for _, object := range forServices {
		// An earlier process found the address routed, and this one has no evidence against that.
		earlier := object.Status.CurrentReport()
		mayBeServing := status.Unknown && earlier != nil && earlier.Routed
		if !mayBeServing {
			r.results[object.Name] = Result{Problem: status.Problem}
		}
	}
}

// checkForeignIPs warns of a dedicated link that another program configures too.
func (r *Router) checkForeignIPs() {
	if len(r.installed.Dedicated) == 0 {
		return
	}
	foreign, _ := r.kernel.ForeignIPs(r.installed.Secondaries) // The next reconcile looks again.
	for _, link := range slices.Sorted(maps.Keys(foreign)) {
		r.warnings = append(r.warnings, fmt.Sprintf(
			"another program, such as amazon-ec2-net-utils, has given the dedicated link %s the IPs %v, "+
				"and may interrupt its addresses; use a node image that leaves new interfaces alone",
			link, foreign[link]))
	}
}

// logNewWarnings logs each warning once, for as long as it lasts.
func (r *Router) logNewWarnings(earlier []string) {
	for _, warning := range r.warnings {
		if !slices.Contains(earlier, warning) {
			r.log.WithField("warning", warning).Warn("Something on the node is in the way of its Secondary addresses")
		}
	}
}

// Warnings returns what the last reconcile has found in the way of the node's addresses.
func (r *Router) Warnings() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.warnings)
}
