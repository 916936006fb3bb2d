{{- define "agent.labels" -}}
app.kubernetes.io/name: muster-agent
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* Takes the root, a name and a namespace ("" for the whole cluster). */}}
{{- define "agent.metadata" -}}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "agent.labels" .root | nindent 4 }}
{{- end }}

{{/* Takes the root and a suffix for the release's name. */}}
{{- define "agent.ownMetadata" -}}
{{- include "agent.metadata" (dict "root" .root "name" (print .root.Release.Name .suffix) "namespace" .root.Release.Namespace) }}
{{- end }}

{{/* Takes what agent.metadata does, and the role's kind. The role has the binding's name unless `role` is given. */}}
{{- define "agent.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
{{ include "agent.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .role | default .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .root.Release.Name }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
