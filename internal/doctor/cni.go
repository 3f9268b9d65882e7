package doctor

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/mooring-eip/mooring/internal/model"
)

const cniSubject = "CNI"

// VPCCNI judges the version and the settings of the Amazon VPC CNI.
func VPCCNI(cni *appsv1.DaemonSet) []Finding {
	container := model.MainContainer(cni)
	var findings []Finding
	if release := imageVersion(container.Image); miscountsInterfaces(release) {
		findings = append(findings, Find(Warning, cniSubject,
			"the VPC CNI v%s counts Mooring's interfaces again every minute, so a node with a Secondary address "+
				"soon gets no more IPs for pods; upgrade the CNI to v1.23.0 or later", release))
	}
	if container.IsOn("AWS_VPC_K8S_CNI_EXTERNALSNAT") {
		findings = append(findings, Find(Warning, cniSubject,
			"with AWS_VPC_K8S_CNI_EXTERNALSNAT=true, pods do not leave from their node's address; "+
				"set it to false, or give the pods their own"))
	}
	if limit, _ := container.Variable("MAX_ENI"); limit != "" && limit != "0" {
		findings = append(findings, Find(Warning, cniSubject,
			"MAX_ENI counts Mooring's interfaces too, and so takes them from pods; lower kubelet's maxPods instead"))
	}
	if len(findings) == 0 {
		return []Finding{Find(OK, cniSubject, "no setting of the VPC CNI is in the way")}
	}
	return findings
}

// imageVersion returns the version in a tag such as v1.20.1-eksbuild.1, or nil if there is none.
func imageVersion(image string) *version.Version {
	image, _, _ = strings.Cut(image, "@")
	name := image[strings.LastIndex(image, "/")+1:] // A registry's port has a colon too.
	_, tag, _ := strings.Cut(name, ":")
	release, _ := version.ParseGeneric(tag)
	return release
}

// miscountsInterfaces reports whether a version of the VPC CNI, which may be nil, never resets its
// count of the interfaces that it does not manage.
func miscountsInterfaces(release *version.Version) bool {
	first, last := version.MustParseGeneric("1.20.0"), version.MustParseGeneric("1.22.4")
	return release != nil && release.AtLeast(first) && last.AtLeast(release)
}

// Calico judges the DaemonSet of Calico.
func Calico(calico *appsv1.DaemonSet) Finding {
	if conflict := model.CheckCalico(calico); conflict != nil {
		return Of(Warning, "Calico", conflict)
	}
	return Find(OK, "Calico", "it is not set to find a node's IP by the method first-found")
}

// Cilium judges the ConfigMap of Cilium.
func Cilium(config *corev1.ConfigMap) []Finding {
	const subject = "Cilium"
	var findings []Finding
	conflict := model.CheckCilium(config)
	if conflict != nil {
		findings = append(findings, Of(Warning, subject, conflict))
	}
	if id := model.CheckCiliumClusterID(config); id != nil && (conflict == nil || *conflict != *id) {
		findings = append(findings, Of(Warning, subject, id))
	}
	if model.CiliumManagesInterfaces(config) && model.CiliumHasOwnCNIFile(config) {
		findings = append(findings, Find(Warning, subject,
			"it is in ENI mode with a CNI configuration file of its own, which Mooring cannot read; "+
				"before you use Secondary addresses, make sure that its exclude-interface-tags is %s=true",
			model.TagUnmanaged))
	}
	if len(findings) == 0 {
		return []Finding{Find(OK, subject, "no setting of Cilium is in the way")}
	}
	return findings
}
