apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: mooring-agent
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "mooring.labels" "agent" | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "mooring.labels" "agent" | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      # Traffic does not depend on a running agent.
      maxUnavailable: 25%
  template:
    metadata:
      annotations:
        # A pod reads these only when it starts.
        checksum/settings: {{ list .Values.agent.roleARN | toJson | sha256sum | trunc 16 | quote }}
      labels:
        {{- include "mooring.labels" "agent" | nindent 8 }}
    spec:
      serviceAccountName: mooring-agent
      priorityClassName: {{ quote .Values.agent.priorityClassName }}
      {{- include "mooring.pullSecrets" . }}
      hostNetwork: true
      # The node's resolver: cluster DNS may be waiting behind the startup taint.
      dnsPolicy: Default
      tolerations:
        - operator: Exists
      nodeSelector:
        kubernetes.io/os: linux
        {{- with .Values.agent.nodeSelector }}{{ toYaml . | nindent 8 }}{{ end }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: eks.amazonaws.com/compute-type
                    operator: NotIn
                    values: [fargate, hybrid, auto]
      containers:
        - name: agent
          {{- include "mooring.image" . | nindent 10 }}
          command: [/agent]
          args:
            - --namespace=$(NAMESPACE)
            - --health-probe-bind-address=127.0.0.1:9753
            {{- with .Values.agent.internalCIDRs }}
            - --internal-cidrs={{ join "," . }}
            {{- end }}
            {{- with .Values.agent.args }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .Values.agent.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - name: metrics
              containerPort: 9752
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: 9753, path: /healthz}
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: 9753, path: /readyz}
          resources:
            {{- toYaml .Values.agent.resources | nindent 12 }}
          securityContext:
            # Kubernetes gives added capabilities only to root.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN]
            seccompProfile:
              type: RuntimeDefault
