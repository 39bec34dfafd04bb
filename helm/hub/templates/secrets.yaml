{{- $readerPassword := "${FEDDAG_READER_PASSWORD}" }}
{{- if not .Values.existingSecret }}
{{- /* Whatever the cluster's Secret holds already stays as it is. */}}
{{- $old := lookup "v1" "Secret" .Release.Namespace (include "hub.secretName" .) }}
{{- $data := $old.data | default dict }}
{{- range list "admin-token" "database-password" "executor-secret" "metrics-token" "postgres-password" "reader-password" "superexec-secret" }}
  {{- if not (hasKey $data .) }}
    {{- $_ := set $data . (randAlphaNum 48 | b64enc) }}
  {{- end }}
{{- end }}
{{- if not (hasKey $data "ca.crt") }}
  {{- $authority := genCA "FedDAG hub authority" 3650 }}
  {{- $_ := set $data "ca.crt" (b64enc $authority.Cert) }}
  {{- $_ := set $data "ca.key" (b64enc $authority.Key) }}
{{- end }}
{{- $stamp := include "hub.certificates" . }}
{{- $end := dig "metadata" "annotations" "feddag/certificates-end" "" $old }}
{{- if ne $stamp (dig "metadata" "annotations" "feddag/certificates" "" $old) }}
  {{- $days := 825 }}
  {{- $end = now | dateModify (printf "%dh" (mul 24 $days)) | date "2006-01-02" }}
  {{- $authority := buildCustomCert (get $data "ca.crt") (get $data "ca.key") }}
  {{- $gateway := prepend .Values.gateway.extraHosts .Values.gateway.host | compact }}
  {{- range $name, $hosts := dict "gateway" $gateway "superlink" (list "superlink") }}
    {{- $addresses := list }}
    {{- $names := list (printf "%s-%s" $.Release.Name $name) }}
    {{- range $hosts }}
      {{- if regexMatch "^[0-9.]+$|:" . }}
        {{- $addresses = append $addresses . }}
      {{- else }}
        {{- $names = append $names . }}
      {{- end }}
    {{- end }}
    {{- $issued := genSignedCert "FedDAG hub" $addresses $names $days $authority }}
    {{- $_ := set $data (print $name ".pem") (b64enc $issued.Cert) }}
    {{- $_ := set $data (print $name ".key") (b64enc $issued.Key) }}
  {{- end }}
{{- end }}
{{- $readerPassword = get $data "reader-password" | b64dec }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "hub.metadata" (list $ "secrets") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    feddag/certificates: {{ $stamp | quote }}
    feddag/certificates-end: {{ $end | quote }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}

{{- /* Here, since no other file can see a password that was generated in this render. */}}
{{- if .Values.monitoring.dashboards }}
{{- $source := first (.Files.Get "files/grafana/provisioning/datasources/feddag.yaml" | fromYaml).datasources }}
{{- $url := include "hub.databaseUrl" . | urlParse }}
{{- if .Values.postgres.bundled }}
  {{- $_ := set $source "url" (printf "%s.%s.svc:5432" $url.hostname .Release.Namespace) }}
{{- else }}
  {{- $_ := set $source "url" $url.host }}
  {{- $_ := set $source.jsonData "database" (trimPrefix "/" $url.path) }}
  {{- $_ := set $source.jsonData "sslmode" (regexFind "disable|verify-ca|verify-full" $url.query | default "require") }}
{{- end }}
{{- $_ := set $source.secureJsonData "password" $readerPassword }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "hub.grafanaMetadata" (list $ "datasource") | nindent 2 }}
    grafana_datasource: "1"
data:
  feddag.yaml: {{ dict "apiVersion" 1 "datasources" (list $source) | toYaml | b64enc }}
{{- end }}
