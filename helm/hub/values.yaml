image:
  repository: ""  # required: where you pushed the image of Dockerfile.server
  tag: ""  # by default, the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []
nodeSelector: {}
tolerations: []
storageClass: ""  # by default, the cluster's

# A Secret with the files of `feddag hub init`'s authority/ folder. By default one is generated.
existingSecret: ""
certificates:
  # Another value here issues new certificates under the same authority, and restarts their pods.
  renewal: ""

gateway:
  host: ""  # required: the name or address by which sites reach the gateway
  extraHosts: []  # further names for its certificate
  port: 8443  # with the type NodePort also the nodes' port, so from 30000
  image: nginxinc/nginx-unprivileged:1.30-alpine
  replicas: 1
  service:
    type: LoadBalancer
    annotations: {}
    loadBalancerSourceRanges: []  # the hospitals' addresses; by default, all
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}

api:
  replicas: 1
  env: {}  # further settings, such as FEDDAG_MAX_RUNNING: "4"
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

superlink:
  size: 10Gi
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}

executor:
  env: {}
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 8Gi}

# OUTPUT_DIR. Results are always in the database; this keeps a copy of each on a volume.
results:
  enabled: false
  existingClaim: ""
  size: 5Gi

# TRUE_DAG_PATH: a key of a ConfigMap, against which runs without `true-edges` are scored.
truth:
  configMap: ""
  key: edges.csv

postgres:
  bundled: true
  image: postgres:17-bookworm
  size: 20Gi
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

# Used where postgres.bundled is false.
externalDatabase:
  url: ""  # without the password: postgresql://feddag@db.example.org/feddag?sslmode=require
  existingSecret: ""  # mounted at /database, so the URL can name sslrootcert=/database/ca.crt
  passwordKey: password
  # Create the dashboards' role, feddag_reader, which needs CREATEROLE. One that your
  # administrator made keeps its password: Grafana is given the hub Secret's reader-password.
  createReader: true

# For the API and its pages. Sites use the gateway's Service.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""  # required, since tokens pass through
  annotations: {}

# All that is not listed here or needed within the hub is denied. The lists hold NetworkPolicy
# peers, such as {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}.
networkPolicy:
  enabled: true
  apiFrom: []  # the ingress controller and Prometheus
  postgresFrom: []  # Grafana
  databaseTo: []  # an external database; by default, any address on its port
  dns:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
      podSelector: {matchLabels: {k8s-app: kube-dns}}

monitoring:
  serviceMonitor: false  # with a PrometheusRule; both need the Prometheus operator
  labels: {}  # by which your Prometheus selects them; for kube-prometheus-stack, {release: ITS-NAME}
  # ConfigMaps and a data source with the labels that Grafana's sidecar looks for. With
  # existingSecret, give Grafana that Secret's reader-password as FEDDAG_READER_PASSWORD.
  dashboards: false
  # Where those go; by default, the hub's own. The sidecar seeks data sources only in Grafana's.
  grafanaNamespace: ""
