{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $peers := $policy.peers }}
{{- range $policy.cidrs }}
  {{- $peers = append $peers (dict "ipBlock" (dict "cidr" .)) }}
{{- end }}
{{- if not $peers }}
  {{- fail "set networkPolicy.cidrs to the addresses of the hub, or of the proxy: a NetworkPolicy cannot name a host" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "site.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "site.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - to: {{ toJson $policy.dns }}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to: {{ toJson $peers }}
      ports: [{port: {{ $policy.port | default (.Values.proxy | default .Values.hub.address | regexFind "[0-9]+$") }}}]
{{- end }}
