{{/* Most of these take (list $ COMPONENT ...). */}}

{{- define "hub.selector" -}}
app.kubernetes.io/name: feddag-hub
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with index . 1 }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* Ends within `labels`, so that a caller can add more. */}}
{{- define "hub.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "hub.identity" . }}
{{- end }}

{{/* The same, for what Grafana's sidecar must find. */}}
{{- define "hub.grafanaMetadata" -}}
{{- $ := first . -}}
namespace: {{ $.Values.monitoring.grafanaNamespace | default $.Release.Namespace | quote }}
{{ include "hub.identity" . }}
{{- end }}

{{- define "hub.identity" -}}
{{- $ := first . -}}
name: {{ $.Release.Name }}-{{ index . 1 }}
labels:
  {{- include "hub.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{- define "hub.secretName" -}}
{{ .Values.existingSecret | default (printf "%s-secrets" .Release.Name) }}
{{- end }}

{{/* Changes exactly when the certificates must be issued anew. */}}
{{- define "hub.certificates" -}}
{{ list .Values.gateway.host .Values.gateway.extraHosts (toString .Values.certificates.renewal) | toJson | sha256sum }}
{{- end }}

{{/* (list $ USER) */}}
{{- define "hub.pod" -}}
{{- $ := first . -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- with index $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "hub.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "hub.server" -}}
{{- $repository := required "set image.repository to where you pushed the server image" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "hub.confined" . }}
{{- end }}

{{/* A port that listens only once its program is ready. */}}
{{- define "hub.portProbes" -}}
startupProbe: {tcpSocket: {port: {{ . }}}, periodSeconds: 3, failureThreshold: 100}
readinessProbe: {tcpSocket: {port: {{ . }}}, timeoutSeconds: 5}
livenessProbe: {tcpSocket: {port: {{ . }}}, timeoutSeconds: 5, failureThreshold: 6}
{{- end }}

{{/* (list $ KEY...): a volume with these keys of the Secret, and no others. */}}
{{- define "hub.secrets" -}}
secret:
  secretName: {{ include "hub.secretName" (first .) | quote }}
  defaultMode: 288  # 0440
  items:
    {{- range rest . }}
    - {key: {{ . }}, path: {{ . }}}
    {{- end }}
{{- end }}

{{- define "hub.env" -}}
{{- range $name, $value := . }}
- {name: {{ $name | quote }}, value: {{ $value | quote }}}
{{- end }}
{{- end }}

{{/* (list $ SIZE) */}}
{{- define "hub.storage" -}}
accessModes: [ReadWriteOnce]
resources: {requests: {storage: {{ last . }}}}
{{- with (first .).Values.storageClass }}
storageClassName: {{ . | quote }}
{{- end }}
{{- end }}

{{/* (list $ COMPONENT SIZE) */}}
{{- define "hub.claim" -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "hub.metadata" . | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  {{- include "hub.storage" . | nindent 2 }}
{{- end }}

{{/* (list $ COMPONENT PORT) */}}
{{- define "hub.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "hub.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "hub.selector" . | nindent 4 }}
  ports:
    - {name: {{ index . 1 }}, port: {{ last . }}}
{{- end }}

{{- define "hub.databaseUrl" -}}
{{- if .Values.postgres.bundled -}}
postgresql://feddag@{{ .Release.Name }}-postgres:5432/feddag
{{- else -}}
{{ required "set externalDatabase.url, or postgres.bundled" .Values.externalDatabase.url }}
{{- end -}}
{{- end }}

{{- define "hub.databaseEnv" -}}
- {name: FEDDAG_DATABASE_URL, value: {{ include "hub.databaseUrl" . | quote }}}
{{- $key := ternary "database-password" .Values.externalDatabase.passwordKey .Values.postgres.bundled }}
- {name: FEDDAG_DATABASE_PASSWORD_FILE, value: {{ print "/database/" $key | quote }}}
{{- end }}

{{/* HOST:PORT, as sites reach the gateway. */}}
{{- define "hub.address" -}}
{{- $host := required "set gateway.host to the name by which sites reach the hub" .Values.gateway.host -}}
{{ ternary (printf "[%s]" $host) $host (contains ":" $host) }}:{{ .Values.gateway.port }}
{{- end }}
