apiVersion: 1
providers:
  - name: tunebase
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
