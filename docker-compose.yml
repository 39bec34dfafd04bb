# A hub, three sites, monitoring and a first run: `docker compose up`.
# `docker compose exec api cat /secrets/admin-token` prints the token for http://localhost:8000.
# docs/operations.md lists the variables. deploy/compose.hub.yml turns this into a real hub.
name: feddag

x-hardened: &hardened
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: local  # rotates

x-server: &server
  <<: *hardened
  image: feddag-server:0.3.0
  pull_policy: never
  init: true

x-once: &once
  <<: *server
  restart: "no"
  healthcheck: {disable: true}

# These images have users of their own, who read their secrets through our group.
x-foreign: &foreign
  <<: *hardened
  group_add: ["10001"]

# An argument without a value comes from .env or the shell, and else from the Dockerfile.
x-build: &build
  context: .
  args:
    BASE: ${BASE_IMAGE:-${PUBLIC_REGISTRY:-docker.io}/library/python:3.11-slim-bookworm}
    PIP_INDEX_URL:
    TORCH_INDEX:

# These only order a first start. After a reboot each service waits for the others by itself.
x-done: &done {condition: service_completed_successfully}
x-configured: &configured {<<: *done, restart: true}
x-healthy: &healthy {condition: service_healthy}

x-patience: &patience {interval: 10s, timeout: 5s, start_period: 120s}
x-own-file: &own-file {type: bind, read_only: true, bind: {create_host_path: false}}

# Docker may put its own proxy settings into every container.
x-direct: &direct {no_proxy: "*"}

x-database: &database
  FEDDAG_DATABASE_URL: postgresql://feddag@postgres/feddag
  FEDDAG_DATABASE_PASSWORD_FILE: /secrets/database-password

x-admin: &admin
  FEDDAG_URL: http://api:8000
  FEDDAG_TOKEN_FILE: /secrets/admin-token

x-site: &site
  <<: *hardened
  image: feddag-client:0.3.0
  pull_policy: never
  init: true
  group_add: ["${HOST_GID:-10001}"]
  command: [sh, -c, "feddag site key > /public/node.pub && exec feddag site run"]
  depends_on: {gateway: *healthy, tables: *done}

x-site-environment: &site-environment
  <<: *direct
  FEDDAG_HUB: gateway:8443
  FEDDAG_CA_FILE: /kit/ca.crt
  OMP_NUM_THREADS: "1"  # the sites share one machine

