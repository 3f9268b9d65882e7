# Generated from the chart by "make generate".
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mooring-operator
  namespace: mooring-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mooring-operator
rules:
  - apiGroups: [mooring.dev]
    resources: [externalips]
    # delete is for a pool's member that never got an address, or has idled.
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [mooring.dev]
    resources: [externalips/status, externalippools/status]
    verbs: [update]
  - apiGroups: [mooring.dev]
    resources: [externalippools]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # patch is for the annotation mooring.dev/public-ip and the readiness gate.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # For pools' namespaceSelectors, and to see when a replica's claim ends.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch]
  # For the Services of Mooring's class, and those that it keeps itself.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services/status]
    verbs: [patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, create, patch, delete]
  # For what Kubernetes leaves behind when a derived Service loses its selector.
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [delete]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceimports]
    verbs: [get, list, watch, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [serviceimports.multicluster.x-k8s.io]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To see whether the network plugin can work beside a Secondary address. Without
  # these, the operator assumes that it can.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [aws-node, calico-node]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cilium-config]
    verbs: [get]
  # To tell the deletion of one object from the removal of the CRD.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [externalips.mooring.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mooring-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: mooring-operator
subjects:
  - kind: ServiceAccount
    name: mooring-operator
    namespace: mooring-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mooring-operator
  namespace: mooring-system
rules:
  # The leader's lease, the agents' leases, and short locks on addresses and instances.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  # kubectl eip doctor asks in a ConfigMap.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mooring-operator
  namespace: mooring-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: mooring-operator
subjects:
  - kind: ServiceAccount
    name: mooring-operator
    namespace: mooring-system
