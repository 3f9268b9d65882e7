# Values for the cluster autoscaler's Helm chart.
extraArgs:
  # Without this flag, the autoscaler assumes that the startup taint is permanent, and
  # so never adds a node to the group for a pending pod.
  startup-taint: mooring.dev/external-ip-not-ready
  # Each node has its own value in this label. Without this flag, the autoscaler takes
  # no two groups for alike, and --balance-similar-node-groups stops spreading nodes.
  balancing-ignore-label: mooring.dev/public-ip
