"""The trials of a tuning: a grid and ranges of settings around fixed ones."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from spectile.arrays import Floats
from spectile.errors import InputError, unknown_name
from spectile.matching.configs import CANDIDATE_SETTINGS, with_candidates_of
from spectile.matching.defaults import kind_of
from spectile.matching.methods import AUTO, Layer, Method, Pairing, merged, own_settings, resolve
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
        if in_ppm and any(_is_in_dalton(end) for end in text.split(":")):
            raise InputError(
                f"Give both ends of {name} in one unit, as in 5ppm:20ppm or 0.002:0.02: {text!r}."
            )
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


def _is_in_dalton(end: str) -> bool:
    """Beside an end in ppm, a bare number is in ppm too, unless it is far too small for that."""
    parsed = checked("precursor_tolerance", end)
    return bool(parsed and not parsed.in_ppm and ("da" in end.lower() or 0 < parsed.size < 1))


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
    has_both_commas = re.search(r"\d,\d", text) and re.search(r",\s", text)
    if ";" not in text and (has_both_commas or re.search(r"\d,0\d", text)):
        raise InputError(
            f"In {name}={text}, a comma may lie within a number or between two. Write "
            "decimal points, or put semicolons between the values."
        )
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

    @cached_property
    def untuned(self) -> Method:
        return self.method({})

    def method(self, point: Point) -> Method:
        """The fixed settings, changed by the point and in nothing else."""
        base, point = merged(self.fixed), merged(point)
        similarity = base.get("similarity", AUTO)
        if (other := point.get("similarity", similarity)) != similarity:
            base = self._carried_to(other) | base
            if similarity == AUTO and {own.name for own in self.untuned.similarities()} == {other}:
                del point["similarity"]
        others = {name: value for name, value in base.items() if name not in CANDIDATE_SETTINGS}
        layer = with_candidates_of(base, others | point)
        compared = [similarity, *self.space.grid.get("similarity", [])]
        return resolve(self.pairing, own_settings(layer, compared))

    def _carried_to(self, similarity: str) -> dict[str, Any]:
        """The weights that `auto` gives all pairs, which a trial of another similarity keeps."""
        first, *others = (own.settings() for own in self.untuned.similarities())
        return {
            name: first[name]
            for name in ("mz_power", "intensity_power")
            if name in self.untuned.similarity.changes()
            and name in kind_of(similarity).parameter_names()
            and all(other.get(name) == first[name] for other in others)
        }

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
