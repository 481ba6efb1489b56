"""Scores from matchms's greedy classes. The guard runs this as a program of its own."""

import gc
import math
import pickle
import sys
from collections.abc import Mapping, Sequence
from typing import Any

Peaks = tuple[Any, float]  # a (peaks, 2) array, and the precursor m/z or NaN


def matchms_scores(
    name: str, settings: Mapping[str, Any], library: Sequence[Peaks], queries: Sequence[Peaks]
) -> list[float]:
    """The score of each pair (library[i], queries[i]); 0 where it lacks a needed precursor."""
    from matchms import Spectrum, similarity

    keeping_all_peaks: Any
    kind, keeping_all_peaks = {
        "cosine": (similarity.CosineGreedy, {"remove_precursor": False}),
        "modified_cosine": (similarity.ModifiedCosineGreedy, {"remove_precursor": False}),
        "neutral_loss": (similarity.NeutralLossesCosine, {"offset_to_precursor": -1e-9}),
    }[name]
    shared = {key: settings[key] for key in ("tolerance", "mz_power", "intensity_power")}
    measure = kind(noise_cutoff=0, **keeping_all_peaks, **shared)

    def score(*pair: Peaks) -> float:
        if name != "cosine" and any(math.isnan(precursor) for _, precursor in pair):
            return 0.0
        spectra = [
            Spectrum(*peaks.T, {} if math.isnan(mz) else {"precursor_mz": mz}, False)
            for peaks, mz in pair
        ]
        return float(measure.pair(*spectra)["score"])

    return [score(*pair) for pair in zip(library, queries, strict=True)]


if __name__ == "__main__":
    gc.disable()
    for order in pickle.load(sys.stdin.buffer):
        print(*matchms_scores(*order))
    gc.freeze()
