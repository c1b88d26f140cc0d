# Prometheus alerts for topic16. The sizes are half of the default [limits]: change them together.
groups:
  - name: topic16
    rules:
      - alert: Topic16Down
        expr: up{job="topic16"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: Topic16StoreFailing
        expr: increase(topic16_store_errors_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot write its store. Check the disk that holds data_dir."

      # The other reasons are a client's own doing, or the ACL's.
      - alert: Topic16DroppingMessages
        expr: increase(topic16_messages_dropped_total{reason=~".+_full|stage_absent|stage_silent|node_unreachable"}[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} drops messages ({{ $labels.reason }}). `topic16 status` shows whose."

      - alert: Topic16OutboxesFilling
        expr: topic16_outbox_bytes > 512 * 1024 ^ 2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has slow readers. `topic16 status` shows which."

      - alert: Topic16QueuesFilling
        expr: topic16_queued_bytes > 8 * 1024 ^ 3
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has long queues. `topic16 status` shows whose."

      - alert: Topic16RefusingConnections
        expr: rate(topic16_connections_refused_total[5m]) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps refusing clients. Its log says why."
