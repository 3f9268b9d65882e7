# eksctl create nodegroup --config-file eksctl.yaml
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: production
  region: eu-west-1
managedNodeGroups:
  - name: allow-list
    minSize: 1
    maxSize: 3
    privateNetworking: false
    # Only if pods or Services get addresses on these nodes: keep an interface from the
    # CNI, with (interfaces - 1) x (IPs per interface - 1) pods. This is for an m5.large.
    # maxPodsPerNode: 18
    labels:
      mooring.dev/external-ip: allow-list
    taints:
      - key: mooring.dev/external-ip-not-ready
        value: "true"
        effect: NoSchedule
    updateConfig:
      maxUnavailable: 1
