{{- if and .Values.shiftWatchdog.enabled (include "zonewatch.acts" (list . "shift")) }}
# Kubernetes restores a shifted slice only when its Service next changes. If every replica is gone,
# this does it sooner.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: zonewatch-shift-watchdog
  namespace: {{ .Release.Namespace }}
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
spec:
  schedule: {{ .Values.shiftWatchdog.schedule | quote }}
  # A run on a node that is cut off never ends, and must not hold up the next.
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 0
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels: {{- include "zonewatch.selector" "shift-watchdog" | nindent 12 }}
          annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp}
        spec:
          {{- include "zonewatch.pod" . | nindent 10 }}
          serviceAccountName: zonewatch
          restartPolicy: Never
          containers:
            - name: watchdog
              {{- include "zonewatch.container" . | nindent 14 }}
              # Without the settings file, which may be why no replica starts.
              args: [shift, --restore-abandoned, --namespace={{ .Release.Namespace }}]
              resources: {{- toYaml .Values.resources | nindent 16 }}
              volumeMounts: [{name: tmp, mountPath: /tmp}]
          volumes: [{name: tmp, emptyDir: {}}]
{{- end }}
