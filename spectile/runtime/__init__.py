"""All that knows the insides of Prefect and Dask."""

import os

# Prefect reports home unless these are set before it is imported. Child processes inherit them.
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS="false",
    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
)

# On each of our runs, since another program on a shared server may have a flow of the same name.
TAG = "spectile"
