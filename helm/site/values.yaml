image:
  repository: ""  # required: where you pushed the image of Dockerfile.client
  tag: ""  # by default, the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []
nodeSelector: {}
tolerations: []

# Both come with the kit's values.yaml.
hub:
  address: ""  # HOST:PORT
  caCertificate: ""
proxy: ""  # an outbound proxy, as http://HOST:PORT

# The table, on a volume that is mounted read-only.
data:
  existingClaim: ""
  volume: {}  # in place of a claim, any volume source, such as {secret: {secretName: patients}}
  file: ""  # required: its path within the volume
  groups: []  # ids of groups that may read it, if user 10001 may not

# The text of the policy: --set-file policy=kit/policy.toml. Empty gives the defaults. A change
# needs no restart, and holds once the kubelet has updated the file.
policy: ""

# A Secret whose node.key is from `feddag site key`. By default the pod makes its key in `state`.
existingSecret: ""

# The key, the audit log and the memory of earlier runs. It outlasts `helm uninstall`.
state:
  existingClaim: ""
  storageClass: ""
  size: 10Gi

resources:
  requests: {cpu: "1", memory: 1Gi}
  limits: {memory: 8Gi}

# Nothing may connect to the node, and it may reach only DNS and the hub, or the proxy if one is set.
networkPolicy:
  enabled: true
  cidrs: []  # their addresses, such as 203.0.113.7/32
  peers: []  # or NetworkPolicy peers, where they are pods of this cluster
  port: 0  # by default that of the address; for pods, give the container's (the gateway's is 8443)
  dns:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
      podSelector: {matchLabels: {k8s-app: kube-dns}}
