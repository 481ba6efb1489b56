#!/bin/sh
# Makes the passwords and Dask's TLS certificate that the other files here need, once.
# Usage: deploy/make-secrets.sh [FOLDER]
set -eu
folder=${1:-$(dirname "$0")/secrets}
umask 077
mkdir -p "$folder"
cd "$folder"

# One self-signed certificate is authority, scheduler, worker and client: who holds its key is in.
[ -s dask.pem ] || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes \
    -subj /CN=spectile-dask -days 825 -keyout dask.key -out dask.pem 2>/dev/null

[ -s env ] || cat >env <<END
PREFECT_API_AUTH_STRING=spectile:$(openssl rand -hex 24)
POSTGRES_PASSWORD=$(openssl rand -hex 24)
AWS_ACCESS_KEY_ID=$(openssl rand -hex 10)
AWS_SECRET_ACCESS_KEY=$(openssl rand -hex 24)
SPECTILE_USER=$(id -u):$(id -g)
END

# Dask's settings, for a folder of secrets at the given path.
settings() {
    cat <<END
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: "$1/dask.pem"
      scheduler: &pair {cert: "$1/dask.pem", key: "$1/dask.key"}
      worker: *pair
      client: *pair
  # Dask's HTTP servers take no password, so they get no pages.
  scheduler: {http: {routes: []}}
  worker:
    http: {routes: []}
    # Results go to the store, so there is nothing to spill, and a paused worker would stay so.
    memory: {target: false, spill: false, pause: false}
END
}
settings "$PWD" >dask.yaml
settings /secrets >dask-in-container.yaml