services:
  # Makes the secrets and certificates on the first start, and hands each service its own.
  init:
    <<: *once
    build: {<<: *build, dockerfile: Dockerfile.server}
    command: [feddag, hub, init, /hub, --host, "${HUB_HOST:-localhost}"]
    network_mode: none
    volumes:
      - authority:/hub/authority
      - api-secrets:/hub/api
      - executor-secrets:/hub/executor
      - gateway-secrets:/hub/gateway
      - grafana-secrets:/hub/grafana
      - migrate-secrets:/hub/migrate
      - postgres-secrets:/hub/postgres
      - prometheus-secrets:/hub/prometheus
      - superlink-secrets:/hub/superlink
      - public:/hub/public

  # Copies helm/hub/files, as it was when the image was built, to the services that read it.
  configure:
    <<: *once
    command: [sh, /opt/configure]
    network_mode: none
    volumes:
      - gateway-config:/config/gateway
      - grafana-config:/config/grafana
      - postgres-config:/config/postgres
      - prometheus-config:/config/prometheus

  postgres:
    <<: *foreign
    image: ${PUBLIC_REGISTRY:-docker.io}/library/postgres:17-bookworm
    command: [postgres, -c, log_checkpoints=off]
    attach: false  # its first start is wordy; `docker compose logs postgres` still shows it
    user: "999:999"
    environment:
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    tmpfs: ["/tmp:mode=1777", "/var/run/postgresql:mode=1777"]
    volumes:
      - postgres-secrets:/secrets:ro
      - postgres:/var/lib/postgresql/data
      # Without nocopy the volume would pass to root, who owns this folder in the image.
      - postgres-config:/docker-entrypoint-initdb.d:ro,nocopy
    healthcheck:
      <<: *patience
      # Over TCP, since the server that runs init.sql answers on the socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
    depends_on: {init: *done, configure: *done}
    networks: [database]

  migrate:
    <<: *once
    command: [feddag, migrate]
    environment:
      <<: *database
      FEDDAG_READER_PASSWORD_FILE: /secrets/reader-password
    volumes: ["migrate-secrets:/secrets:ro"]
    depends_on: {postgres: *healthy}
    networks: [database]

  # Never publish its port: whoever reaches it can run code on the hub.
  superlink:
    <<: *server
    command:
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
    volumes:
      - superlink-secrets:/secrets:ro
      - superlink:/var/lib/feddag
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 9443))"]
    depends_on: {init: *done}
    networks: [control, fleet]

  executor:
    <<: *server
    user: "${HOST_UID:-10001}:10001"
    group_add: ["${HOST_GID:-10001}"]
    command:
      - feddag
      - hub
      - executor
      - --runtime-api-address=superlink:9443
      - --root-certificates=/secrets/ca.crt
      - --superexec-auth-secret-file=/secrets/superexec-secret
      - --health-server-address=127.0.0.1:9444
    environment:
      <<: *direct
      FEDDAG_API_URL: http://api:8000
      FEDDAG_EXECUTOR_SECRET_FILE: /secrets/executor-secret
      OUTPUT_DIR: ${OUTPUT_DIR:+/results}
      TRUE_DAG_PATH: ${TRUE_DAG_PATH:+/truth/}${TRUE_DAG_PATH:-}
    volumes:
      - executor-secrets:/secrets:ro
      - {<<: *own-file, source: "${OUTPUT_DIR:-/dev/null}", target: /results, read_only: false}
      - {<<: *own-file, source: "${TRUE_DAG_PATH:-/dev/null}", target: "/truth/${TRUE_DAG_PATH:-.none}"}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 9444))"]
    depends_on: {superlink: *healthy}
    networks: [control]

  gateway:
    <<: *foreign
    image: ${PUBLIC_REGISTRY:-docker.io}/nginxinc/nginx-unprivileged:1.30-alpine
    user: "101:101"
    entrypoint: [nginx, -e, stderr, -c, /etc/feddag/nginx.conf]
    tmpfs: ["/tmp:mode=1777,size=1g"]  # uploads wait here, before anyone is authenticated
    labels:
      feddag.host: ${HUB_HOST:-localhost}  # a new name restarts it, with the new certificate
    volumes:
      - gateway-secrets:/secrets:ro
      - gateway-config:/etc/feddag:ro
    ports: ["${HUB_BIND:-127.0.0.1}:${HUB_PORT:-8443}:8443"]
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -Y, "off", --spider, "http://127.0.0.1:8080/"]
    depends_on: {configure: *configured, superlink: *healthy}
    networks: [outside, fleet, site-1, site-2, site-3]

  api:
    <<: *server
    environment:
      <<: [*direct, *database, *admin]
      FEDDAG_SUPERLINK: superlink:9443
      FEDDAG_CA_FILE: /secrets/ca.crt
      FEDDAG_ADMIN_TOKEN_FILE: /secrets/admin-token
      FEDDAG_EXECUTOR_SECRET_FILE: /secrets/executor-secret
      FEDDAG_METRICS_TOKEN_FILE: /secrets/metrics-token
      FEDDAG_HUB: ${HUB_HOST:-localhost}:${HUB_PORT:-8443}  # for the sites' kits
    volumes: ["api-secrets:/secrets:ro"]
    ports: ["127.0.0.1:${API_PORT:-8000}:8000"]
    depends_on: {migrate: *done, superlink: *healthy}
    networks: [web, database, control]

  prometheus:
    <<: *foreign
    image: ${PUBLIC_REGISTRY:-docker.io}/prom/prometheus:v3.5.0
    user: "65534:65534"
    command:
      - --config.file=/etc/feddag/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --log.level=warn
    volumes:
      - prometheus-secrets:/secrets:ro
      - prometheus:/prometheus
      - prometheus-config:/etc/feddag:ro
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -Y, "off", --spider, "http://127.0.0.1:9090/-/ready"]
    depends_on: {configure: *configured, api: *healthy}
    networks: [web]

  grafana:
    <<: *foreign
    image: ${PUBLIC_REGISTRY:-docker.io}/grafana/grafana:12.2.1
    user: "472:0"
    environment:
      <<: *direct
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana-password
      GF_PATHS_PROVISIONING: /etc/feddag/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/feddag/dashboards/run.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_LOG_LEVEL: warn
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    volumes:
      - grafana-secrets:/secrets:ro
      - grafana:/var/lib/grafana
      - grafana-config:/etc/feddag:ro
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    healthcheck:
      <<: *patience
      test: [CMD, curl, -fsS, "http://127.0.0.1:3000/api/health"]
    depends_on: {configure: *configured, migrate: *done}
    networks: [web, database]

  tables:
    <<: *once
    command: [feddag, hub, demo-tables, /demo, "${SITE_1_FILE:-}", "${SITE_2_FILE:-}", "${SITE_3_FILE:-}"]
    network_mode: none
    volumes:
      - site-1-table:/demo/site-1
      - site-2-table:/demo/site-2
      - site-3-table:/demo/site-3

  site-1:
    <<: *site
    build: {<<: *build, dockerfile: Dockerfile.client}
    environment:
      <<: *site-environment
      FEDERATED_DATA_PATH: /data/${SITE_1_FILE:-.simulated/site.csv}
    volumes:
      - public:/kit:ro
      - site-1-state:/var/lib/feddag
      - site-1-public:/public
      - site-1-table:/data/.simulated:ro
      - {<<: *own-file, source: "${SITE_1_FILE:-/dev/null}", target: "/data/${SITE_1_FILE:-.none}"}
    networks: [site-1]

  site-2:
    <<: *site
    environment:
      <<: *site-environment
      FEDERATED_DATA_PATH: /data/${SITE_2_FILE:-.simulated/site.csv}
    volumes:
      - public:/kit:ro
      - site-2-state:/var/lib/feddag
      - site-2-public:/public
      - site-2-table:/data/.simulated:ro
      - {<<: *own-file, source: "${SITE_2_FILE:-/dev/null}", target: "/data/${SITE_2_FILE:-.none}"}
    networks: [site-2]

  site-3:
    <<: *site
    environment:
      <<: *site-environment
      FEDERATED_DATA_PATH: /data/${SITE_3_FILE:-.simulated/site.csv}
    volumes:
      - public:/kit:ro
      - site-3-state:/var/lib/feddag
      - site-3-public:/public
      - site-3-table:/data/.simulated:ro
      - {<<: *own-file, source: "${SITE_3_FILE:-/dev/null}", target: "/data/${SITE_3_FILE:-.none}"}
    networks: [site-3]

  # Registers the sites' public keys, and submits a run on the simulated tables.
  demo:
    <<: *once
    command: [feddag, hub, demo, /demo, "${SITE_1_FILE:-}", "${SITE_2_FILE:-}", "${SITE_3_FILE:-}"]
    environment:
      <<: [*direct, *admin]
      API_PORT: ${API_PORT:-8000}  # for the addresses that it prints
      GRAFANA_PORT: ${GRAFANA_PORT:-3000}
    volumes:
      - api-secrets:/secrets:ro
      - site-1-public:/demo/site-1:ro
      - site-2-public:/demo/site-2:ro
      - site-3-public:/demo/site-3:ro
    depends_on:
      api: *healthy
      executor: *healthy
      site-1: {condition: service_started}
      site-2: {condition: service_started}
      site-3: {condition: service_started}
    networks: [web]

  # Never started. `up --wait` takes a service's exit for a failure, unless another awaits it.
  after-demo:
    <<: *once
    deploy: {replicas: 0}
    network_mode: none
    depends_on: {demo: *done}

# Only a network that is not internal can publish ports, or reach beyond this machine.
networks:
  outside:
  web:
  control: {internal: true}
  database: {internal: true}
  fleet: {internal: true}
  site-1: {internal: true}
  site-2: {internal: true}
  site-3: {internal: true}

volumes:
  authority:
  public:
  api-secrets:
  executor-secrets:
  gateway-secrets:
  grafana-secrets:
  migrate-secrets:
  postgres-secrets:
  prometheus-secrets:
  superlink-secrets:
  gateway-config:
  grafana-config:
  postgres-config:
  prometheus-config:
  postgres:
  superlink:
  prometheus:
  grafana:
  site-1-state:
  site-1-public:
  site-1-table:
  site-2-state:
  site-2-public:
  site-2-table:
  site-3-state:
  site-3-public:
  site-3-table:
