# One small image runs the operator, the Jobs, the loader and the proxy.
# The engine is any stock vLLM image. `--target workloads` has what batches and evaluations need.
ARG BASE=python:3.14-slim-trixie
# A batch can join only a Ray cluster that has the same version of Python.
ARG WORKLOADS_BASE=python:3.11-slim-trixie

FROM scratch AS source
COPY pyproject.toml requirements.lock README.md LICENSE /source/
COPY loader /source/loader
COPY operator /source/operator

FROM ${WORKLOADS_BASE} AS workloads
RUN --mount=from=source,source=/source,target=/source python3 -m venv /opt/shardlift \
  && /opt/shardlift/bin/pip install --no-cache-dir --constraint /source/requirements.lock \
    "/source[azure,gcs,workloads]" \
  && useradd --uid 1000 --user-group --home-dir /tmp --no-create-home shardlift
LABEL org.opencontainers.image.title=shardlift org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/opt/shardlift/bin:$PATH PYTHONUNBUFFERED=1
USER 1000:1000
ENTRYPOINT ["shardlift"]
CMD ["--help"]

FROM ${BASE} AS shardlift
RUN --mount=from=source,source=/source,target=/source python3 -m venv /opt/shardlift \
  && /opt/shardlift/bin/pip install --no-cache-dir --constraint /source/requirements.lock \
    "/source[azure,gcs]" \
  && useradd --uid 1000 --user-group --home-dir /tmp --no-create-home shardlift
LABEL org.opencontainers.image.title=shardlift org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/opt/shardlift/bin:$PATH PYTHONUNBUFFERED=1
USER 1000:1000
ENTRYPOINT ["shardlift"]
CMD ["--help"]
