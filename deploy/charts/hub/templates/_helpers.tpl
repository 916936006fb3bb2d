{{/* Names are fixed, as the hub's Lease and state are: a namespace holds one hub. */}}
{{- define "hub.labels" -}}
app.kubernetes.io/name: muster-hub
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* Takes the root, a namespace ("" for the whole cluster), a name and rules. */}}
{{- define "hub.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range $binding := list false true }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ if $binding }}Binding{{ end }}
metadata:
  name: muster-hub:{{ $.root.Release.Namespace }}:{{ $.name }}
  {{- with $.namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "hub.labels" $.root | nindent 4 }}
{{- if $binding }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: muster-hub:{{ $.root.Release.Namespace }}:{{ $.name }}
subjects:
  - kind: ServiceAccount
    name: muster-hub
    namespace: {{ $.root.Release.Namespace | quote }}
{{- else }}
rules: {{- $.rules | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
