apiVersion: 1

datasources:
  # The role can read runs, rounds and sites: no token, journal or result file.
  - name: FedDAG runs
    uid: feddag-runs
    type: grafana-postgresql-datasource
    access: proxy
    url: postgres:5432
    user: feddag_reader
    jsonData:
      database: feddag
      sslmode: disable
      postgresVersion: 1500
      maxOpenConns: 4
    secureJsonData:
      password: $__file{/secrets/reader-password}
    editable: false

  - name: Prometheus
    uid: feddag-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 5s
    editable: false
