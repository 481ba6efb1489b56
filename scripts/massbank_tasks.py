"""Identification tasks made from MassBank, and the ways in which real samples differ from it."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from spectile import Library
from spectile.arrays import offsets_of, reduce_rows, row_of_each
from spectile.identification.msms import MsmsIdentifier
from spectile.identification.standards import examples_of
from spectile.matching.searcher import ThreadSearcher
from spectile.spectra.peaks import scale_base_peak, sum_into_bins

JOINED = {"Eawag_Additional_Specs": "Eawag", "RIKEN_NPDepo": "RIKEN", "RIKEN_IMS": "RIKEN"}
# The shortlist is long, since a task then drops the query's own laboratory from it.
IDENTIFIER = MsmsIdentifier(shortlisted=512)


def laboratories(spectra):
    return spectra.column("id").str.split("-").list.get(1).replace(JOINED).alias("laboratory")


def sampled(spectra, most, random):
    """Rows of up to `most` spectra of each laboratory."""
    table = pl.DataFrame({"laboratory": laboratories(spectra), "draw": random.random(len(spectra))})
    return table.select(pl.col("draw").rank().over("laboratory") <= most).to_series().arg_true()


def moved(spectra, random, ppm=3.0):
    """Many MassBank precursors are computed, and would give the formula away."""
    errors = 1 + random.normal(0, 1, len(spectra)) * ppm * 1e-6
    return replace(spectra, precursor_mz=spectra.precursor_mz * errors)


def degraded(spectra, random):
    """As if from a weak feature in a crowded sample: peaks lost, noise, and another ion's peaks."""
    spectra, count = scale_base_peak(spectra, 1.0), len(spectra)
    rows = row_of_each(spectra.offsets)
    floors = 10 ** random.uniform(-2.7, -0.7, count)
    heights = spectra.intensity * random.lognormal(0, 0.2, len(rows))
    seen = heights >= floors[rows]
    parts = [(rows[seen], spectra.mz[seen], heights[seen])]

    noisy = np.repeat(
        np.arange(count), random.geometric(1 / 12, count) * (random.random(count) < 0.7)
    )
    noise_mz = random.uniform(50, np.maximum(spectra.precursor_mz, 60)[noisy])
    parts.append((noisy, noise_mz, floors[noisy] * random.lognormal(0.3, 0.4, len(noisy))))

    # The other ion is of a spectrum with a precursor close by, but not the same.
    by_mass = np.argsort(spectra.precursor_mz, kind="stable")
    steps = random.integers(count // 100, count // 30 + 2, count) * random.choice([-1, 1], count)
    others = spectra[by_mass[np.clip(np.argsort(by_mass) + steps, 0, count - 1)]]
    shares = 10 ** random.uniform(-1.5, 0.2, count) * (random.random(count) < 0.5)
    mixed = row_of_each(others.offsets)
    heights = others.intensity * shares[mixed]
    seen = (heights >= floors[mixed]) & (others.mz < others.precursor_mz[mixed] - 2)
    parts.append((mixed[seen], others.mz[seen], heights[seen]))

    rows, mz, heights = (np.concatenate(values) for values in zip(*parts, strict=True))
    order = np.lexsort((mz, rows))
    offsets = offsets_of(np.bincount(rows, minlength=count))
    return replace(spectra, mz=mz[order], intensity=heights[order], offsets=offsets)


def at_unit_resolution(spectra, random):
    """As a quadrupole or an ion trap would record them."""
    binned = sum_into_bins(spectra, np.floor(spectra.mz * 0.9995 + 0.5))
    mz = np.round(binned.mz / 0.9995 + random.normal(0, 0.08, len(binned.mz)).clip(-0.3, 0.3), 1)
    precursors = np.round(spectra.precursor_mz + random.normal(0, 0.08, len(spectra)), 1)
    return replace(binned, mz=mz, precursor_mz=precursors)


@dataclass(frozen=True)
class Task:
    """Queries, and which library spectra each may not be paired with."""

    shortlist: object

    @classmethod
    def of(cls, queries, library):
        """Each laboratory counts as a file, which has a mass error of its own."""
        queries = queries.with_columns(file=laboratories(queries))
        return cls(IDENTIFIER.shortlist(queries, library, ThreadSearcher()))

    def _same(self, values_of):
        shortlist = self.shortlist
        both = pl.concat([values_of(shortlist.queries), values_of(shortlist.references)])
        codes = both.rank("dense").to_numpy()
        return codes[shortlist.pair_queries] == codes[len(shortlist.queries) + shortlist.pair_slots]

    def keep(self, pairs):
        return Task(self.shortlist.keep(pairs))

    def across_laboratories(self):
        return self.keep(~self._same(laboratories))

    def within_laboratory(self):
        return self.keep(self._same(laboratories) & ~self._same(lambda side: side.column("id")))

    def without_truth(self):
        return self.keep(~self._same(lambda side: side.column("inchikey")))

    def only(self, queries):
        return self.keep(queries[self.shortlist.pair_queries])

    def thinned(self, random):
        """As in a small library: one or two spectra of a compound."""
        offsets = self.shortlist.pair_offsets
        draws, sizes = random.random(offsets[-1]), np.diff(offsets)
        chosen = draws == np.repeat(reduce_rows(np.minimum, draws, offsets), sizes)
        return self.keep(chosen | (random.random(len(draws)) < np.repeat(0.3 / sizes, sizes)))

    def examples(self, weight=1.0, formulas=True):
        """With the laboratory and the compound of each query."""
        shortlist = seen = self.shortlist
        if not formulas:
            compounds = shortlist.compounds.with_columns(formula=pl.lit(None, pl.String))
            seen = replace(shortlist, compounds=compounds)
        return examples_of(shortlist, IDENTIFIER.evidence(seen), weight)


def training_examples(spectra, seed=0, most=2500):
    """Examples of every situation that the model must know, each with its queries."""
    random, library = np.random.default_rng(seed), Library(spectra)

    def queries(share):
        rows = sampled(spectra, most, random).to_numpy()
        chosen = spectra[rows[random.random(len(rows)) < share]]
        return moved(chosen, random, random.choice([2, 3, 8], len(chosen), p=[0.3, 0.55, 0.15]))

    def some(task, share):
        return task.only(random.random(len(task.shortlist.queries)) < share)

    clean = Task.of(queries(1), library)
    unit_library = Library(at_unit_resolution(spectra, random))
    across, within = clean.across_laboratories(), some(clean, 0.2).within_laboratory()
    situations = {
        "plain": (across, 1.0),
        "degraded": (Task.of(degraded(queries(0.7), random), library).across_laboratories(), 1.0),
        "one laboratory": (within, 0.5),
        "small library": (some(across, 0.5).thinned(random), 0.7),
        "no formulas": (some(across, 0.15).thinned(random), 0.7),
        "no formulas, many spectra": (some(across, 0.1), 0.7),
        "unit queries": (
            Task.of(at_unit_resolution(queries(0.1), random), library).across_laboratories(),
            1.0,
        ),
        "unit both": (
            Task.of(at_unit_resolution(queries(0.1), random), unit_library).across_laboratories(),
            1.0,
        ),
    }
    for name, (task, weight) in situations.items():
        formulas = not name.startswith("no formulas")
        yield name, task.shortlist.queries, task.examples(weight, formulas)
        absent = task.without_truth().examples(weight, formulas)
        yield f"{name}, absent", task.shortlist.queries, absent
