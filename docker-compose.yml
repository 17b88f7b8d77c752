# Postgres, the server and, with `--profile gpu`, a worker. See docs/reference/deployment.md.
# `--profile monitoring` adds Prometheus and Grafana. See docs/reference/monitoring.md.
name: tunebase

services:
  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: tunebase
      POSTGRES_DB: tunebase
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a secret, such as the output of openssl rand -hex 24}
    shm_size: 256mb
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the temporary server that makes a new cluster answers on the socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tunebase, --dbname=tunebase]
      interval: 5s
      timeout: 5s
      retries: 20

  server:
    build:
      context: .
      target: server
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      TUNEBASE_DB: postgresql://tunebase@postgres:5432/tunebase
      # Apart from the URL, so that it may hold any character.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a secret, such as the output of openssl rand -hex 24}
      TUNEBASE_ADMIN_TOKEN: ${TUNEBASE_ADMIN_TOKEN:?set it to a secret, such as the output of openssl rand -hex 24}
    ports:
      - ${TUNEBASE_PUBLISH:-127.0.0.1:8750}:8750
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 30s

  worker:
    profiles: [gpu]
    build:
      context: .
      target: worker
    init: true
    depends_on:
      server:
        condition: service_healthy
    environment:
      TUNEBASE_URL: http://server:8750
      TUNEBASE_TOKEN: ${TUNEBASE_TOKEN:-${TUNEBASE_ADMIN_TOKEN}}
    volumes:
      # The spool outlives the container.
      - worker:/data
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    secrets: [metrics_token]
    volumes:
      - ./deploy/monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    depends_on: [prometheus]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-${TUNEBASE_ADMIN_TOKEN}}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/tunebase.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports:
      - ${GRAFANA_PUBLISH:-127.0.0.1:3000}:3000
    volumes:
      - ./deploy/monitoring/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/monitoring/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - grafana:/var/lib/grafana
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

secrets:
  metrics_token:
    environment: TUNEBASE_METRICS_TOKEN

volumes:
  grafana:
  prometheus:
  postgres:
  worker:
