"""The evidence that an MS/MS spectrum is of a candidate compound."""

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask, gather, read_only, reduce_rows
from spectile.identification.calibration import Calibration
from spectile.identification.identifier import Evidence
from spectile.identification.ions import ELEMENTS, Ions
from spectile.identification.shortlist import Shortlist
from spectile.kernels import evidence as kernels
from spectile.kernels.evidence import DETAILS, JOINT, SCORES, Comparison, Fragments
from spectile.parameters import Tolerance
from spectile.similarities.similarity import Alignment
from spectile.spectra import Spectra
from spectile.spectra.kinds import UNIT
from spectile.spectra.peaks import keep_highest
from spectile.spectra.preprocessing import centroid

# A fragment lies this far below the precursor, clear of its isotopes and of ions isolated with it.
PRECURSOR_GAP = 1.6
NOISE = 0.002  # of the highest fragment
MOST_FRAGMENTS = 100
CENTROID_WINDOW = Tolerance(0.01)
# Only unmatched peaks of this height are tried as sub-formulas of the candidate.
DECOMPOSED_HEIGHT = 0.02
FORMULA_TOLERANCE, FORMULA_RELATIVE = 0.003, 12e-6
# A library's precursor this far from the computed one, in Da, puts its formula or adduct in doubt.
COMPUTED_REACH, UNIT_COMPUTED_REACH = 0.03, 0.7
# A match this strong is nearly always of the right formula, so it shows the run's mass error.
CALIBRANT_SCORE, CALIBRANT_FRAGMENTS = 0.6, 4
MOST_COUNTED_SPECTRA = 30


def fragments_of(spectra: Spectra) -> Fragments:
    """The centroided peaks below the precursor, without noise, weighted for every score."""
    unit, spectra = _is_unit(spectra, "fragment"), centroid(spectra, CENTROID_WINDOW)
    keep, limits = np.empty(len(spectra.mz), bool), spectra.precursor_mz - PRECURSOR_GAP
    shares = kernels.find_fragments(
        spectra.mz, spectra.intensity, spectra.offsets, limits, NOISE, keep
    )
    kept = keep_highest(spectra.keep_peaks(keep), MOST_FRAGMENTS)
    weights, totals = kernels.weigh_fragments(
        kept.mz, kept.intensity, kept.offsets, kept.precursor_mz, shares
    )
    return Fragments(kept.mz, kept.offsets, weights, totals, read_only(unit))


