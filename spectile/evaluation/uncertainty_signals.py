"""Signs that an ensemble works as the MS2DeepScore method describes."""

from dataclasses import dataclass

import numpy as np

from spectile.evaluation.uncertainty import ErrorSums
from spectile.evaluation.uncertainty_tables import curve, summarise
from spectile.kernels.quantiles import CELLS

PUBLISHED_RMSE = 0.15
PUBLISHED_QUARTER_RMSE = 0.11
TYPICAL_CORRELATION = 0.6
# The method gives no number for "constant" or "all near 0 or 1"; these are ours.
MOST = 0.95
NEAR = 0.04


@dataclass(frozen=True)
class Signal:
    """One check. `passed` and `measured` are None if it needs structures and there are none."""

    name: str
    passed: bool | None
    measured: float | None
    expected: str
    hint: str  # what a failure suggests

    def __str__(self) -> str:
        if self.passed is None:
            return f"{self.name}: not checked, as no pair has two structures."
        value = "undefined" if self.measured is None else f"{self.measured:.4g}"
        finding = f"{self.name}: {value}, expected {self.expected}."
        return finding if self.passed else f"{finding} {self.hint}"


def signals(sums: ErrorSums) -> list[Signal]:
    """Every check, passed or not."""
    summary, labelled = summarise(sums), sums.labelled_pairs

    def against_labels(
        name: str, value: float | None, above: bool, limit: float, hint: str
    ) -> Signal:
        passed = value is not None and (value > limit if above else value <= limit)
        expected = f"{'above' if above else 'at most'} {limit:g}"
        return Signal(name, passed if labelled else None, value, expected, hint)

    def at_most(name: str, value: float, limit: float, hint: str) -> Signal:
        return Signal(name, value <= limit, value, f"at most {limit:g}", hint)

    by_level = sums.errors[..., 0].sum(axis=1)
    # Members that agree to the last bits have no real spread: levels 0 and 1 count as one.
    commonest = max(by_level[:2].sum(), by_level.max())
    labels, near = sums.joint[:, :CELLS].sum(axis=0), round(NEAR * CELLS)
    extreme = int(labels[:near].sum() + labels[-near:].sum())
    correlations = [value for value in (summary.pearson, summary.spearman) if value is not None]
    # The curve and the histogram count the pairs separately, so they must agree.
    faults = int((np.diff(curve(sums)["retained"]) < 0).sum() + (by_level < 0).sum())
    faults += int(by_level.sum() != sums.pairs)
    unlike = "These spectra may be unlike those that the model was trained on."
    return [
        against_labels("RMSE", summary.unfiltered.rmse, False, PUBLISHED_RMSE, unlike),
        against_labels(
            "RMSE with 25 % retained", summary.quarter.rmse, False, PUBLISHED_QUARTER_RMSE, unlike
        ),
        at_most(
            "Share of pairs with one and the same IQR",
            float(commonest / sums.pairs),
            MOST,
            "Dropout may not be active.",
        ),
        against_labels(
            "Correlation of IQR with error",
            summary.iqr_error_correlation,
            True,
            0,
            "Filtering by IQR will not make this model's scores more accurate.",
        ),
        at_most(
            "Faults in the retrieval curve",
            faults,
            0,
            "The sums are damaged; compute them again.",
        ),
        against_labels(
            "Share of Tanimoto scores near 0 or 1",
            extreme / labelled if labelled else None,
            False,
            MOST,
            "Check the structures, and that they are of more than a few compounds.",
        ),
        at_most(
            "Share of medians below 0",
            float(sums.joint[:CELLS].sum() / sums.pairs),
            0,
            "The model's embeddings have negative values; read these scores as 0.",
        ),
        against_labels(
            "Correlation with Tanimoto (the higher of Pearson and Spearman)",
            max(correlations, default=None),
            True,
            TYPICAL_CORRELATION,
            "Near or below 0 the model has failed, or the structures are not these spectra's.",
        ),
    ]


def failed_signals(sums: ErrorSums) -> list[Signal]:
    """The checks that could be made and did not pass; `str` gives each one's message."""
    return [signal for signal in signals(sums) if signal.passed is False]
