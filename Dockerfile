# Two images: `server` (the default) and `worker`.
FROM python:3.11-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1 TUNEBASE_HOME=/data
RUN useradd --create-home --uid 10001 tunebase && install --directory --owner tunebase /data

FROM base AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /dist /source && cp /source/constraints.txt /dist

FROM base AS worker
# Triton builds its launcher with the C compiler. The CUDA libraries come with torch.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=from=wheel,source=/dist,target=/dist \
    pip install --constraint /dist/constraints.txt "$(echo /dist/*.whl)[worker]"
# GKE mounts the driver and nvidia-smi here, and leaves it to the image to look.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 PATH=$PATH:/usr/local/nvidia/bin
USER 10001
WORKDIR /data
ENTRYPOINT ["tunebase"]
CMD ["sweep", "example:matmul"]

FROM base AS server
# For `tunebase db backup`. pg_dump refuses a Postgres newer than itself, so keep up with docker-compose.yml.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-client-15 \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=from=wheel,source=/dist,target=/dist \
    pip install --constraint /dist/constraints.txt "$(echo /dist/*.whl)[server]"
USER 10001
WORKDIR /data
ENV TUNEBASE_HOST=0.0.0.0 TUNEBASE_PORT=8750
EXPOSE 8750
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD python -c "import os, urllib.request as r; r.urlopen(f'http://127.0.0.1:{os.environ[\"TUNEBASE_PORT\"]}/healthz', timeout=4)"
ENTRYPOINT ["tunebase"]
CMD ["serve"]
