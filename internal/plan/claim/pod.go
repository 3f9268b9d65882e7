package claim

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
)

// A pod asks with an annotation, and its address goes to the node that it runs on.
// Its claim ends with the pod, or for a StatefulSet's replica, with the StatefulSet.
func init() {
	Register(Kind{
		Name:             v1alpha1.ClaimPod,
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Pod"),
		NewObject:        func() Object { return &corev1.Pod{} },
		NewList:          func() List { return &corev1.PodList{} },
		Namespaced:       true,
		Read:             ReadAs(PodClaimant),
		Attachment:       v1alpha1.AttachmentSecondary,
		NodeChoice:       FollowsClaimant,
	})
}

// PodKey returns the key of a pod's claim.
func PodKey(namespace, name string) Key {
	return Key{Kind: v1alpha1.ClaimPod, Namespace: namespace, Name: name}
}

// PodClaimant reads a pod's request. It reports false for a pod that has finished or
// has nothing to do with Mooring. It also does for a mirror pod, because a node can
// create one in any namespace.
func PodClaimant(pod *corev1.Pod) (Claimant, bool) {
	_, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	if isMirror || !PodInvolved(pod) || PodFinished(pod) {
		return Claimant{}, false
	}

	request, asks := pod.Annotations[v1alpha1.RequestAnnotation]
	claimant := Claimant{
		Key:          PodKey(pod.Namespace, pod.Name),
		UID:          pod.UID,
		Created:      pod.CreationTimestamp.Unix(),
		Asks:         asks,
		Request:      request,
		Mistake:      findMisplacedRequest(pod),
		NodeName:     pod.Spec.NodeName,
		Leaving:      pod.DeletionTimestamp != nil,
		StatefulSet:  statefulSetOf(pod),
		IPv6Only:     hasOnlyIPv6(pod),
		HasOwnGroups: PodHasOwnGroups(pod),
		Last:         pod.Annotations[v1alpha1.LastAddressAnnotation],
	}
	if _, wantsAddress := claimant.Pool(); wantsAddress && pod.Spec.HostNetwork {
		claimant.Mistake = invalidRequest("a pod on the host's network has no IP of its own to lead an address to; " +
			"drop hostNetwork, or give its node an ExternalIP")
	}
	return claimant, true
}

func hasOnlyIPv6(pod *corev1.Pod) bool {
	isIPv4 := func(ip corev1.PodIP) bool { return model.ParseIP(ip.IP).Is4() }
	return len(pod.Status.PodIPs) > 0 && !slices.ContainsFunc(pod.Status.PodIPs, isIPv4)
}

// PodInterface marks a pod that has security groups, and so an interface, of its own. EKS adds it as a
// resource limit when the pod is created, and as an annotation once the interface exists.
const PodInterface = "vpc.amazonaws.com/pod-eni"

// PodHasOwnGroups reports whether a pod has either of those marks.
func PodHasOwnGroups(pod *corev1.Pod) bool {
	asksForInterface := func(container corev1.Container) bool {
		_, limited := container.Resources.Limits[PodInterface]
		return limited
	}
	return metav1.HasAnnotation(pod.ObjectMeta, PodInterface) ||
		slices.ContainsFunc(pod.Spec.Containers, asksForInterface)
}

// statefulSetOf returns the name of the StatefulSet that a pod is a replica of, or "".
// A tenant can write any owner, and the owner's name goes into the claim. So the owner
// counts only if the pod is named after it.
func statefulSetOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind != "StatefulSet" || owner.APIVersion != "apps/v1" {
		return ""
	}
	if !strings.HasPrefix(pod.Name, owner.Name+"-") {
		return ""
	}
	return owner.Name
}

// findMisplacedRequest returns what is wrong with a pod that seems to mean to ask for
// an address, and does not have the annotation.
func findMisplacedRequest(pod *corev1.Pod) *v1alpha1.Problem {
	if metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.RequestAnnotation) {
		return nil
	}
	if metav1.HasLabel(pod.ObjectMeta, v1alpha1.RequestLabel) {
		return invalidRequest(
			"the label %[1]s counts only on a node; on a pod, set the annotation %[1]s to true or a pool's name",
			v1alpha1.RequestLabel)
	}
	return findMisspeltKey(pod.Annotations, v1alpha1.PublicIPAnnotation, v1alpha1.LastAddressAnnotation)
}

// PodInvolved reports whether a pod has anything to do with Mooring. The operator
// caches no other pods.
func PodInvolved(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.RequestAnnotation) ||
		metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.PublicIPAnnotation) ||
		metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.LastAddressAnnotation) ||
		PodHasReadinessGate(pod) ||
		findMisplacedRequest(pod) != nil
}

// PodHasReadinessGate reports whether a pod is to be ready only while its address is.
func PodHasReadinessGate(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: v1alpha1.ReadinessGate})
}

// PodFinished reports whether all of a pod's containers have ended for good.
func PodFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
