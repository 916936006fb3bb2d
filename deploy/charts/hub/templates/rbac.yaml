{{- define "hub.documentRules" }}
{{- $groups := dict
  "policy.open-cluster-management.io" (list "configurationpolicies" "policies" "policysets" "placementbindings")
  "cluster.open-cluster-management.io" (list "managedclusters" "managedclustersets" "managedclustersetbindings" "placements")
  "apps.open-cluster-management.io" (list "placementrules")
  "muster.dev" (list "memberrolls" "waivers")
  "maistra.io" (list "servicemeshmemberrolls") }}
{{- range $group, $plurals := $groups }}
- apiGroups: [{{ $group }}]
  resources: [{{ join ", " $plurals }}]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [{{ $group }}]
  resources: [{{ join "/status, " $plurals }}/status]
  verbs: [patch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [{{ join (printf ".%s, " $group) $plurals }}.{{ $group }}]
  verbs: [get]
{{- end }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}

{{- define "hub.stateRules" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [muster-hub]
  verbs: [get, update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, create, update]
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{- end }}

{{- define "hub.templateRules" }}
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, list, watch{{ if .writable }}, create, update, delete{{ end }}]
{{- end }}

{{- define "hub.accountRules" }}
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [{{ .name | quote }}]
  verbs: [impersonate]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster-hub
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hub.labels" . | nindent 4 }}
{{- include "hub.grant" (dict "root" . "namespace" "" "name" "documents" "rules" (include "hub.documentRules" .)) }}
{{- include "hub.grant" (dict "root" . "namespace" .Release.Namespace "name" "state" "rules" (include "hub.stateRules" .)) }}
{{- range prepend .Values.hubTemplates.namespaces .Release.Namespace | uniq }}
{{- include "hub.grant" (dict "root" $ "namespace" . "name" "templates" "rules" (include "hub.templateRules" $.Values.hubTemplates)) }}
{{- end }}
{{- range .Values.hubTemplates.serviceAccounts }}
{{- include "hub.grant" (dict "root" $ "namespace" .namespace "name" (print "as:" .name) "rules" (include "hub.accountRules" .)) }}
{{- end }}
