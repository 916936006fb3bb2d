{{- if ne .Values.mode "hosted" }}
{{- $rbac := .Values.rbac }}
{{- $prefix := printf "%s:%s" .Release.Name .Release.Namespace }}
{{- $role := ternary "cluster-admin" (print $prefix ":objects") $rbac.clusterAdmin }}
{{- $binding := dict "root" . "kind" "ClusterRole" "role" $role "name" (print $prefix (ternary ":admin" ":objects" $rbac.clusterAdmin)) }}
{{- if not $rbac.clusterAdmin }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "agent.metadata" (dict "root" . "name" $role) }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [clusterclaims]
    verbs: [get, list, watch]
  {{- range $rbac.objects }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [get, list, watch, create, update, delete]
  {{- end }}
  {{- if $rbac.bindableRoles }}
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
{{- if .Values.scoped.listNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "agent.metadata" (dict "root" . "name" (print $prefix ":namespaces")) }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
{{- include "agent.binding" (dict "root" . "kind" "ClusterRole" "name" (print $prefix ":namespaces")) }}
{{- end }}
{{- else }}
{{- include "agent.binding" $binding }}
{{- end }}
{{- end }}
