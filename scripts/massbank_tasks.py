"""Identification tasks made from MassBank, and the ways in which real samples differ from it."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from spectile import Library, Spectra
from spectile.arrays import offsets_of, reduce_rows, row_of_each
from spectile.identification.fitting import Examples
from spectile.identification.msms import MsmsIdentifier
from spectile.identification.shortlist import Shortlist
from spectile.identification.standards import absent_examples_of, balanced, examples_of
from spectile.matching.searcher import ThreadSearcher
from spectile.spectra.kinds import UNIT
from spectile.spectra.peaks import each_peak, scale_base_peak, sum_into_bins

FREE_LICENCES = ("CC0", "CC BY", "CC BY-SA", "dl-de/by-2-0")
QUERIES_A_LABORATORY = 2500
JOINED = {"Eawag_Additional_Specs": "Eawag", "RIKEN_NPDepo": "RIKEN", "RIKEN_IMS": "RIKEN"}
# The shortlist is long, since a task then drops the query's own laboratory from it.
IDENTIFIER = MsmsIdentifier(shortlisted=512)


def laboratories(spectra):
    return spectra.column("id").str.split("-").list.get(1).replace(JOINED).alias("laboratory")


def sampled(spectra, most, random):
    """Rows of up to `most` spectra of each laboratory."""
    table = pl.DataFrame({"laboratory": laboratories(spectra), "draw": random.random(len(spectra))})
    is_drawn = table.select(pl.col("draw").rank().over("laboratory") <= most).to_series()
    return np.flatnonzero(is_drawn)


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
    rough = replace(binned, mz=mz, precursor_mz=precursors)
    return rough.with_columns(fragment_resolution=pl.lit(UNIT), precursor_resolution=pl.lit(UNIT))


def as_unknowns(spectra, library, random):
    """Each with the precursor of another library spectrum, as an unrelated ion may have it."""
    masses = np.sort(library.precursor_mz)
    wanted = spectra.precursor_mz + random.uniform(-3, 30, len(spectra))
    precursors = masses[masses.searchsorted(wanted).clip(0, len(masses) - 1)]
    is_isobar = random.random(len(spectra)) < 0.6
    precursors = precursors + random.uniform(-0.01, 0.01, len(spectra)) * is_isobar
    is_other = np.abs(precursors - spectra.precursor_mz) > 0.8
    shifts = each_peak(precursors - spectra.precursor_mz, spectra)
    mz = spectra.mz + shifts * (spectra.mz > each_peak(spectra.precursor_mz, spectra) - 1.6)
    shifted = Spectra.from_arrays(
        mz, spectra.intensity, spectra.offsets, precursors, spectra.metadata
    )
    return moved(shifted[is_other], random)


@dataclass(frozen=True)
class Task:
    """Queries, each with the library spectra that it may be paired with."""

    shortlist: Shortlist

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

    def examples(self, labelled=examples_of, weight=1.0, annotated=True):
        """Unless `annotated`, the model sees a library of names and spectra only."""
        shortlist = seen = self.shortlist
        if not annotated:
            nothing = pl.lit(None, pl.String)
            seen = replace(
                shortlist,
                compounds=shortlist.compounds.with_columns(formula=nothing),
                references=shortlist.references.with_columns(instrument_type=nothing),
            )
        examples = labelled(shortlist, IDENTIFIER.evidence(seen), weight)
        queries = shortlist.queries
        sources = pl.DataFrame([laboratories(queries), queries.column("inchikey")])
        has_candidates = np.diff(examples.offsets) > 0
        sources = sources.filter(has_candidates)
        return balanced(examples[has_candidates], sources.to_struct()), sources


def training_examples(massbank, seed=0):
    """Examples of each situation that a model must know, and each one's `laboratory, inchikey`.

    Only records whose licence allows any use are taken, as queries and as the library.
    """
    spectra = massbank.filter(pl.col("license").is_in(FREE_LICENCES))
    random, library = np.random.default_rng(seed), Library(spectra)

    def queries(share):
        rows = sampled(spectra, QUERIES_A_LABORATORY, random)
        chosen = spectra[rows[random.random(len(rows)) < share]]
        return moved(chosen, random, random.choice([2, 3, 8], len(chosen), p=[0.3, 0.55, 0.15]))

    def some(task, share):
        return task.only(random.random(len(task.shortlist.queries)) < share)

    def elsewhere(queries, library=library):
        return Task.of(queries, library).across_laboratories()

    clean = Task.of(queries(1), library)
    across, unit_library = clean.across_laboratories(), Library(at_unit_resolution(spectra, random))
    situations = [  # each with its weight, and whether the library is annotated
        (across, 1.0, True),
        (elsewhere(degraded(queries(0.7), random)), 1.0, True),
        (some(clean, 0.5).within_laboratory(), 0.3, True),
        (some(across, 0.5).thinned(random), 0.7, True),
        (some(across, 0.15).thinned(random), 0.7, False),
        (some(across, 0.1), 0.7, False),
        (elsewhere(at_unit_resolution(queries(0.1), random)), 1.0, True),
        (elsewhere(at_unit_resolution(queries(0.1), random), unit_library), 1.0, True),
    ]
    parts = []
    for task, weight, annotated in situations:
        parts.append(task.examples(examples_of, weight, annotated))
        parts.append(task.without_truth().examples(absent_examples_of, weight, annotated))
    for source, annotated in ((queries(0.2), True), (degraded(queries(0.4), random), False)):
        task = elsewhere(as_unknowns(source, spectra, random)).without_truth()
        parts.append(task.examples())
        parts.append(some(task, 0.4).thinned(random).examples(examples_of, 0.5, annotated))
    examples, sources = zip(*parts, strict=True)
    return Examples.concatenate(examples), pl.concat(sources)