def msms_evidence(shortlist: Shortlist) -> Evidence:
    queries, references = fragments_of(shortlist.queries), fragments_of(shortlist.references)
    offsets = shortlist.query_offsets, shortlist.pair_offsets
    found = _compared(queries, references, *offsets, shortlist.pair_slots)
    rows, slots = shortlist.query_rows, found.best_slots
    best = dict(zip(SCORES, found.best.T, strict=True))
    details = dict(zip(DETAILS, found.details.T, strict=True))
    joint = dict(zip(JOINT, found.joint.T, strict=True))
    ions = Ions.of(
        shortlist.compounds["formula"][slots], shortlist.references.column("adduct")[slots]
    )
    listed = shortlist.references.precursor_mz[slots]
    is_rough = _is_unit(shortlist.references, "precursor")[slots]
    computed = np.abs(ions.mz - listed) <= np.where(is_rough, UNIT_COMPUTED_REACH, COMPUTED_REACH)
    expected = np.where(computed, ions.mz, listed)
    accurate = ~_is_unit(shortlist.queries, "precursor")[rows] & (computed | ~is_rough)
    ppm = (shortlist.queries.precursor_mz[rows] / expected - 1) * 1e6
    strong = best["entropy"] >= CALIBRANT_SCORE
    strong &= accurate & (details["matched_fragments"] >= CALIBRANT_FRAGMENTS)
    calibration = Calibration.of(shortlist, slots, ppm, best["entropy"], strong)
    decomposable = computed & ions.decomposable
    unit = queries.unit[rows] | references.unit[slots]

    spectra = np.log(np.minimum(np.diff(shortlist.pair_offsets), MOST_COUNTED_SPECTRA))
    contested = {
        **best,
        "root_entropy": np.sqrt(np.maximum(best["entropy"], 0)),
        "mean_entropy": found.mean[:, 0],
        "matched_weight": np.log1p(best["matched_weight"]),
        "joint_flat": joint["joint_flat"],
        "score_near_energy": joint["score_near_energy"],
        "spectra": spectra,
        "instruments": _instruments(shortlist),
    }
    leads = kernels.leads(np.column_stack(list(contested.values())), shortlist.query_offsets)
    inputs = {
        **{f"mean_{name}": found.mean[:, column] for column, name in enumerate(SCORES)},
        **details,
        **joint,
        **contested,
        **{f"lead_{name}": leads[:, column] for column, name in enumerate(contested)},
        "mean_matched_weight": np.log1p(found.mean[:, SCORES.index("matched_weight")]),
        "matched_fragments": np.log1p(details["matched_fragments"]),
        "joint_matched": np.log1p(joint["joint_matched"]),
        "fragment_error": np.where(unit, 0, np.log1p(1000 * details["fragment_error"])),
        "unit_query": queries.unit[rows],
        "unit_reference": references.unit[slots],
        "accurate_precursor": accurate,
        "ppm_error": np.where(accurate, np.log1p(calibration.deviations), 0),
        "unit_error": np.where(accurate, 0, np.abs(ppm) * expected / 1e6),
        "mass": np.log(expected),
        "heaviest_match": joint["heaviest_match"] / expected,
        **_described("query", queries.totals[rows]),
        **_described("reference", references.totals[slots]),
        **_rivals(shortlist, slots, best["entropy"]),
        **_composition(ions, decomposable),
        **_formula_fit(shortlist, queries, found, ions, decomposable & ~queries.unit[rows]),
    }
    shown = {
        "score": np.clip(best["entropy"], 0, 1),
        "reverse_score": np.clip(details["reverse_score"], 0, 1),
        "matched_fragments": details["matched_fragments"].astype(np.int64),
        "explained_intensity": np.minimum(details["explained_intensity"], 1),
        "ppm_error": pl.Series(np.where(accurate, ppm, np.nan), nan_to_null=True),
    }
    table = pl.DataFrame({name: values.astype(np.float32) for name, values in inputs.items()})
    log_odds = np.log(calibration.polarity_odds)[:, None].repeat(2, axis=1)
    return Evidence(table, pl.DataFrame(shown), slots, log_odds, calibration.findings)


def msms_alignment(query: Spectra, reference: Spectra) -> Alignment:
    """One pair's fragments, with the weights of the entropy similarity."""
    sides, one = (fragments_of(query), fragments_of(reference)), np.arange(2)
    partners = kernels.partners_of(*sides)
    matched = np.flatnonzero(partners >= 0)
    score = _compared(*sides, one, one, np.zeros(1, np.int64)).best[0, SCORES.index("entropy")]
    upper, lower = (np.column_stack([side.mz, side.weights[:, kernels.ENTROPY]]) for side in sides)
    return Alignment(upper, lower, np.column_stack([matched, partners[matched]]), min(score, 1.0))


def _is_unit(spectra: Spectra, part: str) -> Mask:
    return np.asarray(spectra.column(f"{part}_resolution").eq_missing(UNIT).to_numpy())


def _compared(
    queries: Fragments, references: Fragments, query_offsets: Ints, pair_offsets: Ints, slots: Ints
) -> Comparison:
    count = query_offsets[-1]
    found = Comparison(
        best=np.zeros((count, len(SCORES))),
        mean=np.zeros((count, len(SCORES))),
        details=np.zeros((count, len(DETAILS))),
        joint=np.zeros((count, len(JOINT))),
        best_slots=np.zeros(count, np.int64),
        envelope=np.zeros(np.diff(queries.offsets) @ np.diff(query_offsets), np.float32),
    )
    kernels.compare(queries, references, query_offsets, pair_offsets, slots, found)
    return found


