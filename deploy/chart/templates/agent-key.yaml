{{- if and (include "zonewatch.enabled" (list . "agents")) (not .Values.agent.existingSecret) }}
{{- $installed := lookup "v1" "Secret" .Release.Namespace "zonewatch-agent-key" }}
apiVersion: v1
kind: Secret
metadata:
  name: zonewatch-agent-key
  namespace: {{ .Release.Namespace }}
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
data:
  key: {{ dig "data" "key" (randAlphaNum 48 | b64enc) $installed | quote }}
{{- end }}
