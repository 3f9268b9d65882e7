package doctor

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/mooring-eip/mooring/internal/model"
)

// KubeProxySubject is the subject of the findings about kube-proxy.
const KubeProxySubject = "kube-proxy"

// NoKubeProxy describes a cluster that has no DaemonSet of kube-proxy. Only Services need one.
func NoKubeProxy(servesServices bool) Finding {
	level := Skipped
	if servesServices {
		level = Warning
	}
	return Find(level, KubeProxySubject,
		"kube-system has no DaemonSet of that name, and a Service's address answers only through kube-proxy; "+
			"unless it runs in some other way, install it in iptables or nftables mode")
}

// KubeProxy judges the mode of kube-proxy. The ConfigMaps are those that its DaemonSet mounts.
func KubeProxy(proxy *appsv1.DaemonSet, mounted []corev1.ConfigMap) Finding {
	// A configuration file overrules the flag.
	mode := configuredMode(mounted)
	if flags := flagValues(model.MainContainer(proxy), "--proxy-mode"); len(flags) > 0 {
		mode = cmp.Or(mode, flags[len(flags)-1])
	}
	mode = cmp.Or(mode, "iptables")

	if mode == "iptables" || mode == "nftables" {
		return Find(OK, KubeProxySubject, "it is set to %s mode", mode)
	}
	return Find(Warning, KubeProxySubject,
		"it is set to %s mode, in which a Service's Elastic IP does not answer; set its mode to iptables or nftables",
		mode)
}

// configuredMode returns the mode in the first file that names one, or "".
func configuredMode(mounted []corev1.ConfigMap) string {
	for _, configMap := range mounted {
		for _, name := range slices.Sorted(maps.Keys(configMap.Data)) {
			var config struct {
				Mode string `json:"mode"`
			}
			if err := yaml.Unmarshal([]byte(configMap.Data[name]), &config); err == nil && config.Mode != "" {
				return config.Mode
			}
		}
	}
	return ""
}

// flagValues returns each value that a container's command line gives a flag. It looks into a shell's
// script too.
func flagValues(container model.Container, flag string) (values []string) {
	line := strings.Join(slices.Concat(container.Command, container.Args), " ")
	words := strings.Fields(strings.ReplaceAll(line, ", ", ","))
	for i, word := range words {
		if value, found := strings.CutPrefix(word, flag+"="); found {
			values = append(values, value)
		} else if word == flag && i+1 < len(words) {
			values = append(values, words[i+1])
		}
	}
	return values
}
