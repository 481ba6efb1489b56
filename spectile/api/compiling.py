"""Compile every kernel ahead of its first use, by running each job on a few simulated spectra."""

import logging
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from spectile.api import verb_named
from spectile.api.files import write
from spectile.api.score import score
from spectile.evaluation.simulation import simulate_spectra
from spectile.formats.reading import read_files
from spectile.formats.writing import write_spectra
from spectile.kernels.compiler import KERNELS
from spectile.kernels.packed_numbers import numpress_integers, undo_prediction
from spectile.matching.searcher import all_cores
from spectile.spectra import Spectra
from spectile.spectra.kinds import EI
from spectile.spectra.profiles import centroided

COMPOUNDS = 150  # enough for a search to build an index, and for a model to be fitted


def _call(name: str, *arguments: Any, **keywords: Any) -> Any:
    result = verb_named(name).quietly(*arguments, workers=1, **keywords)
    result.table()
    return result


def _searches(spectra: Spectra, *similarities: str, **settings: Any) -> None:
    for name in similarities:
        _call("search", spectra, spectra, name, max_peaks=5, **settings)
        _call("search", spectra, spectra, name, precursor_tolerance=0.01, **settings)


def _stored(spectra: Spectra) -> None:
    with TemporaryDirectory() as folder:
        write_spectra(spectra, Path(folder, "library.zarr"))
        read_files(Path(folder, "library.zarr"))


def _identify(spectra: Spectra) -> None:
    with TemporaryDirectory() as folder:
        _call("identify", spectra, spectra, out=folder)  # its report has a kernel too
    nominal = replace(spectra, mz=spectra.mz.round(), precursor_mz=np.full(len(spectra), np.nan))
    as_ei = nominal.with_columns(ionization=pl.lit("EI"))
    _call("identify", as_ei, as_ei)


def _predict(spectra: Spectra) -> None:
    unknowns = replace(spectra[:9], metadata=spectra[:9].metadata.select("id", "polarity"))
    _call("predict", Spectra.concatenate([unknowns, spectra[:9]]), spectra)


def _files(spectra: Spectra) -> None:
    with TemporaryDirectory() as folder:
        write(spectra, path := Path(folder, "library.zarr"))
        _call("search", spectra[:2], path)
    mz = np.linspace(99.9, 100.1, 41)
    profile = Spectra.from_peaks([np.column_stack((mz, np.exp(-(((mz - 100) / 0.03) ** 2))))])
    centroided(profile.with_columns(peak_type=pl.lit("profile")), np.zeros(1, bool))
    numpress_integers(np.empty(0, np.uint8), np.empty(0, np.int64))
    for kind in (np.float32, np.float64):
        undo_prediction(np.ones(3, kind), True)


def _learned(spectra: Spectra) -> None:
    with TemporaryDirectory() as folder:
        _call("train", spectra, epochs=1, out=folder)
        model = Path(folder, "model.pt")
        _call("uncertainty", spectra[:20], model=model, members=2)
        _call("search", spectra[:20], spectra, "ms2deepscore", model=model)
        score.quietly(spectra[:2], similarity="ms2deepscore", model=model)


# The slowest first. They share few kernels, so that little is compiled twice.
PARTS: dict[str, Callable[[Spectra], object]] = {
    "entropy and the aligned measures": lambda spectra: _searches(spectra, "entropy", "tsallis"),
    "the cosines": lambda spectra: _searches(spectra, "modified_cosine"),
    "NIST's match factors": lambda spectra: _searches(spectra, "nist_identity"),
    "reverse scores": lambda spectra: _searches(spectra, "entropy", "cosine", reverse=True),
    "the benchmark": lambda spectra: _call("benchmark", spectra, setting="all", split="random"),
    "identification": _identify,
    "identification of EI spectra": lambda spectra: _call(
        "identify", *[spectra.with_columns(spectrum_kind=pl.lit(EI))] * 2
    ),
    "prediction": _predict,
    "reading and libraries": _files,
    "libraries": _stored,
}
if find_spec("torch") and find_spec("sklearn"):
    PARTS["the learned models"] = _learned


def _compile_part(name: str) -> set[str]:
    """Gives the kernels that this process now has."""
    logging.getLogger("spectile").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    PARTS[name](simulate_spectra(COMPOUNDS))
    return {title for title, kernel in KERNELS.items() if kernel.signatures}


def compile_kernels(workers: int | None = None) -> Iterator[tuple[str, set[str]]]:
    """Each part as it ends, with its kernels. numba compiles one at a time in a process."""
    count = min(workers or all_cores(), len(PARTS))
    with ProcessPoolExecutor(count, get_context("spawn")) as processes:
        names = {processes.submit(_compile_part, name): name for name in PARTS}
        for future in as_completed(names):
            yield names[future], future.result()
