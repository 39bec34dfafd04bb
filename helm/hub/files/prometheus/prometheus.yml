global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: feddag
    authorization:
      credentials_file: /secrets/metrics-token
    static_configs:
      - targets: ["api:8000"]
