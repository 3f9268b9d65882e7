{{- range $name, $rule := dict "externalips" "externalips/status" "leases" "leases" }}
---
# RBAC cannot tell one agent from another. A pod's token names its node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: mooring-agent-{{ $name }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [{{ eq $name "leases" | ternary "coordination.k8s.io" "mooring.dev" }}]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [{{ $rule }}]
  matchConditions:
    # In any namespace, since kustomize can move the agent and would leave this behind.
    - name: is-the-agent
      expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:mooring-agent$")
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0]
    {{- if eq $name "leases" }}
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
    {{- else }}
  validations:
    - expression: variables.node != "" && oldObject.?status.?placement.?nodeName.orValue("") == variables.node
      message: an agent may write only the ExternalIPs that are placed on its own node
      reason: Forbidden
    - expression: >-
        dyn(object.status).all(key, key == "agent" || key in dyn(oldObject.status)) &&
        dyn(oldObject.status).all(key, key == "agent" || key in dyn(object.status) && dyn(object.status)[key] == dyn(oldObject.status)[key])
      message: an agent may write only status.agent
      reason: Forbidden
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: mooring-agent-{{ $name }}
spec:
  policyName: mooring-agent-{{ $name }}
  validationActions: [Deny]
{{- end }}
