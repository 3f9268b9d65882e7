package cli

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/internal/doctor"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
)

// This file reads the settings of the network plugins and of kube-proxy, for the doctor.

const agentName = "mooring-agent"

// examineVPCCNI also returns how that CNI gets the IPs for pods, or nil if it cannot be read.
func (s *session) examineVPCCNI(ctx context.Context) ([]doctor.Finding, *doctor.PodIPs) {
	var cni appsv1.DaemonSet
	if err := s.api.Get(ctx, model.VPCCNIKey, &cni); err != nil {
		skipped := doctor.Find(doctor.Skipped, "CNI", "%v; addresses for pods need the Amazon VPC CNI", err)
		return []doctor.Finding{skipped}, nil
	}
	return append(doctor.VPCCNI(&cni), s.examineInternalRanges(ctx, &cni)...), doctor.PodIPsOf(&cni)
}

func (s *session) examineInternalRanges(ctx context.Context, cni *appsv1.DaemonSet) []doctor.Finding {
	excluded := doctor.ExcludedRanges(cni)
	if len(excluded) == 0 {
		return nil
	}
	var agents appsv1.DaemonSet
	if err := s.api.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: agentName}, &agents); err != nil {
		return []doctor.Finding{doctor.Find(doctor.Skipped, "CNI",
			"%v; check that the agents' --internal-cidrs has %v", err, excluded)}
	}
	return []doctor.Finding{doctor.InternalRanges(excluded, &agents)}
}

// examineOtherCNIs says nothing of a plugin that is not installed.
func (s *session) examineOtherCNIs(ctx context.Context) (findings []doctor.Finding) {
	isInstalled := func(subject string, key client.ObjectKey, object client.Object) bool {
		err := s.api.Get(ctx, key, object)
		if client.IgnoreNotFound(err) != nil {
			findings = append(findings, doctor.Find(doctor.Skipped, subject, "%v", err))
		}
		return err == nil
	}

	for _, key := range model.CalicoKeys {
		if calico := (&appsv1.DaemonSet{}); isInstalled("Calico", key, calico) {
			findings = append(findings, doctor.Calico(calico))
		}
	}
	if cilium := (&corev1.ConfigMap{}); isInstalled("Cilium", model.CiliumKey, cilium) {
		findings = append(findings, doctor.Cilium(cilium)...)
	}
	return findings
}

func (s *session) examineKubeProxy(ctx context.Context) doctor.Finding {
	var proxy appsv1.DaemonSet
	err := s.api.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-proxy"}, &proxy)
	if apierrors.IsNotFound(err) {
		return doctor.NoKubeProxy(s.servesServices(ctx))
	}
	var mounted []corev1.ConfigMap
	if err == nil {
		mounted, err = s.mountedConfigMaps(ctx, &proxy)
	}
	if err != nil {
		return doctor.Find(doctor.Skipped, doctor.KubeProxySubject, "%v", err)
	}
	return doctor.KubeProxy(&proxy, mounted)
}

// servesServices reports whether any Service is known to ask Mooring for an address.
func (s *session) servesServices(ctx context.Context) bool {
	var services corev1.ServiceList
	err := s.api.List(ctx, &services)
	return err == nil && slices.ContainsFunc(services.Items, func(service corev1.Service) bool {
		return claim.ServiceServed(&service)
	})
}

func (s *session) mountedConfigMaps(ctx context.Context, set *appsv1.DaemonSet) ([]corev1.ConfigMap, error) {
	var mounted []corev1.ConfigMap
	for _, volume := range set.Spec.Template.Spec.Volumes {
		if volume.ConfigMap == nil {
			continue
		}
		var configMap corev1.ConfigMap
		key := client.ObjectKey{Namespace: set.Namespace, Name: volume.ConfigMap.Name}
		if err := s.api.Get(ctx, key, &configMap); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		mounted = append(mounted, configMap)
	}
	return mounted, nil
}
