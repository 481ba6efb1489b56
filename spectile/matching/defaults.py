"""The similarity and the candidates for one sort of pair, where the user leaves them open."""

from collections.abc import Callable
from typing import Any

from spectile.errors import InputError
from spectile.matching.candidates import Candidates
from spectile.matching.passes import Layer, PairSort
from spectile.parameters import Tolerance, canonical_name, checked
from spectile.similarities.catalogue import kind_named, similarity_named
from spectile.similarities.similarity import Similarity
from spectile.spectra.kinds import ABSENT, UNIT

AUTO = "auto"
# What `auto` chooses, unless a setting is given. docs/matching.md has the accuracies behind it.
FOR_EI = {"similarity": "aligned_cosine", "mz_power": 1.3, "intensity_power": 0.53}
FOR_MSMS = {"similarity": "entropy", "centroid_window": 0.01}
ACCURATE_WINDOW, UNIT_WINDOW = Tolerance(0.01), Tolerance(0.7)
UNIT_TOLERANCE = Tolerance(0.5)  # of the similarities that have no nominal mode

# What `auto` stands for: a similarity's name and settings for each sort of pair.
Auto = Callable[[PairSort], Layer]


def for_search(pair: PairSort) -> Layer:
    return FOR_EI if pair.is_ei else FOR_MSMS


def kind_of(similarity: str | Similarity) -> type[Similarity]:
    """The class whose settings a similarity takes. `auto` takes those of the aligned measures."""
    if not isinstance(similarity, str):
        return type(similarity_named(similarity))
    return kind_named("aligned_cosine" if canonical_name(similarity) == AUTO else similarity)


def is_identity_search(given: Layer) -> bool:
    """Whether the spectra decide on a precursor window, as for `auto` or with --no-open."""
    return not checked("open", given.get("open", given.get("similarity", AUTO) != AUTO))


def choose(pair: PairSort, given: Layer, auto: Auto) -> tuple[Similarity, Candidates]:
    """What the user gave, over the defaults for this sort of pair."""
    if _is_nominal_mode(given) and pair.is_unknown and pair.precursors == ABSENT:
        pair = pair._replace(is_ei=True)
    limits = Candidates.parameter_names()
    own = {key: value for key, value in given.items() if key not in (*limits, "open", "same_kind")}
    similarity = _similarity(pair, own, auto)
    candidates = _candidates(pair, given, similarity)
    if candidates.min_matched_peaks and similarity.embeds:
        raise InputError(f"{similarity.name} matches no peaks, so leave out min_matched_peaks.")
    return similarity, candidates


def _is_nominal_mode(given: Layer) -> bool:
    return given.get("mode") is not None and checked("mode", given["mode"]) == "nrms"


def _similarity(pair: PairSort, given: dict[str, Any], auto: Auto) -> Similarity:
    chosen, defaults = given.pop("similarity", AUTO), {}
    if chosen == AUTO:
        if given.get("model"):
            raise InputError("Name the similarity that the model is for: ms2deepscore or dreams.")
        defaults = dict(auto(pair))
        chosen = defaults.pop("similarity")
        if pair.is_ei:
            given.pop("remove_precursor", None)  # it has none
    if not isinstance(chosen, str):
        return similarity_named(chosen, **given)
    takes = kind_named(chosen).parameter_names()
    order = checked("order", given.get("order")) or ""
    asks_accurate = "M" in order or any(key in given for key in ("tolerance", "centroid_window"))
    is_unit = pair.fragments == UNIT and not asks_accurate
    if given.get("mode") is not None:
        is_unit = _is_nominal_mode(given)
    if "mode" in takes:
        given["mode"] = "nrms" if is_unit else "hrms"
    elif "tolerance" in takes:
        given.pop("mode", None)
        if is_unit:
            defaults["tolerance"] = UNIT_TOLERANCE
    return similarity_named(chosen, **(defaults | given))


def _candidates(pair: PairSort, given: Layer, similarity: Similarity) -> Candidates:
    is_identity = is_identity_search(given)
    # Programs for GC-MS often write the wrong ion mode, and EI has only one.
    limits: dict[str, Any] = {
        "same_polarity": (similarity.matches_peaks or is_identity) and not pair.is_ei
    }
    if is_identity and not checked("same_formula", given.get("same_formula", False)):
        limits["open_without_precursor"] = True
        if not pair.is_ei:
            is_nominal = _is_nominal_mode(given)
            is_unit = pair.precursors == UNIT or is_nominal
            limits["precursor_tolerance"] = UNIT_WINDOW if is_unit else ACCURATE_WINDOW
            # Nominal scores run higher, so compounds of another formula would displace right hits.
            if pair.query_is_finer and "precursor_tolerance" not in given and not is_nominal:
                limits["formula_tolerance"] = ACCURATE_WINDOW.size
    limits |= {key: given[key] for key in Candidates.parameter_names() if key in given}
    lenient = checked("open_without_precursor", limits.get("open_without_precursor", False))
    if checked("open", given.get("open", False)) or (pair.precursors == ABSENT and lenient):
        limits["precursor_tolerance"] = None
    if checked("precursor_tolerance", limits.get("precursor_tolerance")) is None:
        limits["open_without_precursor"] = lenient and bool(limits.get("same_formula"))
    return Candidates(**limits)
