"""Prefect flows: plan blocks, fan out, reduce."""
