"""A tuning as an experiment: selection on some compounds, and a test on the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints
from spectile.errors import InputError, StopEarlyError
from spectile.evaluation.accuracy import RANKS, Evaluation, evaluate_methods
from spectile.evaluation.bootstrap import mean_intervals
from spectile.evaluation.truth import Truth
from spectile.evaluation.tuning import Point, Trial, Tuning
from spectile.matching.methods import Method
from spectile.matching.searcher import Searcher


def held_out(compounds: Any, share: float, seed: int) -> Any:
    """Which queries are of the compounds, drawn at random, that selection never sees."""
    distinct = np.unique(compounds)
    if len(distinct) < 2:
        raise InputError("Tuning needs queries of at least two compounds, to hold some out.")
    count = min(max(round(share * len(distinct)), 1), len(distinct) - 1)
    return np.isin(compounds, np.random.default_rng(seed).permutation(distinct)[:count])


@dataclass(frozen=True, eq=False)
class Tuned:
    trials: list[Trial]  # in the order tried
    best: Method
    held_out: Evaluation  # of `tuned` and `untuned`
    verdict: str  # whether the gain is more than noise


@dataclass(frozen=True, eq=False)
class Experiment:
    """A tuning with its queries split by compound. Whoever searches never sees a compound."""

    tuning: Tuning
    truth: Truth
    selection: Ints  # rows of the queries
    test: Ints
    untuned: Method
    seed: int

    @classmethod
    def plan(cls, tuning: Tuning, holdout: float, seed: int) -> Experiment:
        truth = Truth.without_copies(tuning.pairing)
        rows = np.flatnonzero(truth.labelled)
        kept_back = held_out(truth.compounds[rows], holdout, seed)
        return cls(tuning, truth, rows[~kept_back], rows[kept_back], tuning.untuned, seed)

    def split(self) -> pl.DataFrame:
        """`query_id` and `set`, in the queries' order."""
        rows = np.union1d(self.selection, self.test)
        sets = np.where(np.isin(rows, self.test), "held_out", "selection")
        ids = self.tuning.pairing.queries.metadata["id"][rows]
        return pl.DataFrame({"query_id": ids, "set": sets})

    def run(
        self,
        searcher: Searcher,
        generations: int,
        on_trial: Callable[[Trial], object] = lambda trial: None,
    ) -> Tuned:
        """Select the most accurate trial (of equals, the first), then measure it.

        The untuned method is the first trial. `on_trial` may raise StopEarlyError.
        """
        pairing, truth = self.tuning.pairing, self.truth
        selection, trials = pairing.queries[self.selection], list[Trial]()

        def measure(methods: Sequence[Method], title: str) -> None:
            searches = searcher(selection, pairing.library, methods, truth.depth(1), title)
            for method, found in zip(methods, searches, strict=True):
                right = truth.correct(self.selection, truth.counted(self.selection, found, 1))
                trials.append((method, float(right.mean())))
                on_trial(trials[-1])

        def top1(points: Sequence[Point], title: str) -> Floats:
            methods = [self.tuning.method(point) for point in points]
            if any(method.similarity.embeds for method in (self.untuned, *methods)):
                raise InputError(
                    "A learned similarity has no preprocessing to tune. Compare it with `evaluate`."
                )
            is_new = np.array([method != self.untuned for method in methods])
            new = [method for method, wanted in zip(methods, is_new, strict=True) if wanted]
            if batch := new if trials else [self.untuned, *new]:
                measure(batch, title)
            accuracies = np.full(len(methods), trials[0][1])
            accuracies[is_new] = [accuracy for _, accuracy in trials[len(trials) - len(new) :]]
            return accuracies

        with suppress(StopEarlyError):
            self.tuning.explore(top1, generations, self.seed)
        best = max(trials, key=lambda trial: trial[1])[0]
        methods = {"tuned": best, "untuned": self.untuned}
        tested = evaluate_methods(
            pairing,
            truth,
            methods,
            searcher,
            max(RANKS),
            self.seed,
            self.test,
            "held-out compounds",
        )
        return Tuned(trials, best, tested, self._verdict(best, tested))

    def _verdict(self, best: Method, tested: Evaluation) -> str:
        if best == self.untuned:
            return "No trial beat the untuned method, so that is the one in best.toml."
        tuned, untuned = tested.by_query["correct"].to_numpy().astype(float).reshape(2, -1)
        gains = (tuned - untuned)[:, None]
        low, high = mean_intervals(gains, self.truth.compounds[self.test], self.seed)[:, 0]
        meaning = "That is within noise: these data do not show that tuning helps."
        if low > 0:
            meaning = "That is more than noise."
        elif high < 0:
            meaning = "The tuned method is worse, so keep the untuned one."
        return (
            f"On the held-out compounds, tuning changes the top-1 accuracy by {gains.mean():+.3f} "
            f"(95 % interval {low:+.3f} to {high:+.3f}). {meaning}"
        )
