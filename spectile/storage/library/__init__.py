"""A spectral library as a Zarr hierarchy, which opens without being loaded.

    library.zarr/
      zarr.json            names the current version; replacing it is the only change ever made
      _versions/ID.json    the manifest of a version, named by its digest
      _segments/NAME/      a Zarr group of spectra, sorted by precursor, that never changes
      _indices/ID/         for one similarity, a file for each block of each segment

A *row* counts spectra in the order in which they were added. A *position* counts them as the
segments hold them. docs/libraries.md describes the arrays.
"""
