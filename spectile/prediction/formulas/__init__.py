"""Molecular formulas and adducts, inferred from a precursor and its fragments."""