def _instruments(shortlist: Shortlist) -> Floats:
    """The logarithm of how many types of instrument gave each candidate's spectra.

    A compound that many have measured is a common one.
    """
    types = shortlist.references.column("instrument_type").fill_null("").rank("dense").to_numpy()
    bits = np.uint64(1) << (types % 64).astype(np.uint64)
    seen = reduce_rows(np.bitwise_or, bits[shortlist.pair_slots], shortlist.pair_offsets)
    return np.asarray(np.log(np.bitwise_count(seen), dtype=float))


def _described(side: str, totals: Floats) -> dict[str, Floats]:
    return {
        f"{side}_fragments": np.log1p(totals[:, kernels.COUNT]),
        f"{side}_entropy": totals[:, kernels.SPECTRAL_ENTROPY],
        f"{side}_precursor_share": totals[:, kernels.PRECURSOR_SHARE],
        f"{side}_mean_mass": totals[:, kernels.MEAN_MASS],
    }


def _rivals(shortlist: Shortlist, slots: Ints, scores: Floats) -> dict[str, Floats]:
    """How many compounds compete, and how well the candidate's isomers match."""
    compounds = shortlist.compounds[slots]
    table = compounds.with_columns(query=shortlist.query_rows, score=scores)
    family = "query", pl.col("formula").fill_null(pl.col("compound"))
    score = pl.col("score")
    table = table.select(
        rivals=pl.len().over("query").log(),
        isomers=pl.len().over(family).log(),
        isomer_scores=((score**2).sum().over(family) - score**2).log1p(),
    )
    return {column.name: column.to_numpy() for column in table}


def _composition(ions: Ions, known: Mask) -> dict[str, Floats]:
    """An ion of C, H and O alone has far more isomers in nature than one with, say, chlorine."""
    atoms = dict(zip(ELEMENTS, (ions.atoms[ions.kinds] * known[:, None]).T, strict=True))
    carbons = np.maximum(atoms["C"], 1)
    return {
        "has_formula": known.astype(float),
        "hydrogen_ratio": atoms["H"] / carbons,
        "oxygen_ratio": atoms["O"] / carbons,
        "nitrogens": np.log1p(atoms["N"]),
        "halogens": np.log1p(atoms["F"] + atoms["Cl"] + atoms["Br"] + atoms["I"]),
        "sulfur_phosphorus": np.log1p(atoms["S"] + atoms["P"]),
    }


def _formula_fit(
    shortlist: Shortlist, queries: Fragments, found: Comparison, ions: Ions, known: Mask
) -> dict[str, Floats]:
    """Split the query's peaks that no spectrum of the compound has, by the compound's formula.

    Those that fit it speak for an isomer. The others are noise, or come from another ion.
    """
    peaks, offsets = gather(queries.offsets, shortlist.query_rows)
    tried = (found.envelope == 0) & np.repeat(known, np.diff(offsets))
    tried &= (queries.weights[:, kernels.HEIGHT] >= DECOMPOSED_HEIGHT)[peaks]
    places = np.flatnonzero(tried)
    peaks, offsets = peaks[places], np.searchsorted(places, offsets)
    mz, weights = queries.mz[peaks], queries.weights[peaks].astype(float)
    fits = ions.fragment_errors(mz, offsets) <= np.maximum(FORMULA_TOLERANCE, FORMULA_RELATIVE * mz)
    foreign = reduce_rows(np.add, weights[:, kernels.SHARE] * ~fits, offsets)
    foreign_flat = reduce_rows(np.add, weights[:, kernels.FLAT] ** 2 * ~fits, offsets)
    cosine = found.best[:, SCORES.index("cosine")]
    return {
        "foreign_share": foreign,
        "foreign_flat": foreign_flat,
        "fitting_share": np.sqrt(reduce_rows(np.add, weights[:, kernels.SHARE] * fits, offsets)),
        "fitting_flat": reduce_rows(np.add, weights[:, kernels.FLAT] ** 2 * fits, offsets),
        "denoised_cosine": cosine / np.sqrt(np.maximum(1 - foreign, 0.02)),
    }
