{{- if .Values.ingress.enabled }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.apiFrom) }}
{{- fail "name your ingress controller in networkPolicy.apiFrom, or it cannot reach the API" }}
{{- end }}
{{- $host := required "set ingress.host" .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "hub.metadata" (list $ "api") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  tls:
    - hosts: [{{ $host | quote }}]
      secretName: {{ required "set ingress.tlsSecret: tokens must not travel in the clear" .Values.ingress.tlsSecret | quote }}
  rules:
    - host: {{ $host | quote }}
      http:
        # Not /internal or /metrics. ingress-nginx refuses a dot in a path of the other types.
        paths:
          {{- range $path, $type := dict "/" "Exact" "/v1" "Prefix" "/static" "Prefix" "/docs" "Prefix" "/static-offline-docs" "Prefix" "/openapi.json" "ImplementationSpecific" }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend: {service: {name: {{ $.Release.Name }}-api, port: {number: 8000}}}
          {{- end }}
{{- end }}
