{{- $scheme := ternary "HTTPS" "HTTP" (not (empty .Values.tls.existingSecret)) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: zonewatch
  namespace: {{ .Release.Namespace }}
  labels: {{- include "zonewatch.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # With one replica in a zone that is cut off, a rollout must still be able to move.
    rollingUpdate: {maxSurge: 1, maxUnavailable: {{ if gt (int .Values.replicas) 1 }}1{{ else }}0{{ end }}}
  selector:
    matchLabels: {{- include "zonewatch.selector" "controller" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "zonewatch.selector" "controller" | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        {{- $given := .Values.podAnnotations | default dict }}
        {{- $disposable := "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" }}
        {{- $volumes := printf "state,tmp,%s" (get $given $disposable) | nospace | splitList "," }}
        {{- toYaml (merge (dict $disposable ($volumes | compact | uniq | join ",")) $given) | nindent 8 }}
    spec:
      {{- include "zonewatch.pod" . | nindent 6 }}
      serviceAccountName: zonewatch
      priorityClassName: {{ include "zonewatch.priorityClass" . }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- range $key, $rule := dict "topology.kubernetes.io/zone" .Values.zoneSpread "kubernetes.io/hostname" "ScheduleAnyway" }}
        - topologyKey: {{ $key }}
          whenUnsatisfiable: {{ $rule }}
          maxSkew: 1
          # A lost zone is tainted, and then no longer counts as a place to spread to.
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "zonewatch.selector" "controller" | nindent 14 }}
        {{- end }}
      containers:
        - name: zonewatch
          {{- include "zonewatch.container" . | nindent 10 }}
          args: [run, -o, jsonl]
          env:
            {{- include "zonewatch.settingsEnv" . | nindent 12 }}
            - {name: ZONEWATCH_STATE_DIR, value: /var/lib/zonewatch}
            - {name: ZONEWATCH_HA__ENABLED, value: "true"}
            - name: ZONEWATCH_HA__IDENTITY
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: ZONEWATCH_HA__NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: ZONEWATCH_HA__ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- if .Values.tls.existingSecret }}
            - {name: ZONEWATCH_WEB__TLS__CERT_FILE, value: /etc/zonewatch/tls/tls.crt}
            - {name: ZONEWATCH_WEB__TLS__KEY_FILE, value: /etc/zonewatch/tls/tls.key}
            {{- end }}
            {{- if include "zonewatch.admission.served" . }}
            - {name: ZONEWATCH_GATE__ADMISSION__PORT, value: "{{ include "zonewatch.admission.port" . }}"}
            {{- end }}
            {{- with include "zonewatch.additions" (list . "env") }}{{ trim . | nindent 12 }}{{ end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: web, containerPort: 8080}
            {{- if include "zonewatch.admission.served" . }}
            - {name: admission, containerPort: {{ include "zonewatch.admission.port" . }}}
            {{- end }}
            {{- with include "zonewatch.additions" (list . "ports") }}{{ trim . | nindent 12 }}{{ end }}
          startupProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            {{- include "zonewatch.settingsMount" . | nindent 12 }}
            - {name: state, mountPath: /var/lib/zonewatch}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.existingSecret }}
            - {name: secrets, mountPath: /etc/zonewatch/secrets, readOnly: true}
            {{- end }}
            {{- if .Values.tls.existingSecret }}
            - {name: tls, mountPath: /etc/zonewatch/tls, readOnly: true}
            {{- end }}
            {{- with include "zonewatch.additions" (list . "mounts") }}{{ trim . | nindent 12 }}{{ end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        {{- include "zonewatch.settingsVolume" . | nindent 8 }}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- with .Values.existingSecret }}
        - {name: secrets, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.tls.existingSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with include "zonewatch.additions" (list . "volumes") }}{{ trim . | nindent 8 }}{{ end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
