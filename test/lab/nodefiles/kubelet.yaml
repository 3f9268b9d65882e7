apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
providerID: "{{.Node.Spec.ProviderID}}"
registerWithTaints: [{{range .Node.Spec.Taints}}{key: "{{.Key}}", effect: "{{.Effect}}"}, {{end}}]
resolvConf: "{{.Dir}}/resolv.conf"
# Nothing answers here.
clusterDNS: [10.96.0.10]
clusterDomain: cluster.local
volumePluginDir: "{{.Dir}}/volume-plugins"
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
oomScoreAdj: 0
nodeStatusUpdateFrequency: 2s
# The manual's advice for an m5.large, which leaves one interface to Mooring.
maxPods: 18
