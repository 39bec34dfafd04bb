{{- if .Values.postgres.bundled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hub.metadata" (list $ "postgres") | nindent 2 }}
data:
  {{- (.Files.Glob "files/postgres/init.sql").AsConfig | nindent 2 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "hub.metadata" (list $ "postgres") | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ .Release.Name }}-postgres
  selector:
    matchLabels:
      {{- include "hub.selector" (list $ "postgres") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hub.selector" (list $ "postgres") | nindent 8 }}
    spec:
      {{- include "hub.pod" (list $ 999) | nindent 6 }}
      containers:
        - name: postgres
          image: {{ .Values.postgres.image | quote }}
          {{- include "hub.confined" . | nindent 10 }}
          env:
            - {name: POSTGRES_PASSWORD_FILE, value: /secrets/postgres-password}
            # Postgres must own its folder, and a volume's top belongs to root.
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
          ports:
            - {containerPort: 5432}
          # No liveness probe: it would cut a long recovery short.
          readinessProbe:
            exec: {command: [pg_isready, -h, 127.0.0.1, -U, postgres]}
            timeoutSeconds: 5
          resources: {{ toJson .Values.postgres.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: init, mountPath: /docker-entrypoint-initdb.d, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: sockets, emptyDir: {}}
        - {name: init, configMap: {name: {{ .Release.Name }}-postgres}}
        - name: secrets
          {{- include "hub.secrets" (list $ "postgres-password" "database-password") | nindent 10 }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        {{- include "hub.storage" (list $ .Values.postgres.size) | nindent 8 }}
---
{{ include "hub.service" (list $ "postgres" 5432) }}
{{- end }}
