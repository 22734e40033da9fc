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
    {{- if include "zonewatch.enabled" (list . "agents") }}
    - ports: [{port: 7947, protocol: UDP}, {port: 7947, protocol: TCP}]
      {{- if not .Values.agent.hostNetwork }}
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: zonewatch}
      {{- end }}
    {{- end }}
    {{- if include "zonewatch.enabled" (list . "gate") }}
    # No selector can name the API servers.
    - ports: [{port: 8443}]
    {{- end }}
{{- end }}
