"""Learned models, in torch."""
