"""A study: spectra with their feature table and their samples."""
