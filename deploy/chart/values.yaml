# Required. Mooring tags the addresses that it allocates with this name, to tell them
# from those of other clusters. Keep the name unique in the account and region, and
# the same across reinstalls.
clusterName: ""
# The AWS region. When this is empty, the operator reads it from instance metadata.
region: ""
# Which part calls AssociateAddress: agent, operator or auto. With auto, the node's
# agent tries first, and the operator steps in if the agent cannot. With operator,
# agents need no AWS credentials.
associateBy: auto
# The key of the taint that the operator lifts once a node's address is Ready.
startupTaint: mooring.dev/external-ip-not-ready

image:
  repository: localhost/mooring
  # The tag defaults to the chart's appVersion. If a digest is set, the tag is ignored.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

operator:
  # One replica leads. The other takes over when the leader's node dies or is about
  # to lose its address. Each replica needs a node of its own, so set this to 1 on a
  # cluster with one node.
  replicas: 2
  # The operator's IAM role, for IRSA. Leave it empty for Pod Identity or the node's role.
  roleARN: ""
  # Extra flags for the operator, such as --wait-for-node-address.
  args: []
  env: []
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  # Extra tolerations. The operator always tolerates the startup taint, and the taints
  # that a node has while it starts.
  tolerations: []
  resources:
    requests: {cpu: 10m, memory: 64Mi}

agent:
  # The agents' IAM role, for IRSA.
  roleARN: ""
  # IPv4 ranges, besides the private ones and the VPC's, that a pod with an address
  # reaches from its own IP. List those of the VPC CNI's AWS_VPC_K8S_CNI_EXCLUDE_SNAT_CIDRS.
  internalCIDRs: []
  args: []
  env: []
  priorityClassName: system-node-critical
  # Limits which nodes run an agent. A node with no agent cannot hold an address. The
  # agent tolerates every taint.
  nodeSelector: {}
  resources:
    requests: {cpu: 5m, memory: 32Mi}
    limits: {memory: 64Mi}

monitoring:
  # podMonitor adds a PodMonitor, and alerts adds a PrometheusRule. Both need the
  # Prometheus Operator's CRDs.
  podMonitor: false
  alerts: false
  # Adds a ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Labels for those three objects. Set the ones that your Prometheus selects by.
  labels: {}
