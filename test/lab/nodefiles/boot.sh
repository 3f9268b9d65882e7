#!/bin/sh
# Boots one node of the full lab. It is the first process of new mount and PID
# namespaces, so nothing that it mounts or starts outlives it.
set -eu
cd "{{.Dir}}"

mount --make-rprivate /
mount -t proc proc /proc
mkdir -p /run/aws-node /run/containerd /run/netns log masks plugins
for dir in /run/aws-node /run/containerd /run/netns /var/lib; do
	mount -t tmpfs tmpfs "$dir"
done
mount --bind log /var/log

# kubelet overwrites these, and they are the host's. It gets copies.
for name in {{range .Sysctls}}{{.}} {{end}}; do
	mask=masks/$(echo "$name" | tr / .)
	cat "/proc/sys/$name" >"$mask"
	mount --bind "$mask" "/proc/sys/$name"
done
mount --make-rshared /

ln -s "$(command -v routed-eni-cni-plugin)" plugins/aws-cni
ln -s "{{.CNIDir}}/loopback" "{{.CNIDir}}/portmap" plugins/
containerd --config containerd.toml &
kube-proxy --kubeconfig "{{.Kubeconfig}}" --hostname-override "{{.Node.Name}}" --proxy-mode "{{.ProxyMode}}" \
	--conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 --oom-score-adj 0 &
for _ in $(seq 300); do
	[ -S /run/containerd/containerd.sock ] || sleep 0.1
done
kubelet --config kubelet.yaml --kubeconfig "{{.Kubeconfig}}" --hostname-override "{{.Node.Name}}" --node-ip "{{.PrivateIP}}" \
	--node-labels "{{range $key, $value := .Node.Labels}}{{$key}}={{$value}},{{end}}" &
kubelet=$!

# The CNI's daemon exits until kubelet has registered the Node, and tests kill it.
for _ in $(seq 100); do
	sleep 1
	sh ipamd.sh || true
done &
wait "$kubelet"
