"""Zarr layout, result keys and completion records."""
