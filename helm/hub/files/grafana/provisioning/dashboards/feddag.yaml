apiVersion: 1

providers:
  - name: FedDAG
    folder: FedDAG
    type: file
    allowUiUpdates: false
    options:
      path: /etc/feddag/dashboards
