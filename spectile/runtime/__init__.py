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

# Each is the flow of its name in the module of its name, and has a command of that name.
FLOWS = ("benchmark", "search", "tune", "train", "embed", "uncertainty", "predict", "network")
NEED_TORCH = ("train", "embed", "uncertainty")
