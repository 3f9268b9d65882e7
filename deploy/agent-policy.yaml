# Generated from the chart by "make generate".
# RBAC cannot tell one agent from another. A pod's token names its node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: mooring-agent-externalips
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [mooring.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [externalips/status]
  matchConditions:
    # In any namespace, since kustomize can move the agent and would leave this behind.
    - name: is-the-agent
      expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:mooring-agent$")
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0]
  validations:
    - expression: variables.node != "" && oldObject.?status.?placement.?nodeName.orValue("") == variables.node
      message: an agent may write only the ExternalIPs that are placed on its own node
      reason: Forbidden
    - expression: >-
        dyn(object.status).all(key, key == "agent" || key in dyn(oldObject.status)) &&
        dyn(oldObject.status).all(key, key == "agent" || key in dyn(object.status) && dyn(object.status)[key] == dyn(oldObject.status)[key])
      message: an agent may write only status.agent
      reason: Forbidden
---
# RBAC cannot tell one agent from another. A pod's token names its node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: mooring-agent-leases
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [leases]
  matchConditions:
    # In any namespace, since kustomize can move the agent and would leave this behind.
    - name: is-the-agent
      expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:mooring-agent$")
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0]
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: variables.node != "" && oldObject.spec.?holderIdentity.orValue("") == variables.node && "mooring.dev/agent" in oldObject.metadata.?labels.orValue({})
      message: an agent may write only its own node's lease
      reason: Forbidden
    # It may give notice, and may answer a ping or a verdict by removing it.
    - expression: >-
        object.spec == oldObject.spec && object.metadata.?labels == oldObject.metadata.?labels &&
        !has(object.metadata.finalizers) && !has(object.metadata.ownerReferences) &&
        variables.after.all(key, key in ["mooring.dev/notice", "mooring.dev/stopped", "mooring.dev/checked", "mooring.dev/warnings"] ||
          variables.before[?key] == variables.after[?key]) &&
        variables.before.all(key, key in variables.after || !(key in ["mooring.dev/probed", "mooring.dev/probe-blocked", "mooring.dev/unfit", "mooring.dev/unfit-because", "mooring.dev/border-group", "mooring.dev/interfaces", "mooring.dev/routed"]) &&
          variables.before[key] != "Terminated")
      message: an agent may write only its own annotations of a lease
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: mooring-agent-externalips
spec:
  policyName: mooring-agent-externalips
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: mooring-agent-leases
spec:
  policyName: mooring-agent-leases
  validationActions: [Deny]
