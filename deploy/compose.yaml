# deploy/make-secrets.sh
# DATA=$PWD docker compose -f deploy/compose.yaml --env-file deploy/secrets/env up --build
name: spectile

x-spectile: &spectile
  image: spectile
  pull_policy: never
  user: ${SPECTILE_USER:?Run make-secrets.sh and pass --env-file}
  init: true
  restart: unless-stopped

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?}

x-store: &store
  <<: *keys
  FSSPEC_S3_ENDPOINT_URL: http://s3:8333
  AWS_EC2_METADATA_DISABLED: "true"

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, prefect], interval: 5s, retries: 30}

  prefect:
    <<: *spectile
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_API_AUTH_STRING:?}
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD:?}@postgres/prefect
    ports: ["127.0.0.1:4200:4200"]
    depends_on: {postgres: {condition: service_healthy}}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 60

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 gateway asks for keys, so the rest stays on the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: *keys
    volumes: ["s3:/data"]

  scheduler:
    <<: *spectile
    command: dask scheduler --protocol tls --no-dashboard --dashboard-address 127.0.0.1:0
    volumes: &tls
      - ./secrets/dask.pem:/secrets/dask.pem:ro
      - ./secrets/dask.key:/secrets/dask.key:ro
      - ./secrets/dask-in-container.yaml:/secrets/dask-in-container.yaml:ro
    depends_on: [prefect] # which builds the image

  worker:
    <<: *spectile
    command: >-
      dask worker tls://scheduler:8786 --nthreads ${THREADS:-2}
      --no-dashboard --dashboard-address 127.0.0.1:0
    environment: *store
    volumes: *tls
    scale: ${WORKERS:-2}
    depends_on: [scheduler, s3]

  serve:
    <<: *spectile
    command: spectile serve --scheduler tls://scheduler:8786 --store s3://spectile/store.zarr
    environment:
      <<: *store
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_UI_URL: http://127.0.0.1:4200
      PREFECT_API_AUTH_STRING: ${PREFECT_API_AUTH_STRING:?}
    volumes: ["./secrets:/secrets:ro", "${DATA:?Name the folder of inputs and outputs}:/data"]
    depends_on: {prefect: {condition: service_healthy}, worker: {condition: service_started}}

volumes:
  postgres:
  s3:
