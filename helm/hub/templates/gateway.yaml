{{- $config := .Files.Get "files/gateway/nginx.conf" }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hub.metadata" (list $ "gateway") | nindent 2 }}
data:
  nginx.conf: |
    {{- $config | nindent 4 }}
  superlink.conf: server {{ .Release.Name }}-superlink:9443;
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hub.metadata" (list $ "gateway") | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  selector:
    matchLabels:
      {{- include "hub.selector" (list $ "gateway") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hub.selector" (list $ "gateway") | nindent 8 }}
      annotations:
        feddag/certificates: {{ include "hub.certificates" . | quote }}
        feddag/config: {{ sha256sum $config | quote }}
    spec:
      {{- include "hub.pod" (list $ 101) | nindent 6 }}
      containers:
        - name: gateway
          image: {{ .Values.gateway.image | quote }}
          {{- include "hub.confined" . | nindent 10 }}
          command: [nginx, -e, stderr, -c, /etc/feddag/nginx.conf]
          ports:
            - {containerPort: 8443}
          {{- include "hub.portProbes" 8443 | nindent 10 }}
          resources: {{ toJson .Values.gateway.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/feddag, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: {{ .Release.Name }}-gateway}}
        - name: secrets
          {{- include "hub.secrets" (list $ "ca.crt" "gateway.pem" "gateway.key") | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "hub.metadata" (list $ "gateway") | nindent 2 }}
  annotations: {{ toJson .Values.gateway.service.annotations }}
spec:
  type: {{ .Values.gateway.service.type }}
  {{- with .Values.gateway.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector:
    {{- include "hub.selector" (list $ "gateway") | nindent 4 }}
  ports:
    - name: gateway
      port: {{ .Values.gateway.port }}
      targetPort: 8443
      {{- if eq .Values.gateway.service.type "NodePort" }}
      nodePort: {{ .Values.gateway.port }}
      {{- end }}
