"""Tuning: a grid and ranges of settings, selection on some compounds, a test on the others."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints
from spectile.errors import InputError, unknown_name
from spectile.evaluation.accuracy import RANKS, Truth, accuracy_by_rank
from spectile.matching.methods import AUTO, Layer, Method, Pairing, merged, own_settings, resolve
from spectile.matching.searcher import Searcher
from spectile.parameters import PARAMETERS, Tolerance, canonical_name, checked

MAX_TRIALS = 100_000
POPULATION_A_PARAMETER = 15
HIGHEST_BOUNDED_ORDER = 0.999
EVOLVABLE = (
    "mz_power", "intensity_power", "noise_threshold", "entropy_threshold", "entropy_order",
    "tolerance", "centroid_window", "precursor_tolerance", "mz_min", "mz_max", "intensity_min",
    "intensity_max", "bin_width",
)  # fmt: skip

Point = dict[str, Any]
# The top-1 accuracy of each point on the selection set; the text names the batch.
Objective = Callable[[Sequence[Point], str], Floats]
Trial = tuple[Method, float]  # with its top-1 accuracy on the selection set


def _assignments(texts: Sequence[str], example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        written, equals, values = text.partition("=")
        name = canonical_name(written)
        name = "similarity" if name == "measure" else name
        if name not in (*PARAMETERS, "similarity"):
            raise unknown_name("parameter", name, [*PARAMETERS, "similarity"])
        if not (equals and values.strip()):
            raise InputError(f"{text!r} gives no values. Write it like {example}.")
        if name in found:
            raise InputError(f"{name} is given twice. Give it once, like {example}.")
        found[name] = values
    return found


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    unit: str  # "ppm" or ""

    @classmethod
    def parse(cls, name: str, text: str) -> Range:
        if name not in EVOLVABLE:
            raise InputError(f"{name} is no continuous number. Give its values with --grid.")
        ends = [checked(name, end) for end in text.split(":")]
        in_ppm = any(isinstance(end, Tolerance) and end.in_ppm for end in ends)
        ends = [end.size if isinstance(end, Tolerance) else end for end in ends]
        if len(ends) != 2 or None in ends or ends[0] >= ends[1]:
            raise InputError(
                f"The range of {name} must be LOW:HIGH, with LOW below HIGH: {text!r}."
            )
        return cls(ends[0], ends[1], "ppm" * in_ppm)

    def setting(self, value: float) -> float | str:
        # Rounded, so that best.toml is readable and holds exactly what was tried.
        rounded = min(max(float(f"{value:.4g}"), self.low), self.high)
        return f"{rounded}ppm" if self.unit else rounded


@dataclass(frozen=True)
class Space:
    grid: dict[str, list[str]]
    ranges: dict[str, Range]

    @classmethod
    def parse(cls, grid: Sequence[str], evolve: Sequence[str], generations: int) -> Space:
        lists = {
            name: _listed(name, values)
            for name, values in _assignments(grid, "mz_power=0,1,2").items()
        }
        texts = _assignments(evolve, "mz_power=0:3")
        ranges = {name: Range.parse(name, text) for name, text in texts.items()}
        if not (lists or ranges):
            raise InputError("Say what to tune: --grid mz_power=0,1,2 or --evolve mz_power=0:3.")
        for name in lists.keys() & ranges.keys():
            raise InputError(f"{name} is in both --grid and --evolve. Choose one.")
        space = cls(lists, ranges)
        if (trials := space.most_trials(generations)) > MAX_TRIALS:
            raise InputError(f"That is {trials:,} trials, and the limit is {MAX_TRIALS:,}.")
        return space

    @property
    def names(self) -> list[str]:
        return [*self.grid, *self.ranges]

    def most_trials(self, generations: int) -> int:
        """Evolution ends sooner if a whole generation is equally accurate."""
        each = max(POPULATION_A_PARAMETER * len(self.ranges) * (generations + 1), 1)
        return math.prod(map(len, self.grid.values())) * each

    def points(self) -> list[Point]:
        """The grid, its last parameter varying fastest."""
        return [dict(zip(self.grid, row, strict=True)) for row in product(*self.grid.values())]


def _listed(name: str, text: str) -> list[str]:
    # With semicolons between the values, a comma can be a decimal mark or lie within weights.
    values = [
        v.strip() for v in re.split(";" if ";" in text else ",", text.strip("[] ")) if v.strip()
    ]
    for value in values if name != "similarity" else ():
        checked(name, value)
    if not values:
        raise InputError(f"--grid gives no value for {name}.")
    return list(dict.fromkeys(values))


@dataclass(frozen=True)
class Tuning:
    """A space around fixed settings, for one pair of queries and library."""

    pairing: Pairing
    fixed: Layer
    space: Space

    def method(self, point: Point) -> Method:
        layer = merged(self.fixed, point)
        compared = self.space.grid.get("similarity", [layer.get("similarity", AUTO)])
        return resolve(self.pairing, own_settings(layer, compared))

    def explore(self, objective: Objective, generations: int, seed: int) -> None:
        """Try the grid or, where there are ranges, evolve within each of its points."""
        points = self.space.points()
        if not self.space.ranges:
            objective(points, "grid")
            return
        plans = [(point, self._ranges_at(point)) for point in points]  # any refusal comes first
        for place, (point, ranges) in enumerate(plans):
            where = f"grid point {place + 1}, " * (len(points) > 1)
            _evolve(objective, point, ranges, where, generations, seed)

    def _ranges_at(self, point: Point) -> dict[str, Range]:
        ranges = dict(self.space.ranges)
        if order := ranges.get("entropy_order"):
            similarity = self.method(point | {"entropy_order": 0.5}).similarity
            if similarity.needs_order_below_one:
                if order.low >= HIGHEST_BOUNDED_ORDER:
                    raise InputError(
                        "Evolution keeps entropy_order below 1, where renyi is bounded. "
                        "Give a range such as 0.1:0.99."
                    )
                ranges["entropy_order"] = Range(
                    order.low, min(order.high, HIGHEST_BOUNDED_ORDER), ""
                )
        for end in ("low", "high"):
            self.method(point | {name: r.setting(getattr(r, end)) for name, r in ranges.items()})
        return ranges


def _evolve(
    objective: Objective,
    point: Point,
    ranges: Mapping[str, Range],
    where: str,
    generations: int,
    seed: int,
) -> None:
    from scipy.optimize import differential_evolution

    numbers = iter(range(generations + 1))

    def errors(population: Floats) -> Floats:
        members = [
            point
            | {
                name: span.setting(value)
                for (name, span), value in zip(ranges.items(), member, strict=True)
            }
            for member in population.T
        ]
        return 1 - objective(members, f"{where}generation {next(numbers)}")

    # Deferred updating makes a generation one batch, whatever the workers. Accuracy is a step
    # function, so there is no gradient to polish along.
    differential_evolution(
        errors,
        [(span.low, span.high) for span in ranges.values()],
        maxiter=generations,
        popsize=POPULATION_A_PARAMETER,
        tol=0,
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=np.random.default_rng(seed),
    )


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
    by_rank: pl.DataFrame  # the accuracy of `tuned` and `untuned` on the held-out compounds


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
        truth = Truth.of(tuning.pairing.queries, tuning.pairing.library)
        rows = np.flatnonzero(truth.labelled)
        kept_back = held_out(truth.compounds[rows], holdout, seed)
        return cls(tuning, truth, rows[~kept_back], rows[kept_back], tuning.method({}), seed)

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
        """Select the most accurate trial (of equals, the first), then measure it."""
        queries, library = self.tuning.pairing.queries, self.tuning.pairing.library
        selection, trials = queries[self.selection], list[Trial]()

        def top1(points: Sequence[Point], title: str) -> Floats:
            methods = [self.tuning.method(point) for point in points]
            if any(method.similarity.embeds for method in methods):
                raise InputError(
                    "A learned similarity has no preprocessing to tune. Compare it with `evaluate`."
                )
            searches = searcher(selection, library, methods, 1, title)
            for method, found in zip(methods, searches, strict=True):
                trials.append((method, float(self.truth.correct(self.selection, found).mean())))
                on_trial(trials[-1])
            return np.array([accuracy for _, accuracy in trials[-len(methods) :]])

        self.tuning.explore(top1, generations, self.seed)
        best = max(trials, key=lambda trial: trial[1])[0]
        methods = [best, self.untuned]
        found = searcher(queries[self.test], library, methods, max(RANKS), "held-out compounds")
        correct = (self.truth.correct(self.test, neighbours) for neighbours in found)
        compared = dict(zip(("tuned", "untuned"), correct, strict=True))
        by_rank = accuracy_by_rank(compared, self.truth.compounds[self.test], self.seed)
        return Tuned(trials, best, by_rank)
