# For `promtool test rules`: a broker in every kind of trouble raises every alert, and a sound one none.
rule_files:
  - ../../../config/alerts.yml

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="topic16", instance="sick"}', values: 0x20 }
      - { series: 'topic16_store_errors_total{instance="sick"}', values: 0+1x20 }
      - { series: 'topic16_messages_dropped_total{instance="sick", reason="queue_full"}', values: 0+1x20 }
      - { series: 'topic16_messages_dropped_total{instance="sick", reason="stage_absent"}', values: 0+1x20 }
      - { series: 'topic16_outbox_bytes{instance="sick"}', values: 600000000x20 }
      - { series: 'topic16_queued_bytes{instance="sick"}', values: 9000000000x20 }
      - { series: 'topic16_connections_refused_total{instance="sick"}', values: 0+120x20 }
      - { series: 'up{job="topic16", instance="sound"}', values: 1x20 }
      - { series: 'topic16_store_errors_total{instance="sound"}', values: 3x20 }
      - { series: 'topic16_messages_dropped_total{instance="sound", reason="denied"}', values: 0+1x20 }
      - { series: 'topic16_outbox_bytes{instance="sound"}', values: 500000000x20 }
      - { series: 'topic16_queued_bytes{instance="sound"}', values: 8000000000x20 }
      - { series: 'topic16_connections_refused_total{instance="sound"}', values: 0+30x20 }
    promql_expr_test:
      - expr: count by (instance, alertstate) (ALERTS)
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="sick", alertstate="firing"}', value: 7 }
