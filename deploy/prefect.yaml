# For a Prefect server with a work pool, in place of `spectile serve`:
#   prefect work-pool create spectile --type process
#   prefect deploy --all --prefect-file deploy/prefect.yaml
#   prefect worker start --pool spectile
# The pool's workers need spectile installed, and the input files.
name: spectile

definitions:
  common: &common
    name: spectile # `spectile submit` looks for this name
    tags: [spectile] # by which `spectile runs` knows its own
    work_pool: {name: spectile}
    # parameters: {scheduler: "tls://scheduler:8786", store: "s3://spectile/store.zarr"}

# The code is installed, so there is nothing to fetch.
pull: []

deployments:
  - {<<: *common, entrypoint: spectile.flows.deployed.benchmark}
  - {<<: *common, entrypoint: spectile.flows.deployed.search}
  - {<<: *common, entrypoint: spectile.flows.deployed.identify}
  - {<<: *common, entrypoint: spectile.flows.deployed.evaluate}
  - {<<: *common, entrypoint: spectile.flows.deployed.tune}
  - {<<: *common, entrypoint: spectile.flows.deployed.train}
  - {<<: *common, entrypoint: spectile.flows.deployed.embed}
  - {<<: *common, entrypoint: spectile.flows.deployed.uncertainty}
  - {<<: *common, entrypoint: spectile.flows.deployed.predict}
  - {<<: *common, entrypoint: spectile.flows.deployed.network}
