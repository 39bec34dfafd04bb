{{- define "site.selector" -}}
app.kubernetes.io/name: feddag-site
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "site.metadata" -}}
name: {{ .Release.Name }}-site
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "site.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "site.container" -}}
{{- $repository := required "set image.repository to where you pushed the client image" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources: {{ toJson .Values.resources }}
env:
  - {name: FEDDAG_HUB, value: {{ required "set hub.address, as by --values kit/values.yaml" .Values.hub.address | quote }}}
  - {name: FEDDAG_CA_FILE, value: /kit/ca.crt}
  - {name: FEDDAG_POLICY_FILE, value: /kit/policy.toml}
  - {name: FEDERATED_DATA_PATH, value: {{ required "set data.file to the table's path within its volume" .Values.data.file | print "/data/" | quote }}}
  {{- if .Values.existingSecret }}
  - {name: FEDDAG_KEY_FILE, value: /key/node.key}
  {{- end }}
  {{- with .Values.proxy }}
  - {name: HTTPS_PROXY, value: {{ . | quote }}}
  {{- end }}
volumeMounts:
  - {name: data, mountPath: /data, readOnly: true}
  - {name: kit, mountPath: /kit, readOnly: true}
  - {name: state, mountPath: /var/lib/feddag}
  - {name: tmp, mountPath: /tmp}
  {{- if .Values.existingSecret }}
  - {name: key, mountPath: /key, readOnly: true}
  {{- end }}
{{- end }}
