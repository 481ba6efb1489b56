"""Consensus, metrics, bootstrap and grids."""
