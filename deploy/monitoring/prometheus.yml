global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tunebase
    authorization:
      credentials_file: /run/secrets/metrics_token
    static_configs:
      - targets: ["server:8750"]
