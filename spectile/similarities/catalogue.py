"""Every similarity, declared once, for the API, the commands and the contract tests."""

from typing import Any

from spectile.errors import InputError, unknown_name
from spectile.parameters import PARAMETERS, canonical_name
from spectile.similarities.aligned import MEASURES, Aligned, Entropy, Mixture
from spectile.similarities.greedy import Binned, Cosine, ModifiedCosine, NeutralLoss
from spectile.similarities.learned import DreamsCosine, MS2DeepScore
from spectile.similarities.similarity import Similarity

CATALOGUE: dict[str, type[Similarity]] = {
    kind.name: kind
    for kind in (
        Cosine,
        ModifiedCosine,
        NeutralLoss,
        Binned,
        Entropy,
        Mixture,
        MS2DeepScore,
        DreamsCosine,
    )
} | dict.fromkeys(MEASURES, Aligned)


def kind_named(name: str) -> type[Similarity]:
    if canonical_name(name) not in CATALOGUE:
        raise unknown_name("similarity", name, CATALOGUE)
    return CATALOGUE[canonical_name(name)]


def similarity_named(name: str, **settings: Any) -> Similarity:
    """A similarity of the catalogue, with its defaults for the settings that are not given."""
    name, kind = canonical_name(name), kind_named(name)
    if kind is Binned:
        # So that one tolerance can be given to all the peak similarities alike.
        settings.pop("tolerance", None)
    for setting in settings.keys() - set(kind.parameter_names()):
        if setting not in PARAMETERS:
            raise unknown_name("setting", setting, PARAMETERS)
        raise InputError(
            f"{name} has no setting {setting!r}. It takes {', '.join(kind.parameter_names())}."
        )
    return kind(name=name, **settings)
