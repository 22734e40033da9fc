{{/* The controllers' settings file: `settings`, and what other values add to it. */}}
{{- define "zonewatch.settings" -}}
{{- $settings := deepCopy .Values.settings }}
{{- with .Values.slackUrl }}
{{- $others := dig "sinks" "webhooks" list $settings | default list }}
{{- $webhooks := append $others (dict "name" "slack" "format" "slack" "url" .) }}
{{- $_ := mergeOverwrite $settings (dict "sinks" (dict "webhooks" $webhooks)) }}
{{- end }}
{{- if .Values.hostNetwork }}
{{- /* That port asks for no token, and the node's loopback is not ours alone. */}}
{{- $_ := unset $settings.web "local-port" }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{- define "zonewatch.settingsEnv" -}}
- {name: ZONEWATCH_CONFIG, value: /etc/zonewatch/settings/settings.yaml}
- {name: ZONEWATCH_KUBERNETES__NAMESPACE, value: {{ .Release.Namespace | quote }}}
{{- end }}

{{- define "zonewatch.settingsMount" -}}
- {name: settings, mountPath: /etc/zonewatch/settings, readOnly: true}
{{- end }}

{{/* Settings that may hold a credential, as URLs and free-form options do, go into a Secret. */}}
{{- define "zonewatch.settingsAreSecret" -}}
{{- $credential := `"([a-z-]*-)?(password|secrets?|token|keys?|url|proxy|headers|options|nodes|plugins)":` }}
{{- if regexMatch $credential (include "zonewatch.settings" . | fromYaml | toJson) }}true{{ end }}
{{- end }}

{{- define "zonewatch.settingsVolume" -}}
- name: settings
  {{- if include "zonewatch.settingsAreSecret" . }}
  secret:
    secretName: zonewatch-settings
  {{- else }}
  configMap:
    name: zonewatch-settings
  {{- end }}
    {{- include "zonewatch.settingsItems" (include "zonewatch.settings" .) | nindent 4 }}
{{- end }}

{{- define "zonewatch.agents.settingsVolume" -}}
- name: settings
  configMap:
    name: zonewatch-agent-settings
    {{- include "zonewatch.settingsItems" (include "zonewatch.agents.settings" .) | nindent 4 }}
{{- end }}

{{/*
Takes settings as text. Gives the name of an empty key that is stored beside them. Pods mount it, so
new settings roll them, and a kubelet that still caches the old ones cannot start a new pod on those.
*/}}
{{- define "zonewatch.settingsChecksum" -}}
checksum-{{ sha256sum . | trunc 16 }}
{{- end }}

{{- define "zonewatch.settingsItems" -}}
items:
  - {key: settings.yaml, path: settings.yaml}
  - {key: {{ include "zonewatch.settingsChecksum" . }}, path: checksum}
{{- end }}
