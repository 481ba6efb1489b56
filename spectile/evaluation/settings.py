"""The benchmark's settings: a similarity under one of the paper's three assumptions."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from spectile.errors import InputError, unknown_name


class Assumption(StrEnum):
    NO_FORMULA = "no_formula_filter"
    FORMULA = "with_formula_filter"
    ANNOTATED = "subformula_match"


# Each similarity's title in the tables, and the paper's settings for it.
_PEAK_MATCHING = {"tolerance": 0.1, "max_peaks": 500}
SIMILARITIES: dict[str, tuple[str, dict[str, float]]] = {
    "cosine": ("Cosine", _PEAK_MATCHING),
    "modified_cosine": ("Modified cosine", _PEAK_MATCHING),
    "neutral_loss": ("Neutral-loss cosine", _PEAK_MATCHING),
    "dreams": ("DreaMS cosine", {}),
    "binned": ("Binned cosine", {}),
}
PEAK_MATCHING = [name for name, (_, settings) in SIMILARITIES.items() if settings is _PEAK_MATCHING]


@dataclass(frozen=True)
class Setting:
    similarity: str | None  # None for the sub-formula rule alone
    assumption: Assumption

    @property
    def name(self) -> str:
        return f"{self.similarity}_{self.assumption}" if self.similarity else "subformula_only"

    @property
    def title(self) -> str:
        if not self.similarity:
            return "Sub-formula rule only"
        return SIMILARITIES[self.similarity][0] + " + sub-formula" * self.uses_rule

    @property
    def uses_rule(self) -> bool:
        return self.assumption is Assumption.ANNOTATED

    @property
    def searches_all(self) -> bool:
        """Whether its similarity searches the whole training set."""
        return not self.uses_rule

    @property
    def searches_formula(self) -> bool:
        """Whether its similarity searches the training spectra of the query's formula."""
        return self.similarity is not None and self.assumption is not Assumption.NO_FORMULA

    @property
    def needs_precursor(self) -> bool:
        return self.similarity not in (None, "cosine")


SETTINGS = {
    setting.name: setting
    for setting in [
        *(Setting(name, assumption) for assumption in Assumption for name in SIMILARITIES),
        Setting(None, Assumption.ANNOTATED),
    ]
}


DREAMS_REMEDY = (
    "Give --dreams-model with a checkpoint, or with ssl or embedding to download one, or give "
    "--dreams-embeddings with precomputed vectors."
)


def settings_named(names: Iterable[str], with_dreams: bool = False) -> list[Setting]:
    """The named settings in the tables' order; all that can run for `all` or no name at all."""
    wanted = {part.strip().lower().replace("-", "_") for name in names for part in name.split(",")}
    for name in sorted(wanted - {*SETTINGS, "all"}):
        raise unknown_name("setting", name, [*SETTINGS, "all"])
    possible = {name: s for name, s in SETTINGS.items() if with_dreams or s.similarity != "dreams"}
    for name in sorted(wanted - {*possible, "all"}):
        raise InputError(f"{name} needs DreaMS embeddings. {DREAMS_REMEDY}")
    return [s for name, s in possible.items() if name in wanted or "all" in wanted or not wanted]
