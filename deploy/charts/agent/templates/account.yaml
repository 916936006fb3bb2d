apiVersion: v1
kind: ServiceAccount
{{ include "agent.ownMetadata" (dict "root" . "suffix" "") }}
{{- if ne .Values.mode "target" }}
---
# The agent fills it, so that a rescheduled pod needs no new token. Shipping it empty spares the
# agent the right to create Secrets.
apiVersion: v1
kind: Secret
{{ include "agent.ownMetadata" (dict "root" . "suffix" "-identity") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "agent.ownMetadata" (dict "root" . "suffix" "-identity") }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .Release.Name }}-identity]
    verbs: [get, patch]
{{- include "agent.binding" (dict "root" . "kind" "Role" "name" (print .Release.Name "-identity") "namespace" .Release.Namespace) }}
{{- end }}
{{- with .Values.joinToken }}
---
apiVersion: v1
kind: Secret
{{ include "agent.ownMetadata" (dict "root" $ "suffix" "-join") }}
data:
  join-token: {{ b64enc . }}
{{- end }}
