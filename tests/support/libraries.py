"""Libraries whose segments and blocks are tiny, so that a few hundred spectra make many."""

import polars as pl

from spectile import Spectra
from spectile.spectra import blocks
from spectile.spectra.judging import judged
from spectile.storage.library import editing, segments
from tests.support.awkward_spectra import awkward


def shrink(patch):
    patch.setattr(blocks, "LIBRARY_BLOCK_ROWS", 250)
    patch.setattr(editing, "SEGMENT_ROWS", 640)
    patch.setattr(editing, "TINY_SEGMENT", 8)
    patch.setattr(editing, "MOST_REWRITTEN_ROWS", 300)
    patch.setattr(segments, "CHUNKS", {"peak": 64, "spectrum": 16})
    patch.setattr(segments, "TEXT_CHUNK", 8)
    patch.setattr("spectile.storage.library.folder._sync", lambda path: None)


def references(seed, count):
    """Awkward accurate MS/MS spectra. Every seventh has no precursor."""
    spectra = awkward(seed, count)
    number = pl.int_range(pl.len())
    return judged(
        spectra.with_columns(
            id=pl.format("{}-{}", pl.lit(seed), number),
            precursor_mz=pl.when(number % 7 > 0).then("precursor_mz"),
            spectrum_kind=pl.lit("MS/MS"),
            fragment_resolution=pl.lit("accurate"),
            precursor_resolution=pl.lit("accurate"),
        ).with_columns(
            precursor_resolution=pl.when(number % 7 > 0).then("precursor_resolution"),
        )
    )


def assert_equal(found: Spectra, expected: Spectra):
    for name in ("mz", "intensity", "offsets", "precursor_mz"):
        assert getattr(found, name).tobytes() == getattr(expected, name).tobytes(), name
    assert found.metadata.equals(expected.metadata)
