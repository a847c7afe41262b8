# For `promtool test rules`: when each shipped alert fires, and the near misses that must not.
rule_files: [../examples/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a server that is down, or left stopped
    interval: 1m
    input_series:
      - {series: 'up{job="weir", instance="down"}', values: 1 0x20}
      - {series: 'up{job="weir", instance="switched"}', values: 1 0 1x20}
      - {series: 'up{job="other", instance="down"}', values: 0x20}
      - {series: 'weir_capture_state{instance="left", state="stopped"}', values: 1x20}
      - {series: 'weir_capture_state{instance="well", state="stopped"}', values: 0x20}
      - {series: 'weir_capture_state{instance="well", state="started"}', values: 1x20}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, source, engine) (ALERTS{alertstate="firing"})
        eval_time: 2m
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WeirDown", instance="down"}', value: 1}
          - {labels: '{alertname="WeirNotCapturing", instance="left"}', value: 1}

  - name: engines
    interval: 1m
    input_series:
      - {series: 'weir_engine_behind{engine="stuck"}', values: 1x20}
      - {series: 'weir_engine_checkpoints_total{engine="stuck"}', values: 0+60x5 300x15}
      - {series: 'weir_engine_behind{engine="slow"}', values: 1x20}
      - {series: 'weir_engine_checkpoints_total{engine="slow"}', values: 0+60x20}
      - {series: 'weir_engine_behind{engine="idle"}', values: 0x8 1 0x11}
      - {series: 'weir_engine_checkpoints_total{engine="idle"}', values: 7x9 8x10}
      - {series: 'weir_engine_behind{engine="broken"}', values: 1x20}
      - {series: 'weir_engine_checkpoints_total{engine="broken"}', values: 7x20}
      - {series: 'weir_engine_state{engine="broken", state="failed"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="WeirEngineFailed", engine="broken"}', value: 1}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="WeirEngineFailed", engine="broken"}', value: 1}
          - {labels: '{alertname="WeirEngineStalled", engine="stuck"}', value: 1}

  - name: the merge
    interval: 1m
    input_series:
      - {series: 'weir_source_holds_merge{source="DOWN"}', values: 1x120}
      - {series: 'weir_source_records_total{source="DOWN"}', values: 5x120}
      - {series: 'weir_source_holds_merge{source="HOURLY"}', values: 1x120}
      - {series: 'weir_source_records_total{source="HOURLY"}', values: 5x29 6x59 7x30}
      - {series: 'weir_source_holds_merge{source="ALONE"}', values: 0x120}
      - {series: 'weir_source_records_total{source="ALONE"}', values: 5x120}
    promql_expr_test:
      - expr: *firing
        eval_time: 59m
      - expr: *firing
        eval_time: 89m
        exp_samples:
          - {labels: '{alertname="WeirMergeStalled", source="DOWN"}', value: 1}

  - name: silence
    interval: 1m
    input_series:
      - {series: 'weir_source_idle_seconds_total{source="SILENT"}', values: 0+60x180}
      - {series: 'weir_source_age_seconds{source="SILENT"}', values: 0+60x180}
      - {series: 'weir_source_idle_seconds_total{source="HOURLY"}', values: 0+60x180}
      - {series: 'weir_source_age_seconds{source="HOURLY"}', values: 300+60x59 300+60x59 300+60x60}
      - {series: 'weir_source_idle_seconds_total{source="BACKFILL"}', values: 0+50x180}
      - {series: 'weir_source_age_seconds{source="BACKFILL"}', values: 999999x180}
      - {series: 'weir_source_records_total{source="BACKFILL"}', values: 0+1000x180}
      - {series: 'weir_source_idle_seconds_total{source="THROTTLED"}', values: 0x180}
      - {series: 'weir_source_age_seconds{source="THROTTLED"}', values: 0+60x180}
      - {series: 'weir_logstream_held_seconds_total', values: 0+60x180}
      - {series: 'weir_source_idle_seconds_total{source="BATCH"}', values: 0+60x180}
      - {series: 'weir_source_stopped{source="BATCH"}', values: 0x180}
      - {series: 'weir_source_intermittent{source="BATCH"}', values: 1x180}
      - {series: 'weir_source_awaits_gap{source="BATCH"}', values: 0x180}
    promql_expr_test:
      - expr: *firing
        eval_time: 119m
      - expr: *firing
        eval_time: 179m
        exp_samples:
          - {labels: '{alertname="WeirSourceQuiet", source="SILENT"}', value: 1}

  - name: a server that answers, while changes do not flow
    interval: 1m
    input_series:
      - {series: 'weir_mounted_timestamp_seconds{instance="looping"}', values: 0+60x40}
      - {series: 'weir_mounted_timestamp_seconds{instance="switched"}', values: 0x30 1800x9}
      - {series: 'weir_capture_failed{instance="capture"}', values: 1x40}
      - {series: 'weir_retention_failed{instance="retention"}', values: 1x40}
      - {series: 'weir_logstream_offload_failed{instance="retention"}', values: 0x40}
      - {series: 'weir_logstream_offload_failed{instance="offload"}', values: 1x40}
      - {series: 'weir_source_has_unread_logs{source="BACK"}', values: 1x40}
      - {series: 'weir_source_has_unread_logs{source="DOWN"}', values: 0x40}
      - {series: 'weir_source_idle_seconds_total{instance="hung", source="A"}', values: 9x40}
      - {series: 'weir_source_idle_seconds_total{instance="busy", source="A"}', values: 9x40}
      - {series: 'weir_source_records_total{instance="busy", source="A"}', values: 0+9x40}
      - {series: 'weir_source_idle_seconds_total{instance="merging", source="A"}', values: 9x40}
      - {series: 'weir_merge_held_units{instance="merging"}', values: 9x40}
      - {series: 'weir_segment_rejected_changes_total{engine="most"}', values: 0+9x40}
      - {series: 'weir_segment_delivered_changes_total{engine="most", operation="insert"}', values: 0+1x40}
      - {series: 'weir_segment_rejected_changes_total{engine="few"}', values: 0+1x40}
      - {series: 'weir_segment_delivered_changes_total{engine="few", operation="insert"}', values: 0+9x40}
      - {series: 'weir_segment_delivered_changes_total{engine="few", operation="delete"}', values: 0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirRestarting", instance="looping"}', value: 1}
          - {labels: '{alertname="WeirCaptureFailed", instance="capture"}', value: 1}
          - {labels: '{alertname="WeirCaptureFailed", instance="retention"}', value: 1}
          - {labels: '{alertname="WeirCaptureFailed", instance="offload"}', value: 1}
          - {labels: '{alertname="WeirSourceUnread", source="BACK"}', value: 1}
          - {labels: '{alertname="WeirSourceHung", instance="hung", source="A"}', value: 1}
          - {labels: '{alertname="WeirChangesRejected", engine="most"}', value: 1}

  - name: logs without changes
    interval: 5m
    input_series:
      - {series: 'weir_source_records_total{instance="read"}', values: 0+1000x300}
      - {series: 'weir_engine_changes_total{instance="read", engine="starved"}', values: 7x300}
      - {series: 'weir_engine_changes_total{instance="read", engine="nightly"}', values: 7x100 8x199}
    promql_expr_test:
      - expr: *firing
        eval_time: 1441m
        exp_samples:
          - {labels: '{alertname="WeirNothingDelivered", instance="read", engine="starved"}', value: 1}

  - name: gaps
    interval: 1m
    input_series:
      - {series: 'weir_source_awaits_gap{source="LOST"}', values: 1x20}
      - {series: 'weir_source_awaits_gap{source="OVERTAKEN"}', values: 1x9 0 1x10}
      - {series: 'weir_engine_awaits_gap{engine="late"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="WeirLogGap", source="LOST"}', value: 1}
          - {labels: '{alertname="WeirLogGap", engine="late"}', value: 1}

  - name: invalid fields
    interval: 1m
    input_series:
      - {series: 'weir_engine_changes_total{engine="first"}', values: 0+1000x140}
      - {series: 'weir_engine_invalid_fields_total{engine="first"}', values: 0x120 1+1x19}
      - {series: 'weir_engine_changes_total{engine="worse"}', values: 0+1000x140}
      - {series: 'weir_engine_invalid_fields_total{engine="worse"}', values: 0+10x120 1300+100x19}
      - {series: 'weir_engine_changes_total{engine="busier"}', values: 0+1000x120 130000+10000x19}
      - {series: 'weir_engine_invalid_fields_total{engine="busier"}', values: 0+10x120 1300+100x19}
      - {series: 'weir_engine_changes_total{engine="idle"}', values: 1000x140}
      - {series: 'weir_engine_invalid_fields_total{engine="idle"}', values: 500x140}
    promql_expr_test:
      - expr: *firing
        eval_time: 120m
      - expr: *firing
        eval_time: 135m
        exp_samples:
          - {labels: '{alertname="WeirInvalidFieldsRising", engine="first"}', value: 1}
          - {labels: '{alertname="WeirInvalidFieldsRising", engine="worse"}', value: 1}
