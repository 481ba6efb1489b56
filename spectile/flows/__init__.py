"""The verbs as Prefect flows, and the ways to start them."""

# First, since it must switch off Prefect's telemetry before Prefect is imported.
import spectile.runtime  # noqa: F401
