"""Fingerprints, formulas and candidates for spectra that are in no library."""
