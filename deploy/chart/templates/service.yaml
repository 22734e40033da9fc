apiVersion: v1
kind: Service
metadata:
  name: zonewatch
  namespace: {{ .Release.Namespace }}
  labels: {{- include "zonewatch.selector" "controller" | nindent 4 }}
spec:
  selector: {{- include "zonewatch.selector" "controller" | nindent 4 }}
  ports:
    - {name: web, port: 8080, targetPort: web}
