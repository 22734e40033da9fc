apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: zonewatch
  namespace: {{ .Release.Namespace }}
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "zonewatch.selector" "controller" | nindent 6 }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: zonewatch
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
value: 1000000000
description: zonewatch must keep its place when a lost zone's pods crowd into the others.
{{- end }}
