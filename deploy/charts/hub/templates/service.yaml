apiVersion: v1
kind: Service
metadata:
  name: muster-hub
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hub.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "hub.labels" . | nindent 4 }}
    # The replica that holds the Lease gives itself this label.
    muster.dev/leader: "true"
  ports:
    - name: grpc
      port: {{ .Values.service.port }}
      targetPort: grpc
