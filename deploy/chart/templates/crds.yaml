{{- /* Helm never upgrades what lies in crds/, so these are templates. */}}
{{- range $path, $_ := .Files.Glob "crds-source/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
