"""Definitions of the similarities, their preprocessing and the catalogue."""
