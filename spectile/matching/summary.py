"""Counts of spectra by sort."""

from spectile.spectra.summary import summarise

__all__ = ["summarise"]
