# See docs/reference/monitoring.md. A metric that is read from the database takes `max`, since all replicas give it.
groups:
  - name: tunebase
    rules:
      - alert: TunebaseDown
        expr: up{job="tunebase"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
          description: If the server runs, check the token. While it is down, jobs tune as usual and spool their results.

      - alert: TunebaseDatabaseDown
        expr: tunebase_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database."
          description: The server's log has the reason.

      - alert: TunebaseRefusesRequests
        expr: |
          sum(rate(tunebase_request_seconds_count{status=~"429|5.."}[5m]))
            / sum(rate(tunebase_request_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests get a 429 or a 5xx."
          description: 429s mean that ingest needs more workers or a faster disk.

      - alert: TunebaseStaleWinners
        expr: max(tunebase_stale_winners) > 10000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} winners await a refresh."
          description: Answers stay right, but a look-up must first refresh its winner, and so takes longer.

      - alert: TunebaseSlowGpu
        expr: max by (host, uuid, device, window) (tunebase_slow_gpu_ratio) - 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            A GPU of {{ $labels.host }} takes {{ $value | humanizePercentage }} longer than its peers, by its newest
            timings in the last {{ $labels.window }}.
          description: "`tunebase compare hosts` has the evidence, and `tunebase exclude` withdraws the host's results."

      - alert: TunebaseManyFailures
        expr: |
          max by (device, window) (tunebase_failure_ratio) > 0.5
            and max by (device, window) (tunebase_recent_results) >= 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the results on {{ $labels.device }} failed in the last {{ $labels.window }}.
          description: The Fleet page shows on which hosts.

      - alert: TunebaseReuseMisses
        expr: |
          sum(increase(tunebase_searches_total{outcome=~"missed|predicted"}[1h]))
            / sum(increase(tunebase_searches_total{outcome!="tuned"}[1h])) > 0.5
            and sum(increase(tunebase_searches_total{outcome!="tuned"}[1h])) >= 100
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's look-ups found no winner."
          description: The column `reason` of `v_searches` says why. An upgrade of Triton or torch is a usual cause.
