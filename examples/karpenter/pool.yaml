# A pool of the addresses that a partner has approved, selected by a tag. Also tag
# each address mooring.dev/adopt=<cluster name>, or the IAM policies will not let
# Mooring move it.
#
# Give this pool no firewall. That would be one more security group on each node,
# and Karpenter replaces a node whose groups differ from its EC2NodeClass's. Mooring
# therefore refuses it. Open ports in the EC2NodeClass's own groups instead.
apiVersion: mooring.dev/v1alpha1
kind: ExternalIPPool
metadata:
  name: approved
spec:
  existing:
    tags:
      purpose: partner-allow-list
  # Karpenter taints the old node, but drains it only after the new node has lost
  # its startup taint. Under WhenDrained with no spare, the new node would wait for
  # that drain to get its address, so each would wait for the other forever.
  handover: WhenMarked
  failoverAfter: 10s
