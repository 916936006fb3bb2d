{{- if ne .Values.mode "target" }}
{{- $hosted := eq .Values.mode "hosted" }}
apiVersion: apps/v1
kind: Deployment
{{ include "agent.ownMetadata" (dict "root" . "suffix" "") }}
spec:
  replicas: 1
  # Two pods would share one identity and one state volume.
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "agent.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "agent.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      # Service links would set variables that start with MUSTER_HUB.
      enableServiceLinks: false
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: agent
          image: "{{ required "set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args:
            - agent
            - {{ required "set hub to the hub's HOST:PORT" .Values.hub | print "--hub=" | quote }}
            - --identity-secret={{ .Release.Namespace }}/{{ .Release.Name }}-identity
            - --http-listen={{ .Values.listenAddress }}:8080
            - --log-format=json
            {{- if $hosted }}
            - --targets=/etc/muster
            {{- range .Values.hosted.allowExec }}
            - {{ print "--allow-exec=" . | quote }}
            {{- end }}
            {{- else }}
            - --join-file=/etc/muster/join-token
            {{- end }}
            {{- if eq .Values.mode "scoped" }}
            - --scope-roll={{ required "set scoped.roll" .Values.scoped.roll }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: MUSTER_STATE_DIR
              value: /var/lib/muster/state
            - name: MUSTER_LOG
              value: {{ .Values.logLevel | quote }}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: state
              mountPath: /var/lib/muster
            - name: credentials
              mountPath: /etc/muster
              readOnly: true
      volumes:
        - name: state
          {{- with .Values.stateClaim }}
          persistentVolumeClaim:
            claimName: {{ . | quote }}
          {{- else }}
          # In memory, since policies may hold Secrets.
          emptyDir:
            medium: Memory
          {{- end }}
        - name: credentials
          secret:
            defaultMode: 0440
            {{- if $hosted }}
            secretName: {{ required "set hosted.targetsSecret" .Values.hosted.targetsSecret | quote }}
            {{- else }}
            secretName: {{ .Values.joinTokenSecret | default (print .Release.Name "-join") | quote }}
            # The token may be deleted once it is used.
            optional: true
            {{- end }}
{{- end }}
