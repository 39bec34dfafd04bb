apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hub.metadata" (list $ "executor") | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "hub.selector" (list $ "executor") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hub.selector" (list $ "executor") | nindent 8 }}
    spec:
      {{- include "hub.pod" (list $ 10001) | nindent 6 }}
      containers:
        - name: executor
          {{- include "hub.server" . | nindent 10 }}
          args:
            - feddag
            - hub
            - executor
            - --runtime-api-address={{ .Release.Name }}-superlink:9443
            - --root-certificates=/secrets/ca.crt
            - --superexec-auth-secret-file=/secrets/superexec-secret
            - --health-server-address=0.0.0.0:9444
          env:
            - {name: FEDDAG_API_URL, value: "http://{{ .Release.Name }}-api:8000"}
            - {name: FEDDAG_EXECUTOR_SECRET_FILE, value: /secrets/executor-secret}
            {{- if .Values.results.enabled }}
            - {name: OUTPUT_DIR, value: /results}
            {{- end }}
            {{- if .Values.truth.configMap }}
            - {name: TRUE_DAG_PATH, value: {{ print "/truth/" .Values.truth.key | quote }}}
            {{- end }}
            {{- include "hub.env" .Values.executor.env | nindent 12 }}
          {{- include "hub.portProbes" 9444 | nindent 10 }}
          resources: {{ toJson .Values.executor.resources }}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.results.enabled }}
            - {name: results, mountPath: /results}
            {{- end }}
            {{- if .Values.truth.configMap }}
            - {name: truth, mountPath: /truth, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: secrets
          {{- include "hub.secrets" (list $ "ca.crt" "executor-secret" "superexec-secret") | nindent 10 }}
        {{- if .Values.results.enabled }}
        - name: results
          persistentVolumeClaim:
            claimName: {{ .Values.results.existingClaim | default (print .Release.Name "-results") | quote }}
        {{- end }}
        {{- with .Values.truth.configMap }}
        - {name: truth, configMap: {name: {{ . | quote }}}}
        {{- end }}
{{- if and .Values.results.enabled (not .Values.results.existingClaim) }}
---
{{ include "hub.claim" (list $ "results" .Values.results.size) }}
{{- end }}
