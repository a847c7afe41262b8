# Prometheus alert rules for Weir. They expect the servers to be scraped as the job "weir", at
# least once a minute, and each member's logs to arrive at least once an hour.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Weir at {{ $labels.instance }} does not answer.
          description: See its messages, mend the cause, and start it; it goes on from its checkpoints.

      # A server that is started again at once seldom misses a scrape.
      - alert: WeirRestarting
        expr: changes(weir_mounted_timestamp_seconds[15m]) > 3
        labels: {severity: critical}
        annotations:
          summary: Weir at {{ $labels.instance }} keeps ending and starting again.
          description: See its messages, and whether it is killed for want of memory.

      # Capture that has failed still counts as started, while any engine has not ended.
      - alert: WeirCaptureFailed
        expr: |
          weir_capture_failed == 1 or weir_logstream_offload_failed == 1
          or weir_retention_failed == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Capture, offload or retention at {{ $labels.instance }} has failed.
          description: weir display says why. Keep the logs until it is mended.

      - alert: WeirNotCapturing
        expr: weir_capture_state{state!="started"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Capture at {{ $labels.instance }} is {{ $labels.state }}.
          description: weir display shows any error. Go on with weir start or weir resume.

      - alert: WeirEngineFailed
        expr: weir_engine_state{state="failed"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Engine {{ $labels.engine }} has failed.
          description: weir display says why. Mend the cause, then use weir start --engine.

      # An engine that is getting on, however slowly, makes a checkpoint every second or so.
      - alert: WeirEngineStalled
        expr: |
          weir_engine_behind == 1
          unless changes(weir_engine_checkpoints_total[2m]) > 0
          unless ignoring(state) weir_engine_state{state="failed"} == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Engine {{ $labels.engine }} has changes waiting, and delivers none.
          description: It is paused or stopped, or its target or an exit hangs. See weir display --watch.

      # Waiting for one member's next log is normal, for as long as a log takes to arrive.
      - alert: WeirMergeStalled
        expr: |
          weir_source_holds_merge == 1
          unless changes(weir_source_records_total[15m]) > 0
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: Committed changes of other members wait for {{ $labels.source }}.
          description: Bring its logs. If the member is down, take it out with weir stop --source.

      # Old logs that are still being read, or that wait for an engine, are no silence.
      - alert: WeirSourceQuiet
        expr: |
          rate(weir_source_idle_seconds_total[15m]) > 0.5
          unless changes(weir_source_records_total[15m]) > 0
          unless weir_source_age_seconds < 3600
          unless weir_source_stopped + weir_source_intermittent + weir_source_awaits_gap > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No log has come from {{ $labels.source }} for over an hour.
          description: Check that IMS archives its logs, and that they are being transferred.

      - alert: WeirSourceHung
        expr: |
          rate(weir_source_idle_seconds_total[15m]) <= 0.5
          unless changes(weir_source_records_total[15m]) > 0
          unless on(instance) weir_capture_state{state="started"} == 0
          unless on(instance) weir_merge_held_units > 0
          unless on(instance) rate(weir_logstream_held_seconds_total[15m]) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Reading the logs of {{ $labels.source }} hangs.
          description: Check the disk or the mount that holds its folder.

      - alert: WeirSourceUnread
        expr: weir_source_has_unread_logs == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Logs come for {{ $labels.source }}, which is stopped.
          description: Put it back with weir start --source. Its changes may then be late.

      # Logs may arrive out of order, so a gap is given time to close.
      - alert: WeirLogGap
        expr: weir_source_awaits_gap == 1 or weir_engine_awaits_gap == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: A log that {{ or $labels.source $labels.engine }} needs is missing or damaged.
          description: weir display names the records. Bring that log, or accept the loss with weir skip.

      - alert: WeirNothingDelivered
        expr: |
          weir_engine_changes_total == weir_engine_changes_total offset 1d
          and on(instance) increase(weir_source_records_total[1d]) > 0
        labels: {severity: warning}
        annotations:
          summary: Logs are read, but engine {{ $labels.engine }} has delivered nothing for a day.
          description: Check the DBDs' EXIT= on the host, and the totals in weir display.

      - alert: WeirChangesRejected
        expr: |
          increase(weir_segment_rejected_changes_total[15m])
          > sum without(operation) (increase(weir_segment_delivered_changes_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Engine {{ $labels.engine }} rejects most changes of {{ $labels.segment }}.
          description: They are in its exception store. A layout may have changed.

      # Many databases always hold some invalid fields, so the measure is the day before.
      - alert: WeirInvalidFieldsRising
        expr: |
          increase(weir_engine_invalid_fields_total[15m]) > 0
          unless increase(weir_engine_invalid_fields_total[15m])
                 / increase(weir_engine_changes_total[15m])
              <= 2 * increase(weir_engine_invalid_fields_total[1d] offset 15m)
                 / increase(weir_engine_changes_total[1d] offset 15m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Engine {{ $labels.engine }} meets over twice its usual share of invalid fields.
          description: A layout may have changed. weir_segment_invalid_fields_total names the segment.
