{{- if include "zonewatch.shift.option" (list . "reset-connections") }}
{{- if not (include "zonewatch.enabled" (list . "agents")) }}
{{- fail "settings.actions.shift.reset-connections needs settings.agents.enabled" }}
{{- end }}
# Apart from the agents: they must stay on the pods' network to see it fail, and need no privilege.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: zonewatch-resets
  namespace: {{ .Release.Namespace }}
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "zonewatch.selector" "resets" | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{- include "zonewatch.selector" "resets" | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: true
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      priorityClassName: {{ include "zonewatch.priorityClass" . }}
      terminationGracePeriodSeconds: 5
      tolerations:
        - operator: Exists
      nodeSelector: {{- toYaml .Values.agent.nodeSelector | nindent 8 }}
      affinity: {{- toYaml .Values.agent.affinity | nindent 8 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      # Only root keeps a capability across exec.
      securityContext: {runAsUser: 0, runAsGroup: 0, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: resets
          {{- $container := include "zonewatch.container" . | fromYaml }}
          {{- $_ := set $container.securityContext.capabilities "add" (list "NET_ADMIN") }}
          {{- toYaml $container | nindent 10 }}
          args: [agent, --reset-connections]
          env:
            {{- include "zonewatch.settingsEnv" . | nindent 12 }}
            - name: ZONEWATCH_AGENTS__NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: ZONEWATCH_AGENTS__CONTROLLERS
              value: $(ZONEWATCH_MESH_SERVICE_HOST),zonewatch-mesh.{{ .Release.Namespace }}.svc
          resources: {{- toYaml .Values.agent.resources | nindent 12 }}
          volumeMounts:
            {{- include "zonewatch.settingsMount" . | nindent 12 }}
            {{- include "zonewatch.agents.keyMount" . | nindent 12 }}
      volumes:
        {{- include "zonewatch.agents.settingsVolume" . | nindent 8 }}
        {{- include "zonewatch.agents.keyVolume" . | nindent 8 }}
{{- end }}
