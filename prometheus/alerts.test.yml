# Cases for `promtool test rules`, which `make lint` runs. Series have a sample each minute or each hour.
# Each alert keeps quiet at first and then fires, for the table k.a and never for k.b.
rule_files: [alerts.yml]
tests:
  - name: a consumer that is down, but not one that restarts
    interval: 1m
    input_series:
      - { series: 'up{job="lastword",instance="a"}', values: 1 0x9 }
      - { series: 'up{job="lastword",instance="b"}', values: 1 1 1 1 0 0 1x4 }
    alert_rule_test:
      - { eval_time: 2m, alertname: LastwordDown, exp_alerts: [] }
      - eval_time: 5m
        alertname: LastwordDown
        exp_alerts:
          - exp_labels: { severity: critical, job: lastword, instance: a }
            exp_annotations: { summary: "A consumer has ended or cannot be reached; its log has the cause" }

  - name: no consumer at all
    interval: 1m
    input_series:
      - { series: 'up{job="other"}', values: 1x9 }
    alert_rule_test:
      - { eval_time: 1m, alertname: LastwordDown, exp_alerts: [] }
      - eval_time: 5m
        alertname: LastwordDown
        exp_alerts:
          - exp_labels: { severity: critical, job: lastword }
            exp_annotations: { summary: "A consumer has ended or cannot be reached; its log has the cause" }

  - name: a stopped table beside a healthy one
    interval: 1m
    input_series:
      - { series: 'lastword_table_state{table="k.a",state="stopped"}', values: 0 0 1x3 }
      - { series: 'lastword_table_state{table="k.b",state="stopped"}', values: 0x5 }
      - { series: 'lastword_table_state{table="k.b",state="working"}', values: 1x5 }
    alert_rule_test:
      - { eval_time: 1m, alertname: LastwordTableStopped, exp_alerts: [] }
      - eval_time: 2m
        alertname: LastwordTableStopped
        exp_alerts:
          - exp_labels: { severity: critical, table: k.a, state: stopped }
            exp_annotations: { summary: "k.a has stopped until somebody acts; /readyz has the cause" }

  - name: a stall with a break, but not a short one
    interval: 1m
    input_series:
      - { series: 'lastword_table_state{table="k.a",state="stalled"}', values: 0x4 1x3 0 1x5 }
      - { series: 'lastword_table_state{table="k.b",state="stalled"}', values: 0x9 1 1 0x3 }
    alert_rule_test:
      - { eval_time: 6m, alertname: LastwordTableStalled, exp_alerts: [] }
      - eval_time: 11m
        alertname: LastwordTableStalled
        exp_alerts:
          - exp_labels: { severity: critical, table: k.a, state: stalled }
            exp_annotations: { summary: "k.a is waiting for a server; /readyz says which" }

  - name: a group that never settles, but not a rebalance
    interval: 1m
    input_series:
      - { series: 'lastword_table_state{table="k.a",state="joining"}', values: 1x12 }
      - { series: 'lastword_table_state{table="k.b",state="joining"}', values: 1 0x7 1 0x3 }
    alert_rule_test:
      - { eval_time: 4m, alertname: LastwordTableNotAssigned, exp_alerts: [] }
      - eval_time: 9m
        alertname: LastwordTableNotAssigned
        exp_alerts:
          - exp_labels: { severity: critical, table: k.a, state: joining }
            exp_annotations: { summary: "k.a gets no partitions from its consumer group" }

  - name: a load that does not end
    interval: 1m
    input_series:
      - { series: 'lastword_table_state{table="k.a",state="holding"}', values: 1x130 }
      - { series: 'lastword_table_state{table="k.b",state="holding"}', values: 1x90 0x40 }
    alert_rule_test:
      - { eval_time: 90m, alertname: LastwordTableHeld, exp_alerts: [] }
      - eval_time: 125m
        alertname: LastwordTableHeld
        exp_alerts:
          - exp_labels: { severity: warning, table: k.a, state: holding }
            exp_annotations: { summary: "A load has held the stream of k.a for two hours" }

  - name: lag over all partitions, but not a backlog that is worked off
    interval: 1m
    input_series:
      - { series: 'lastword_lag_records{table="k.a",partition="0"}', values: 60000x20 }
      - { series: 'lastword_lag_records{table="k.a",partition="1"}', values: 60000x20 }
      - { series: 'lastword_lag_records{table="k.b",partition="0"}', values: 200000-10000x20 }
    alert_rule_test:
      - { eval_time: 10m, alertname: LastwordBehind, exp_alerts: [] }
      - eval_time: 20m
        alertname: LastwordBehind
        exp_alerts:
          - exp_labels: { severity: warning, table: k.a }
            exp_annotations: { summary: "k.a is far behind its topic" }

  - name: one slow write in twenty, but not one in a thousand
    interval: 1m
    input_series:
      - { series: 'lastword_write_seconds_bucket{table="k.a",le="1"}', values: 0+950x20 }
      - { series: 'lastword_write_seconds_bucket{table="k.a",le="2.5"}', values: 0+1000x20 }
      - { series: 'lastword_write_seconds_bucket{table="k.a",le="+Inf"}', values: 0+1000x20 }
      - { series: 'lastword_write_seconds_bucket{table="k.b",le="1"}', values: 0+999x20 }
      - { series: 'lastword_write_seconds_bucket{table="k.b",le="2.5"}', values: 0+1000x20 }
      - { series: 'lastword_write_seconds_bucket{table="k.b",le="+Inf"}', values: 0+1000x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: LastwordSlowWrites, exp_alerts: [] }
      - eval_time: 20m
        alertname: LastwordSlowWrites
        exp_alerts:
          - exp_labels: { severity: warning, table: k.a }
            exp_annotations: { summary: "Cassandra takes over a second for 1% of the writes to k.a" }

  - name: a new dead letter, but not old ones
    interval: 1m
    input_series:
      - { series: 'lastword_records_total{table="k.a",outcome="rejected"}', values: 0x9 1x9 }
      - { series: 'lastword_records_total{table="k.b",outcome="rejected"}', values: 7x19 }
      - { series: 'lastword_records_total{table="k.b",outcome="written"}', values: 0+100x19 }
    alert_rule_test:
      - { eval_time: 9m, alertname: LastwordDeadLetters, exp_alerts: [] }
      - eval_time: 11m
        alertname: LastwordDeadLetters
        exp_alerts:
          - exp_labels: { severity: warning, table: k.a }
            exp_annotations: { summary: "k.a has new dead letters; run lastword rejects list" }

  - name: a table gone quiet, but not one idle member
    interval: 1m
    input_series:
      - { series: 'lastword_newest_record_age_seconds{table="k.a"}', values: 0+60x80 }
      - { series: 'lastword_newest_record_age_seconds{table="k.b",instance="a"}', values: 0+60x80 }
      - { series: 'lastword_newest_record_age_seconds{table="k.b",instance="b"}', values: 1x80 }
    alert_rule_test:
      - { eval_time: 70m, alertname: LastwordNothingNew, exp_alerts: [] }
      - eval_time: 80m
        alertname: LastwordNothingNew
        exp_alerts:
          - exp_labels: { severity: warning, table: k.a }
            exp_annotations: { summary: "The newest record streamed to k.a is over an hour old" }

  - name: one shard that has failed, until it is run again
    interval: 1m
    input_series:
      - { series: 'lastword_load_success{table="k.a",shard="0/2"}', values: 1 1 0 0 1 }
      - { series: 'lastword_load_success{table="k.a",shard="1/2"}', values: 1x4 }
      - { series: 'lastword_load_success{table="k.b",shard="0/1"}', values: 1x4 }
    alert_rule_test:
      - { eval_time: 1m, alertname: LastwordLoadFailed, exp_alerts: [] }
      - eval_time: 2m
        alertname: LastwordLoadFailed
        exp_alerts:
          - exp_labels: { severity: critical, table: k.a }
            exp_annotations: { summary: "The last load of k.a has failed; lastword status has the cause" }
      - { eval_time: 4m, alertname: LastwordLoadFailed, exp_alerts: [] }

  - name: one shard that was not loaded, but not an old copy of a metric
    interval: 1h
    input_series:
      - { series: 'lastword_load_end_timestamp_seconds{table="k.a",shard="0/2"}', values: 0x28 }
      - { series: 'lastword_load_end_timestamp_seconds{table="k.a",shard="1/2"}', values: 0x23 86400x4 }
      - { series: 'lastword_load_end_timestamp_seconds{table="k.b",shard="0/1",instance="a"}', values: 0x23 86400x4 }
      - { series: 'lastword_load_end_timestamp_seconds{table="k.b",shard="0/1",instance="b"}', values: 0x28 }
    alert_rule_test:
      - { eval_time: 26h, alertname: LastwordLoadMissing, exp_alerts: [] }
      - eval_time: 27h
        alertname: LastwordLoadMissing
        exp_alerts:
          - exp_labels: { severity: critical, table: k.a }
            exp_annotations: { summary: "k.a has had no whole load for 26 hours" }

  - name: a load whose metrics have vanished, but not one that has dropped its shards
    interval: 1h
    input_series:
      - { series: 'lastword_load_end_timestamp_seconds{table="k.a",shard="0/1"}', values: 0x3 }
      - { series: 'lastword_load_end_timestamp_seconds{table="k.b",shard="0/2"}', values: 0x23 }
      - { series: 'lastword_load_end_timestamp_seconds{table="k.b",shard="0/1"}', values: _x24 86400x4 }
    alert_rule_test:
      - { eval_time: 26h, alertname: LastwordLoadMissing, exp_alerts: [] }
      - eval_time: 27h
        alertname: LastwordLoadMissing
        exp_alerts:
          - exp_labels: { severity: critical, table: k.a }
            exp_annotations: { summary: "k.a has had no whole load for 26 hours" }

  - name: a tenth corrected over all shards, but not a hundredth, nor most of a tiny table
    interval: 1m
    input_series:
      - { series: 'lastword_load_mended_rows{table="k.a",shard="0/2"}', values: 10 10 100 }
      - { series: 'lastword_load_mended_rows{table="k.a",shard="1/2"}', values: 10 10 100 }
      - { series: 'lastword_load_rows{table="k.a",shard="0/2",outcome="unchanged"}', values: 1000x2 }
      - { series: 'lastword_load_rows{table="k.a",shard="1/2",outcome="unchanged"}', values: 1000x2 }
      - { series: 'lastword_load_rows{table="k.a",shard="1/2",outcome="skipped"}', values: 9000x2 }
      - { series: 'lastword_load_mended_rows{table="k.b",shard="0/1"}', values: 1000x2 }
      - { series: 'lastword_load_rows{table="k.b",shard="0/1",outcome="unchanged"}', values: 100000x2 }
      - { series: 'lastword_load_mended_rows{table="k.c",shard="0/1"}', values: 9x2 }
      - { series: 'lastword_load_rows{table="k.c",shard="0/1",outcome="written"}', values: 10x2 }
    alert_rule_test:
      - { eval_time: 1m, alertname: LastwordLoadMendedTooMuch, exp_alerts: [] }
      - eval_time: 2m
        alertname: LastwordLoadMendedTooMuch
        exp_alerts:
          - exp_labels: { severity: warning, table: k.a }
            exp_annotations: { summary: "The last snapshot of k.a has changed over 5% of its rows" }

  - name: one shard that is wrong, until it is proved right
    interval: 1m
    input_series:
      - { series: 'lastword_verify_success{table="k.a",shard="0/2"}', values: 1 1 0 0 1 }
      - { series: 'lastword_verify_success{table="k.a",shard="1/2"}', values: 1x4 }
      - { series: 'lastword_verify_success{table="k.b",shard="0/1"}', values: 1x4 }
    alert_rule_test:
      - { eval_time: 1m, alertname: LastwordVerifyFailed, exp_alerts: [] }
      - eval_time: 2m
        alertname: LastwordVerifyFailed
        exp_alerts:
          - exp_labels: { severity: critical, table: k.a }
            exp_annotations: { summary: "verify has not found k.a right; lastword status has the verdict" }
      - { eval_time: 4m, alertname: LastwordVerifyFailed, exp_alerts: [] }

  - name: one shard that was not verified
    interval: 1h
    input_series:
      - { series: 'lastword_verify_end_timestamp_seconds{table="k.a",shard="0/2"}', values: 0x28 }
      - { series: 'lastword_verify_end_timestamp_seconds{table="k.a",shard="1/2"}', values: 0x23 86400x4 }
      - { series: 'lastword_verify_end_timestamp_seconds{table="k.b",shard="0/1",instance="a"}', values: 0x23 86400x4 }
      - { series: 'lastword_verify_end_timestamp_seconds{table="k.b",shard="0/1",instance="b"}', values: 0x28 }
    alert_rule_test:
      - { eval_time: 26h, alertname: LastwordVerifyMissing, exp_alerts: [] }
      - eval_time: 27h
        alertname: LastwordVerifyMissing
        exp_alerts:
          - exp_labels: { severity: warning, table: k.a }
            exp_annotations: { summary: "k.a has not been verified whole for 26 hours" }

  - name: a verdict that a failed load has left out of its file
    interval: 1h
    input_series:
      - { series: 'lastword_verify_end_timestamp_seconds{table="k.a",shard="0/1"}', values: 0x3 }
      - { series: 'lastword_verify_end_timestamp_seconds{table="k.b",shard="0/2"}', values: 0x23 }
      - { series: 'lastword_verify_end_timestamp_seconds{table="k.b",shard="0/1"}', values: _x24 86400x4 }
    alert_rule_test:
      - { eval_time: 26h, alertname: LastwordVerifyMissing, exp_alerts: [] }
      - eval_time: 27h
        alertname: LastwordVerifyMissing
        exp_alerts:
          - exp_labels: { severity: warning, table: k.a }
            exp_annotations: { summary: "k.a has not been verified whole for 26 hours" }
