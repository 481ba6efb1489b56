"""The Prefect server that one user's commands share."""
