rule_files:
  - ../../helm/hub/files/prometheus/alerts.yml

tests:
  - name: a site that stays away alerts once for two replicas; a blip does not
    interval: 1m
    input_series:
      - {series: 'feddag_site_online{site="north", instance="a"}', values: 1 0x9}
      - {series: 'feddag_site_online{site="north", instance="b"}', values: 1 0x9}
      - {series: 'feddag_site_online{site="south", instance="a"}', values: 1 1 1 0 0 1x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: FedDAGSiteOffline}
      - eval_time: 4m
        alertname: FedDAGSiteOffline
        exp_alerts:
          - exp_labels: {site: north, severity: warning}
            exp_annotations:
              summary: Site north is offline
              description: Runs that need it wait for `site-timeout`, then fail. Have it run `feddag site check`.

  - name: only an active run without progress is stalled
    interval: 1m
    input_series:
      - {series: 'feddag_run_progress_timestamp_seconds{run="stuck"}', values: 0x20}
      - {series: 'feddag_run_active{run="stuck"}', values: 1x20}
      - {series: 'feddag_run_progress_timestamp_seconds{run="busy"}', values: 0+60x20}
      - {series: 'feddag_run_active{run="busy"}', values: 1x20}
      - {series: 'feddag_run_progress_timestamp_seconds{run="ended"}', values: 0x20}
      - {series: 'feddag_run_active{run="ended"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: FedDAGRunStalled}
      - eval_time: 18m
        alertname: FedDAGRunStalled
        exp_alerts:
          - exp_labels: {run: stuck, severity: warning}
            exp_annotations:
              summary: Run stuck has finished no round for 15 minutes
              description: A site is slow or offline, or the executor is overloaded.

  - name: a large rho alerts only while cycles remain in an active run
    interval: 1m
    input_series:
      - {series: 'feddag_run_rho{run="cyclic"}', values: 1 1e4 1e8 1e12 1e14 1e16}
      - {series: 'feddag_run_h{run="cyclic"}', values: 0.5x5}
      - {series: 'feddag_run_active{run="cyclic"}', values: 1x5}
      - {series: 'feddag_run_rho{run="converging"}', values: 1 1e4 1e8 1e12 1e14 1e16}
      - {series: 'feddag_run_h{run="converging"}', values: 1 1e-2 1e-4 1e-6 1e-7 1e-8}
      - {series: 'feddag_run_active{run="converging"}', values: 1x5}
      - {series: 'feddag_run_rho{run="ended"}', values: 1e16x5}
      - {series: 'feddag_run_h{run="ended"}', values: 0.5x5}
      - {series: 'feddag_run_active{run="ended"}', values: 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: FedDAGRhoRunningAway}
      - eval_time: 5m
        alertname: FedDAGRhoRunningAway
        exp_alerts:
          - exp_labels: {run: cyclic, severity: warning}
            exp_annotations:
              summary: In run cyclic rho keeps rising, and cycles remain
              description: The penalty now outweighs the data. Cancel the run, and lower `rho-scale` or raise `it-fl`.

  - name: one failure seen by two replicas is not two
    interval: 1m
    input_series:
      - {series: 'feddag_runs_just_finished{status="failed", instance="a"}', values: 1 1 2}
      - {series: 'feddag_runs_just_finished{status="failed", instance="b"}', values: 1 1 2}
      - {series: 'feddag_runs_just_finished{status="succeeded", instance="a"}', values: 9x2}
    alert_rule_test:
      - {eval_time: 1m, alertname: FedDAGRunsFailing}
      - eval_time: 2m
        alertname: FedDAGRunsFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 2 runs have failed within 15 minutes
              description: "`feddag runs show RUN` gives the reason."

  - name: the hub is down without its database, and without its API
    interval: 1m
    input_series:
      - {series: feddag_database_up, values: 1x3 0x3 1x3 stale}
    alert_rule_test:
      - {eval_time: 3m, alertname: FedDAGHubDown}
      - eval_time: 7m
        alertname: FedDAGHubDown
        exp_alerts: &down
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The API or its database does not answer
              description: Runs in progress wait for 15 minutes, then fail.
      - {eval_time: 10m, alertname: FedDAGHubDown}
      - {eval_time: 16m, alertname: FedDAGHubDown, exp_alerts: *down}

  - name: a certificate alerts from 30 days before its end, until it is renewed
    interval: 1m
    input_series:
      # It ends 30 days and 10 minutes after the start.
      - {series: 'feddag_certificate_expiry_timestamp_seconds{certificate="gateway"}', values: 2592600x19 7e7x5}
      - {series: 'feddag_certificate_expiry_timestamp_seconds{certificate="authority"}', values: 3e8x25}
    alert_rule_test:
      - {eval_time: 15m, alertname: FedDAGCertificateEnding}
      - eval_time: 17m
        alertname: FedDAGCertificateEnding
        exp_alerts:
          - exp_labels: {certificate: gateway, severity: warning}
            exp_annotations:
              summary: The gateway certificate ends within 30 days, or cannot be read
              description: No site can connect after it has ended. See "Renew certificates" in docs/operations.md.
      - {eval_time: 21m, alertname: FedDAGCertificateEnding}
