"""Every similarity, declared once, for the API, the commands and the contract tests."""

from dataclasses import replace
from typing import Any

from spectile.errors import InputError, unknown_name
from spectile.parameters import PARAMETERS, canonical_name
from spectile.similarities.aligned import MEASURES, Aligned, Entropy, Mixture
from spectile.similarities.greedy import Binned, Cosine, ModifiedCosine, NeutralLoss
from spectile.similarities.learned import DreamsCosine, MS2DeepScore
from spectile.similarities.nist import NistIdentity, NistSimilarity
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
        NistIdentity,
        NistSimilarity,
        MS2DeepScore,
        DreamsCosine,
    )
} | dict.fromkeys(MEASURES, Aligned)


ENTRY_POINTS = "spectile.similarities"


def load_plugins() -> None:
    """Add the similarities that installed packages offer, under their entry points' names."""
    from importlib.metadata import entry_points

    for offer in entry_points(group=ENTRY_POINTS):
        if canonical_name(offer.name) not in CATALOGUE:
            CATALOGUE[canonical_name(offer.name)] = offer.load()


def kind_named(name: str) -> type[Similarity]:
    if canonical_name(name) not in CATALOGUE:
        load_plugins()
    if canonical_name(name) not in CATALOGUE:
        raise unknown_name("similarity", name, CATALOGUE)
    return CATALOGUE[canonical_name(name)]


def similarity_named(chosen: str | Similarity, /, **settings: Any) -> Similarity:
    """A similarity of the catalogue with these settings, or the given one changed by them."""
    if isinstance(chosen, str):
        name, kind = canonical_name(chosen), kind_named(chosen)
    elif isinstance(chosen, Similarity):
        name, kind = chosen.name, type(chosen)
    else:
        raise InputError(
            f"similarity must be a name such as 'cosine', or a Similarity object, not {chosen!r}."
        )
    if kind in (Binned, NistIdentity, NistSimilarity):
        # So that one tolerance can be given to all the peak similarities alike.
        settings.pop("tolerance", None)
    if unknown := sorted(settings.keys() - set(kind.parameter_names())):
        if unknown[0] not in PARAMETERS:
            raise unknown_name("setting", unknown[0], {**PARAMETERS, **kind.parsers()})
        raise InputError(
            f"{name} has no setting {unknown[0]!r}. It takes {', '.join(kind.parameter_names())}."
        )
    if isinstance(chosen, str):
        return kind(name=name, **settings)
    return replace(chosen, **settings) if settings else chosen
