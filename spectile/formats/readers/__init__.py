"""One module a format of spectra."""
