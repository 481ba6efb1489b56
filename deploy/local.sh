#!/bin/bash
# The topology of compose.yaml on this machine's loopback, without Docker, until Ctrl-C.
# Usage: deploy/local.sh FOLDER [WORKERS] [FIRST_PORT]
# Needs openssl, and spectile's environment activated. The store is a folder. With S3=yes it is in
# SeaweedFS's `weed`, whose other ports take no password: not for a machine with other users.
set -eu
: "${1:?Name a folder for the secrets, logs and store}"
workers=${2:-2} port=${3:-4200}
fail() { echo "$1" >&2; exit 1; }
is_open() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

for program in spectile uvicorn dask openssl ${S3:+weed}; do
    command -v "$program" >/dev/null || fail "$program is not on the PATH."
done
for taken in "$port" $((port + 1)) ${S3:+$(seq $((port + 2)) $((port + 5)))}; do
    ! is_open "$taken" || fail "Port $taken is in use. Give another FIRST_PORT: $0 $1 $workers PORT"
done

mkdir -p "$1"
folder=$(cd "$1" && pwd)
"$(dirname "$0")/make-secrets.sh" "$folder/secrets"
mkdir -p -m 700 "$folder/prefect"

cat >"$folder/env" <<END
set -a
. "$folder/secrets/env"
DASK_CONFIG="$folder/secrets/dask.yaml"
PREFECT_API_URL=http://127.0.0.1:$port/api
${S3:+FSSPEC_S3_ENDPOINT_URL=http://127.0.0.1:$((port + 2))}
AWS_EC2_METADATA_DISABLED=true
set +a
END
. "$folder/env"
export DO_NOT_TRACK=1 PREFECT_SERVER_ANALYTICS_ENABLED=false PREFECT_HOME="$folder/prefect"
export PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT=false

echo "Starting. The first time, Prefect takes a while to make its database."
set -m # each program gets a process group, which ends with this script
started=()
start() { "${@:2}" >"$folder/$1.log" 2>&1 </dev/null & started=("$!" "${started[@]}"); }
stop() { for pid in "${started[@]}"; do kill -- "-$pid" && wait "$pid" || true; done 2>/dev/null; }
trap stop EXIT
trap 'exit 0' INT TERM
await() {
    for _ in $(seq 600); do is_open "$2" && return; sleep 0.3; done
    fail "$1 did not start. See $folder/$1.log"
}

# What `prefect server start` runs, but patient with SQLite.
PREFECT_SERVER_API_AUTH_STRING=$PREFECT_API_AUTH_STRING \
    PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=http://127.0.0.1:$port \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=$folder/prefect/ui \
    PREFECT_SERVER_UI_API_URL=/api \
    start prefect uvicorn --factory spectile.runtime.server.retry:create_app --no-access-log \
    --host 127.0.0.1 --port "$port"

store=$folder/store.zarr
if [ "${S3:-}" ]; then
    store=s3://spectile/store.zarr
    mkdir -p -m 700 "$folder/s3"
    start s3 weed server -dir="$folder/s3" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
        -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0 \
        -volume.preStopSeconds=0 -s3 -s3.port=$((port + 2)) -s3.port.iceberg=0 \
        -master.port=$((port + 3)) -volume.port=$((port + 4)) -filer.port=$((port + 5))
    await s3 $((port + 2))
fi

scheduler=tls://127.0.0.1:$((port + 1))
quiet=(--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0)
start scheduler dask scheduler --protocol tls --port $((port + 1)) "${quiet[@]}"
start workers dask worker "$scheduler" --nworkers "$workers" --nthreads 1 "${quiet[@]}"
await scheduler $((port + 1))
await prefect "$port"
start serve spectile serve --scheduler "$scheduler" --store "$store"
until grep -qs Serving "$folder/serve.log"; do
    kill -0 "${started[0]}" 2>/dev/null || { cat "$folder/serve.log" >&2; exit 1; }
    sleep 0.3
done

echo "The UI is at http://127.0.0.1:$port. Sign in with the whole line that this prints:"
echo "  sed -n s/PREFECT_API_AUTH_STRING=//p '$folder/secrets/env'"
echo "The scheduler is $scheduler, the store is $store, and the logs are in $folder."
echo "Ready. In another shell: . '$folder/env'; spectile submit --watch demo"
wait "${started[0]}"
