# A whole Prometheus configuration for one broker on the same machine.
global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: topic16
    static_configs:
      - targets: ["127.0.0.1:9883"]
