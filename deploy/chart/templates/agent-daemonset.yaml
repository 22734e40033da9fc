{{- if include "zonewatch.enabled" (list . "agents") }}
{{- $gate := include "zonewatch.enabled" (list . "gate") }}
{{- /* GKE Autopilot refuses a host path. The gate cannot do without one, so it keeps it. */}}
{{- $autopilot := and (.Capabilities.APIVersions.Has "auto.gke.io/v1") (not $gate) }}
{{- $hostPath := ternary "" .Values.agent.stateHostPath $autopilot }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: zonewatch-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "zonewatch.selector" "agent" | nindent 6 }}
  minReadySeconds: 3
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{- include "zonewatch.selector" "agent" | nindent 8 }}
      {{- with .Values.agent.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # For the address of the Service zonewatch-mesh, which then needs no DNS.
      enableServiceLinks: true
      priorityClassName: {{ include "zonewatch.priorityClass" . }}
      terminationGracePeriodSeconds: 10
      tolerations:
        - operator: Exists
      {{- with .Values.agent.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity: {{- toYaml .Values.agent.affinity | nindent 8 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if .Values.agent.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- if $hostPath }}
      # The kubelet makes a hostPath for root alone. The container has no capability.
      securityContext: {runAsUser: 0, runAsGroup: 0, seccompProfile: {type: RuntimeDefault}}
      {{- else }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- end }}
      containers:
        - name: agent
          {{- include "zonewatch.container" . | nindent 10 }}
          args: [agent]
          env:
            {{- include "zonewatch.settingsEnv" . | nindent 12 }}
            - name: ZONEWATCH_AGENTS__NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: ZONEWATCH_AGENTS__ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: ZONEWATCH_AGENTS__CONTROLLERS
              value: $(ZONEWATCH_MESH_SERVICE_HOST),zonewatch-mesh.{{ .Release.Namespace }}.svc
            - {name: ZONEWATCH_AGENTS__STATE_DIR, value: /var/lib/zonewatch}
          ports:
            - name: probes
              containerPort: {{ include "zonewatch.agents.setting" (list . "probe-port" 7946) }}
              protocol: UDP
            {{- if $gate }}
            {{- $port := dig "gate" "port" 7948 .Values.settings }}
            - {name: gate, containerPort: {{ $port }}, hostPort: {{ $port }}}
            {{- end }}
          resources: {{- toYaml .Values.agent.resources | nindent 12 }}
          volumeMounts:
            {{- include "zonewatch.settingsMount" . | nindent 12 }}
            {{- include "zonewatch.agents.keyMount" . | nindent 12 }}
            - {name: state, mountPath: /var/lib/zonewatch}
      volumes:
        {{- include "zonewatch.agents.settingsVolume" . | nindent 8 }}
        {{- include "zonewatch.agents.keyVolume" . | nindent 8 }}
        - name: state
          {{- with $hostPath }}
          hostPath: {path: {{ . | quote }}, type: DirectoryOrCreate}
          {{- else }}
          emptyDir: {sizeLimit: 16Mi}
          {{- end }}
{{- end }}
