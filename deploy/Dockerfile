# One image for the Prefect server, the driver, the scheduler and the workers.
# From the project's root: docker build -f deploy/Dockerfile -t spectile .
FROM python:3.11-slim

# Add `deep` for the learned models.
ARG EXTRAS=cluster

# RDKit draws structures with these.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 libxext6 libxrender1 \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY spectile /src/spectile
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[${EXTRAS}]" \
    && install -d -m 1777 /home/spectile /data

ENV HOME=/home/spectile \
    DASK_CONFIG=/secrets/dask-in-container.yaml \
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT=false \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/spectile/ui

USER 1000:1000
# For this machine's kind of processor. Any other compiles its own on first use.
RUN spectile compile && chmod -R a+rwX /home/spectile/.cache
WORKDIR /data
CMD ["spectile", "--help"]
