apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hub.metadata" (list $ "api") | nindent 2 }}
spec:
  replicas: {{ .Values.api.replicas }}
  selector:
    matchLabels:
      {{- include "hub.selector" (list $ "api") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hub.selector" (list $ "api") | nindent 8 }}
    spec:
      {{- include "hub.pod" (list $ 10001) | nindent 6 }}
      # Not a hook, which would have to run before the bundled Postgres exists.
      initContainers:
        - name: migrate
          {{- include "hub.server" . | nindent 10 }}
          args: [feddag, migrate, --wait, "300"]
          env:
            {{- include "hub.databaseEnv" . | nindent 12 }}
            {{- if or .Values.postgres.bundled .Values.externalDatabase.createReader }}
            - {name: FEDDAG_READER_PASSWORD_FILE, value: /secrets/reader-password}
            {{- end }}
          resources: {{ toJson .Values.api.resources }}
          volumeMounts:
            - {name: reader, mountPath: /secrets, readOnly: true}
            - {name: database, mountPath: /database, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: api
          {{- include "hub.server" . | nindent 10 }}
          args: [feddag, serve]
          env:
            {{- include "hub.databaseEnv" . | nindent 12 }}
            - {name: FEDDAG_SUPERLINK, value: "{{ .Release.Name }}-superlink:9443"}
            - {name: FEDDAG_CA_FILE, value: /secrets/ca.crt}
            - {name: FEDDAG_ADMIN_TOKEN_FILE, value: /secrets/admin-token}
            - {name: FEDDAG_EXECUTOR_SECRET_FILE, value: /secrets/executor-secret}
            - {name: FEDDAG_METRICS_TOKEN_FILE, value: /secrets/metrics-token}
            # For `feddag hub` and `feddag runs` under `kubectl exec`.
            - {name: FEDDAG_URL, value: "http://127.0.0.1:8000"}
            - {name: FEDDAG_TOKEN_FILE, value: /secrets/admin-token}
            - {name: FEDDAG_HUB, value: {{ include "hub.address" . | quote }}}
            {{- include "hub.env" .Values.api.env | nindent 12 }}
          ports:
            - {containerPort: 8000}
          startupProbe: {httpGet: {path: /healthz, port: 8000}, periodSeconds: 3, failureThreshold: 100}
          readinessProbe: {httpGet: {path: /readyz, port: 8000}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: 8000}, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{ toJson .Values.api.resources }}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: database, mountPath: /database, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: secrets
          {{- include "hub.secrets" (list $ "ca.crt" "gateway.pem" "superlink.pem" "admin-token" "executor-secret" "metrics-token") | nindent 10 }}
        - name: reader
          {{- include "hub.secrets" (list $ "reader-password") | nindent 10 }}
        - name: database
          {{- if .Values.postgres.bundled }}
          {{- include "hub.secrets" (list $ "database-password") | nindent 10 }}
          {{- else }}
          secret:
            secretName: {{ required "set externalDatabase.existingSecret" .Values.externalDatabase.existingSecret | quote }}
            defaultMode: 288  # 0440
          {{- end }}
---
{{ include "hub.service" (list $ "api" 8000) }}
