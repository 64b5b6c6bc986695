# Alert rules for stream-consumer, scraped under the job name `lastword`, and for the metrics of loads and of `verify`.
# docs/operate/monitoring.md says what to do about each, and which thresholds to fit to your tables.
groups:
  - name: lastword
    rules:
      - alert: LastwordDown
        expr: up{job="lastword"} == 0 or absent(up{job="lastword"})
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "A consumer has ended or cannot be reached; its log has the cause" }

      - alert: LastwordTableStopped
        expr: lastword_table_state{state="stopped"} == 1
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.table }} has stopped until somebody acts; /readyz has the cause" }

      - alert: LastwordTableStalled
        # Averaged, so that a write that gets through now and then does not clear it.
        expr: avg_over_time(lastword_table_state{state="stalled"}[5m]) > 0.5
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.table }} is waiting for a server; /readyz says which" }

      - alert: LastwordTableNotAssigned
        expr: avg_over_time(lastword_table_state{state="joining"}[5m]) > 0.5
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.table }} gets no partitions from its consumer group" }

      - alert: LastwordTableHeld
        expr: lastword_table_state{state="holding"} == 1
        for: 2h
        labels: { severity: warning }
        annotations: { summary: "A load has held the stream of {{ $labels.table }} for two hours" }

      - alert: LastwordBehind
        expr: sum by (table) (lastword_lag_records) > 100000
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.table }} is far behind its topic" }

      - alert: LastwordSlowWrites
        expr: histogram_quantile(0.99, sum by (table, le) (rate(lastword_write_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Cassandra takes over a second for 1% of the writes to {{ $labels.table }}" }

      - alert: LastwordDeadLetters
        expr: sum by (table) (increase(lastword_records_total{outcome="rejected"}[15m])) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.table }} has new dead letters; run lastword rejects list" }

      - alert: LastwordNothingNew
        expr: min by (table) (lastword_newest_record_age_seconds) > 3600
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The newest record streamed to {{ $labels.table }} is over an hour old" }

  # A table has these metrics once it has been loaded or verified. A file and several servers may give the same series.
  - name: lastword-night
    rules:
      - alert: LastwordLoadFailed
        expr: min by (table) (lastword_load_success) == 0
        labels: { severity: critical }
        annotations: { summary: "The last load of {{ $labels.table }} has failed; lastword status has the cause" }

      - alert: LastwordLoadMissing
        # The first line finds one shard that is late. The second remembers a table whose metrics have vanished.
        expr: >-
          time() - min by (table) (max by (table, shard) (lastword_load_end_timestamp_seconds)) > 26 * 3600
          or time() - max by (table) (max_over_time(lastword_load_end_timestamp_seconds[7d])) > 26 * 3600
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.table }} has had no whole load for 26 hours" }

      - alert: LastwordLoadMendedTooMuch
        expr: >-
          sum by (table) (max by (table, shard) (lastword_load_mended_rows)) > 100
          > 0.05 * sum by (table) (max by (table, shard, outcome) (lastword_load_rows{outcome!~"skipped|filtered"}))
        labels: { severity: warning }
        annotations: { summary: "The last snapshot of {{ $labels.table }} has changed over 5% of its rows" }

      - alert: LastwordVerifyFailed
        expr: min by (table) (lastword_verify_success) == 0
        labels: { severity: critical }
        annotations: { summary: "verify has not found {{ $labels.table }} right; lastword status has the verdict" }

      - alert: LastwordVerifyMissing
        expr: >-
          time() - min by (table) (max by (table, shard) (lastword_verify_end_timestamp_seconds)) > 26 * 3600
          or time() - max by (table) (max_over_time(lastword_verify_end_timestamp_seconds[7d])) > 26 * 3600
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.table }} has not been verified whole for 26 hours" }
