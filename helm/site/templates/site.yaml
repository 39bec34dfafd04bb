{{- if eq (empty .Values.data.existingClaim) (empty .Values.data.volume) }}
{{- fail "set one of data.existingClaim and data.volume to the volume that holds the table" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "site.metadata" . | nindent 2 }}
spec:
  # A key admits one node at a time.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "site.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "site.selector" . | nindent 8 }}
      annotations:
        feddag/authority: {{ sha256sum .Values.hub.caCertificate | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        {{- with .Values.data.groups }}
        supplementalGroups: {{ toJson . }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      initContainers:
        - name: key
          {{- include "site.container" . | nindent 10 }}
          args: [feddag, site, key]
      containers:
        - name: site
          {{- include "site.container" . | nindent 10 }}
          args: [feddag, site, run]
          startupProbe:
            exec: {command: [feddag, site, health, --live]}
            timeoutSeconds: 15
            failureThreshold: 60
          readinessProbe:
            exec: {command: [feddag, site, health]}
            timeoutSeconds: 15
            periodSeconds: 30
          livenessProbe:
            exec: {command: [feddag, site, health, --live]}
            timeoutSeconds: 15
            periodSeconds: 60
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: kit, configMap: {name: {{ .Release.Name }}-site}}
        - name: state
          persistentVolumeClaim:
            claimName: {{ .Values.state.existingClaim | default (print .Release.Name "-site") | quote }}
        - name: data
          {{- with .Values.data.existingClaim }}
          # Read-only here too, or the kubelet would give the hospital's files to fsGroup.
          persistentVolumeClaim: {claimName: {{ . | quote }}, readOnly: true}
          {{- end }}
          {{- with .Values.data.volume }}
          {{- toYaml . | nindent 10 }}
          {{- end }}
        {{- with .Values.existingSecret }}
        - name: key
          secret:
            secretName: {{ . | quote }}
            defaultMode: 288  # 0440
        {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "site.metadata" . | nindent 2 }}
data:
  ca.crt: {{ required "set hub.caCertificate, as by --values kit/values.yaml" .Values.hub.caCertificate | quote }}
  policy.toml: {{ .Values.policy | quote }}
{{- if not .Values.state.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "site.metadata" . | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ .Values.state.size }}}}
  {{- with .Values.state.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
{{- end }}
