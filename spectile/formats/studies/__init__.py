"""The tables of a study: features, samples and edges in; mzTab-M and GNPS's columns out."""
