apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster-hub
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hub.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "hub.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hub.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: muster-hub
      # Service links would set variables that start with MUSTER_HUB.
      enableServiceLinks: false
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "hub.labels" . | nindent 14 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: hub
          image: "{{ required "set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args:
            - hub
            - --store=kubernetes
            - --namespace={{ .Release.Namespace }}
            - --trusted-namespaces={{ prepend .Values.trustedNamespaces .Release.Namespace | uniq | join "," }}
            - --listen={{ .Values.listenAddress }}:7443
            - --http-listen={{ .Values.listenAddress }}:8080
            - --log-format=json
            {{- range prepend .Values.advertise (printf "muster-hub.%s.svc" .Release.Namespace) }}
            - {{ print "--advertise=" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # A variable, so that `kubectl exec … muster` finds the hub too.
            - name: MUSTER_STATE_DIR
              value: /var/lib/muster/state
            - name: MUSTER_LOG
              value: {{ .Values.logLevel | quote }}
            - name: MUSTER_POD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          ports:
            - name: grpc
              containerPort: 7443
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /readyz: a waiting replica must count as available, or no rollout would finish.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: state
              mountPath: /var/lib/muster
      volumes:
        - name: state
          emptyDir:
            medium: Memory
