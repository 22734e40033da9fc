{{- with .Values.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: zonewatch
  namespace: {{ $.Release.Namespace }}
  labels: {{- toYaml (merge (include "zonewatch.labels" $ | fromYaml) .labels) | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "zonewatch.selector" "controller" | nindent 6 }}
  endpoints:
    - port: web
      interval: {{ .interval }}
      scheme: {{ if $.Values.tls.existingSecret }}https{{ else }}http{{ end }}
      # The label `zone` names the zone that is judged, not the one where the replica runs.
      honorLabels: true
      {{- with .tlsConfig }}
      tlsConfig: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: zonewatch
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml (merge (include "zonewatch.labels" . | fromYaml) .Values.prometheusRule.labels) | nindent 4 }}
spec: {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
