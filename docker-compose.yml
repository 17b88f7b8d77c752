# Postgres, the server and, with `--profile gpu`, a worker. See docs/deployment.md.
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

volumes:
  postgres:
  worker:
