{{- if include "zonewatch.enabled" (list . "agents") }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: zonewatch-agent-settings
  namespace: {{ .Release.Namespace }}
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
data:
  {{ include "zonewatch.settingsChecksum" (include "zonewatch.agents.settings" .) }}: ""
  settings.yaml: | {{- include "zonewatch.agents.settings" . | nindent 4 }}
{{- end }}
