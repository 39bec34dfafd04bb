# Every replica of the API reports the same gauges, hence `max`.
groups:
  - name: feddag
    rules:
      - alert: FedDAGSiteOffline
        expr: max by (namespace, site) (feddag_site_online) == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Site {{ $labels.site }} is offline"
          description: Runs that need it wait for `site-timeout`, then fail. Have it run `feddag site check`.

      - alert: FedDAGRunStalled
        expr: |
          time() - max by (namespace, run) (feddag_run_progress_timestamp_seconds) > 900
          and max by (namespace, run) (feddag_run_active) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Run {{ $labels.run }} has finished no round for 15 minutes"
          description: A site is slow or offline, or the executor is overloaded.

      # A healthy run under the paper's settings also reaches such a rho, but with h near 0.
      - alert: FedDAGRhoRunningAway
        expr: |
          max by (namespace, run) (feddag_run_rho) >= 1e10
          and max by (namespace, run) (feddag_run_h) > 1e-3
          and max by (namespace, run) (feddag_run_active) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "In run {{ $labels.run }} rho keeps rising, and cycles remain"
          description: The penalty now outweighs the data. Cancel the run, and lower `rho-scale` or raise `it-fl`.

      - alert: FedDAGRunsFailing
        expr: max by (namespace) (feddag_runs_just_finished{status="failed"}) >= 2
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} runs have failed within 15 minutes"
          description: "`feddag runs show RUN` gives the reason."

      # The other alerts are silent while this one fires, since their gauges are gone.
      - alert: FedDAGHubDown
        expr: max by (namespace) (feddag_database_up) == 0 or absent(feddag_database_up)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The API or its database does not answer
          description: Runs in progress wait for 15 minutes, then fail.

      - alert: FedDAGCertificateEnding
        expr: min by (namespace, certificate) (feddag_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.certificate }} certificate ends within 30 days, or cannot be read"
          description: No site can connect after it has ended. See "Renew certificates" in docs/operations.md.
