"""Formulas, adducts, fingerprints and scaffolds."""
