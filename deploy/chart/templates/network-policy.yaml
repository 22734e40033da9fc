{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: zonewatch
  namespace: {{ .Release.Namespace }}
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "zonewatch.selector" "controller" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      from: {{- toYaml (.Values.networkPolicy.webFrom | default (list (dict "namespaceSelector" dict))) | nindent 8 }}
    # A replica that has lost the API tries whether it still reaches the others.
    - ports: [{port: 8080}]
      from:
        - podSelector:
            matchLabels: {{- include "zonewatch.selector" "controller" | nindent 14 }}
    {{- if include "zonewatch.enabled" (list . "agents") }}
    {{- $port := dig "agents" "controller-port" 7947 .Values.settings }}
    - ports: [{port: {{ $port }}, protocol: UDP}, {port: {{ $port }}, protocol: TCP}]
      {{- if not (or .Values.agent.hostNetwork (include "zonewatch.shift.option" (list . "reset-connections"))) }}
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: zonewatch}
      {{- end }}
    {{- end }}
    {{- if include "zonewatch.admission.served" . }}
    # No selector can name the API servers.
    - ports: [{port: {{ include "zonewatch.admission.port" . }}}]
    {{- end }}
{{- end }}
