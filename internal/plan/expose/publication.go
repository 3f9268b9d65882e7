package expose

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
)

// DerivedForPublication returns the Service that an object's spec.publish describes, or
// nil. It is a headless Service whose one endpoint is the address. While there is no IP
// to give, it is an alias for the hostname, if the object has one.
func DerivedForPublication(object *v1alpha1.ExternalIP) *Derived {
	publish := object.Spec.Publish
	if publish == nil {
		return nil
	}
	derived := newDerived(object, v1alpha1.GroupVersion.WithKind(string(KindExternalIP)))
	service := &derived.Service
	service.Namespace = publish.Namespace
	service.Name = publish.Name
	// This Service is meant to be found, so the user may label it for any controller.
	derived.inheritLabels(object.Labels, isTracking)

	// The hostname is never set without a target. external-dns would otherwise make the
	// hostname an alias for itself.
	if publicIP := model.PublicIP(object); publish.Hostname != "" && publicIP != "" {
		derived.tellExternalDNS("hostname", publish.Hostname)
		derived.tellExternalDNS("target", publicIP)
	}

	ip := publishedIP(object)
	if ip == "" && publish.Hostname != "" {
		service.Spec.Type = corev1.ServiceTypeExternalName
		service.Spec.ExternalName = publish.Hostname
		service.Spec.InternalTrafficPolicy = nil
		return derived.recorded()
	}

	service.Spec.ClusterIP = corev1.ClusterIPNone
	if ip != "" {
		endpoint := discoveryv1.Endpoint{
			Addresses:  []string{ip},
			Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
		}
		derived.copySlice(&discoveryv1.EndpointSlice{
			AddressType: discoveryv1.AddressTypeIPv4,
			Endpoints:   []discoveryv1.Endpoint{endpoint},
		})
		derived.Slices[0].Labels[corev1.IsHeadlessService] = ""
	}
	return derived.recorded()
}

// publishedIP returns the IP that the name is to resolve to, or "".
func publishedIP(object *v1alpha1.ExternalIP) string {
	status := &object.Status
	switch {
	case object.Spec.Publish.Address != v1alpha1.PublishPrivate:
		return model.PublicIP(object)
	case status.PrivateIPAddress == "" && status.Placement != nil:
		// In a move the address is on neither node for a moment, and a caller would cache
		// an empty answer. So the name gives the private IP that the address is going to.
		return status.Placement.PrivateIPAddress
	default:
		return status.PrivateIPAddress
	}
}

// PublishedConditions returns an object's conditions with Published brought up to date.
// The failure is why its Service could not be kept, or nil.
func PublishedConditions(object *v1alpha1.ExternalIP, failure *v1alpha1.Problem, now time.Time) []metav1.Condition {
	conditions := slices.Clone(object.Status.Conditions)
	publish := object.Spec.Publish
	if publish == nil {
		meta.RemoveStatusCondition(&conditions, v1alpha1.ConditionPublished)
		return conditions
	}
	setter := model.ConditionSetter{Conditions: &conditions, Generation: object.Generation, Now: now}
	setter.Set(v1alpha1.ConditionPublished, failure,
		fmt.Sprintf("the Service %s/%s stands for the address", publish.Namespace, publish.Name))
	return conditions
}
