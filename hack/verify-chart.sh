#!/usr/bin/env bash
# Checks that the chart renders its options, and that its schema refuses mistakes.
set -euo pipefail

render() { $HELM template mooring deploy/chart --set clusterName=example "$@" 2>&1; }

# expect TEXT [ARGUMENT]... wants the text in the manifests, or in the error.
expect() {
	local out
	out=$(render "${@:2}") || true
	grep -qF -- "$1" <<<"$out" || { printf 'helm template %s does not print %s:\n%s\n' "${*:2}" "$1" "$(tail -5 <<<"$out")"; exit 1; }
}

$HELM lint --quiet --strict deploy/chart --set clusterName=example
expect 'kind: PodMonitor' --set monitoring.podMonitor=true
expect 'absent(mooring_leader == 1)' --set monitoring.alerts=true
expect 'grafana_dashboard' --set monitoring.dashboard=true
expect 'eks.amazonaws.com/role-arn: "arn:aws:iam::123456789012:role/a"' --set agent.roleARN=arn:aws:iam::123456789012:role/a
expect '- key: example.com/wait' --set startupTaint=example.com/wait
expect '- --internal-cidrs=11.0.0.0/8,198.51.100.0/24' --set 'agent.internalCIDRs={11.0.0.0/8,198.51.100.0/24}'
expect "at '/agent/internalCIDRs/0'" --set 'agent.internalCIDRs={0.0.0.0/0}'
for mistake in clusterName= associateBy=nobody operator.replicas=-1 operator.roleARN=a; do
	name=${mistake%=*}
	expect "at '/${name//./\/}'" --set "$mistake"
done
expect "'replica' not allowed" --set operator.replica=1
