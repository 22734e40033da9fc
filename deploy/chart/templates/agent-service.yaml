{{- if include "zonewatch.enabled" (list . "agents") }}
# An agent finds its first replica here. That one names the others.
apiVersion: v1
kind: Service
metadata:
  name: zonewatch-mesh
  namespace: {{ .Release.Namespace }}
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
spec:
  selector: {{- include "zonewatch.selector" "controller" | nindent 4 }}
  ports:
    - name: agent-calls
      port: {{ include "zonewatch.agents.setting" (list . "controller-port" 7947) }}
      targetPort: agent-calls
{{- end }}
