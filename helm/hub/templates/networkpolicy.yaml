{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $ports := dict "api" 8000 "superlink" 9443 "postgres" 5432 }}
{{- $calls := dict "api" (list "superlink") "executor" (list "api" "superlink") "gateway" (list "superlink") "superlink" list }}
{{- if .Values.postgres.bundled }}
  {{- $_ := set $calls "api" (list "postgres" "superlink") }}
  {{- $_ := set $calls "postgres" list }}
{{- end }}
{{- $guests := dict "api" $policy.apiFrom "postgres" $policy.postgresFrom }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "hub.metadata" (list $ "deny") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "hub.selector" (list $ "") | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- range $component, $called := $calls }}
{{- $callers := get $guests $component | default list }}
{{- range $caller, $targets := $calls }}
  {{- if has $component $targets }}
    {{- $labels := include "hub.selector" (list $ $caller) | fromYaml }}
    {{- $callers = append $callers (dict "podSelector" (dict "matchLabels" $labels)) }}
  {{- end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "hub.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "hub.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if eq $component "gateway" }}
  ingress:
    - ports: [{port: 8443}]
  {{- else if $callers }}
  ingress:
    - from: {{ toJson $callers }}
      ports: [{port: {{ get $ports $component }}}]
  {{- end }}
  {{- if $called }}
  egress:
    - to: {{ toJson $policy.dns }}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $called }}
    - to:
        - podSelector:
            matchLabels:
              {{- include "hub.selector" (list $ .) | nindent 14 }}
      ports: [{port: {{ get $ports . }}}]
    {{- end }}
    {{- if and (eq $component "api") (not $.Values.postgres.bundled) }}
    {{- $host := (include "hub.databaseUrl" $ | urlParse).host }}
    - ports: [{port: {{ regexFind ":[0-9]+$" $host | trimPrefix ":" | default 5432 }}}]
      {{- with $policy.databaseTo }}
      to: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
