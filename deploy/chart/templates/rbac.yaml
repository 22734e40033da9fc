{{- $needed := include "zonewatch.permissions" . | fromYaml }}
{{- if $needed.Error }}{{ fail $needed.Error }}{{ end }}
{{- $cluster := concat $needed.cluster .Values.extraRules }}
{{- include "zonewatch.account" (dict "root" . "name" "zonewatch" "cluster" $cluster "namespace" $needed.namespace) }}
---
# Bind this to whoever may read /v1.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonewatch-viewer
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
rules:
  - {apiGroups: [zonewatch.io], resources: [zonehealths], verbs: [get, list, watch]}
  - {apiGroups: [zonewatch.io], resources: [reports], verbs: [get]}
