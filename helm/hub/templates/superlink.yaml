# Whoever reaches its port can run code on the hub. Its Service must stay a ClusterIP.
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hub.metadata" (list $ "superlink") | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "hub.selector" (list $ "superlink") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hub.selector" (list $ "superlink") | nindent 8 }}
      annotations:
        feddag/certificates: {{ include "hub.certificates" . | quote }}
    spec:
      {{- include "hub.pod" (list $ 10001) | nindent 6 }}
      containers:
        - name: superlink
          {{- include "hub.server" . | nindent 10 }}
          args:
            - feddag
            - hub
            - superlink
            - --host=0.0.0.0
            - --port=9443
            - --database=/var/lib/feddag/superlink.db
            - --isolation=process
            - --superexec-auth-secret-file=/secrets/superexec-secret
            - --ssl-ca-certfile=/secrets/ca.crt
            - --ssl-certfile=/secrets/superlink.pem
            - --ssl-keyfile=/secrets/superlink.key
            - --enable-supernode-auth
            - --disable-runtime-dependency-installation
          ports:
            - {containerPort: 9443}
          {{- include "hub.portProbes" 9443 | nindent 10 }}
          resources: {{ toJson .Values.superlink.resources }}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: state, mountPath: /var/lib/feddag}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: state, persistentVolumeClaim: {claimName: {{ .Release.Name }}-superlink}}
        - name: secrets
          {{- include "hub.secrets" (list $ "ca.crt" "superlink.pem" "superlink.key" "superexec-secret") | nindent 10 }}
---
{{ include "hub.service" (list $ "superlink" 9443) }}
---
{{ include "hub.claim" (list $ "superlink" .Values.superlink.size) }}
