{{- if ne .Values.mode "hosted" }}
{{- $rbac := .Values.rbac }}
{{- if and $rbac.clusterAdmin $rbac.readOnly }}
{{- fail "rbac.clusterAdmin and rbac.readOnly exclude each other" }}
{{- end }}
{{- $prefix := printf "%s:%s" .Release.Name .Release.Namespace }}
{{- $role := ternary "cluster-admin" (print $prefix ":objects") $rbac.clusterAdmin }}
{{- $binding := dict "root" . "kind" "ClusterRole" "role" $role "name" (print $prefix (ternary ":admin" ":objects" $rbac.clusterAdmin)) }}
{{- if not $rbac.clusterAdmin }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "agent.metadata" (dict "root" . "name" $role) }}
rules:
  {{- if ne .Values.mode "scoped" }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  {{- end }}
  {{- range $rbac.objects }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [get, list, watch{{ if not $rbac.readOnly }}, create, update, delete{{ end }}]
  {{- end }}
  {{- if and $rbac.bindableRoles (not $rbac.readOnly) }}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: {{ toJson $rbac.bindableRoles }}
    verbs: [bind]
  {{- end }}
  {{- range $rbac.extraRules }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
{{- if eq .Values.mode "scoped" }}
{{- range .Values.scoped.namespaces }}
{{- include "agent.binding" (set $binding "namespace" .) }}
{{- end }}
{{- else }}
{{- include "agent.binding" $binding }}
{{- end }}
{{- end }}
