"""One pair of spectra under every similarity."""

from dataclasses import dataclass

import numpy as np

from spectile.errors import InputError
from spectile.matching.methods import Pairing, resolve
from spectile.matching.tiles import score_pairs
from spectile.similarities.catalogue import CATALOGUE
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra


@dataclass(frozen=True)
class Measured:
    name: str
    score: float | None
    reason: str = ""  # why there is no score


def refuse_unscorable(similarity: Similarity, *sides: Spectra) -> None:
    for side in sides:
        if reason := similarity.unscorable(side)[0]:
            raise InputError(f"{side.metadata['id'][0]!r} cannot be scored: {reason}.")


def all_measures(
    pairing: Pairing, chosen: Similarity, query: Spectra, reference: Spectra
) -> list[Measured]:
    """Each similarity takes those of `chosen`'s settings that it has. Only `chosen` has a model."""
    measured, first, settings = [], np.zeros(1, np.int64), chosen.settings()
    for name, kind in CATALOGUE.items():
        if kind.embeds and name != chosen.name:
            continue
        own = {key: settings[key] for key in kind.parameter_names() if key in settings}
        try:
            similarity = resolve(pairing, own, {"similarity": name}).similarity
            refuse_unscorable(similarity, query, reference)
            score = score_pairs(similarity, query, reference, first, first)[0][0]
            measured.append(Measured(name, float(score)))
        except InputError as error:
            measured.append(Measured(name, None, str(error)))
    return measured


def model_opinion(model: Similarity, query: Spectra, reference: Spectra) -> dict[str, float] | str:
    """A learned similarity's `score` of one pair with its further columns, or why it has none."""
    if reason := model.unscorable(query)[0] or model.unscorable(reference)[0]:
        return str(reason)
    if model.cautions(query) or model.cautions(reference):
        return "the model never saw this polarity"
    first = np.zeros(1, np.int64)
    sides = query, reference, first, first
    values = {"score": score_pairs(model, *sides)[0], **model.hit_columns(*sides)}
    return {name: float(value[0]) for name, value in values.items()}
