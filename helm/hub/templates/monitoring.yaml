{{- if .Values.monitoring.serviceMonitor }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.apiFrom) }}
{{- fail "name your Prometheus in networkPolicy.apiFrom, or it cannot reach the API" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "hub.metadata" (list $ "api") | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "hub.selector" (list $ "api") | nindent 6 }}
  endpoints:
    - port: api
      interval: 15s
      authorization:
        credentials: {name: {{ include "hub.secretName" . | quote }}, key: metrics-token}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "hub.metadata" (list $ "alerts") | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "files/prometheus/alerts.yml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboards }}
{{- if and .Values.networkPolicy.enabled .Values.postgres.bundled (not .Values.networkPolicy.postgresFrom) }}
{{- fail "name your Grafana in networkPolicy.postgresFrom, or it cannot read the rounds" }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hub.grafanaMetadata" (list $ "dashboards") | nindent 2 }}
    grafana_dashboard: "1"
data:
  {{- range $path, $_ := .Files.Glob "files/grafana/dashboards/*.json" }}
  feddag-{{ base $path }}: {{ $.Files.Get $path | quote }}
  {{- end }}
{{- end }}
