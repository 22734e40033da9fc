{{- $secret := include "zonewatch.settingsAreSecret" . }}
apiVersion: v1
kind: {{ if $secret }}Secret{{ else }}ConfigMap{{ end }}
metadata:
  name: zonewatch-settings
  namespace: {{ .Release.Namespace }}
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
data:
  {{ include "zonewatch.settingsChecksum" (include "zonewatch.settings" .) }}: ""
  {{- if $secret }}
  settings.yaml: {{ include "zonewatch.settings" . | b64enc }}
  {{- else }}
  settings.yaml: | {{- include "zonewatch.settings" . | nindent 4 }}
  {{- end }}
