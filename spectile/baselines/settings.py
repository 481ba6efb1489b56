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
    consensus: bool = False  # our own predictor, which is not in the paper

    @property
    def name(self) -> str:
        if self.consensus:
            return "consensus" if self.annotates else "consensus_no_formula"
        return f"{self.similarity}_{self.assumption}" if self.similarity else "subformula_only"

    @property
    def title(self) -> str:
        if self.consensus:
            return "Consensus" if self.annotates else "Consensus, no formula"
        if not self.similarity:
            return "Sub-formula rule only"
        return SIMILARITIES[self.similarity][0] + " + sub-formula" * self.uses_rule

    @property
    def annotates(self) -> bool:
        return self.assumption is Assumption.ANNOTATED

    @property
    def uses_rule(self) -> bool:
        return self.annotates and not self.consensus

    @property
    def searches_all(self) -> bool:
        """Whether its similarity searches the whole training set."""
        return self.similarity is not None and not self.uses_rule

    @property
    def searches_formula(self) -> bool:
        """Whether its similarity searches the training spectra of the query's formula."""
        return self.similarity is not None and self.assumption is not Assumption.NO_FORMULA

    @property
    def needs_precursor(self) -> bool:
        return self.consensus or self.similarity not in (None, "cosine")


SETTINGS = {
    setting.name: setting
    for setting in [
        *(Setting(name, assumption) for assumption in Assumption for name in SIMILARITIES),
        Setting(None, Assumption.ANNOTATED),
        Setting(None, Assumption.NO_FORMULA, consensus=True),
        Setting(None, Assumption.ANNOTATED, consensus=True),
    ]
}


DREAMS_REMEDY = (
    "Give --dreams-model with a checkpoint, or with ssl or embedding to download one, or give "
    "--dreams-embeddings with precomputed vectors."
)


def settings_named(names: Iterable[str], with_dreams: bool = False) -> list[Setting]:
    """The named settings in the tables' order; for no name, those of the paper that can run."""
    wanted = {part.strip().lower().replace("-", "_") for name in names for part in name.split(",")}
    for name in sorted(wanted - {*SETTINGS, "all"}):
        raise unknown_name("setting", name, [*SETTINGS, "all"])
    possible = {name: s for name, s in SETTINGS.items() if with_dreams or s.similarity != "dreams"}
    for name in sorted(wanted - {*possible, "all"}):
        raise InputError(f"{name} needs DreaMS embeddings. {DREAMS_REMEDY}")
    if not wanted:
        return [setting for setting in possible.values() if not setting.consensus]
    return [setting for name, setting in possible.items() if name in wanted or "all" in wanted]


def models_named(entries: Iterable[str]) -> dict[str, str]:
    """The file of each `NAME=FILE`."""
    models: dict[str, str] = {}
    for entry in entries:
        name, _, file = (part.strip() for part in entry.partition("="))
        if not name or not file:
            raise InputError(
                f"--predictions takes NAME=FILE, such as mist=mist.npz, not {entry!r}."
            )
        if name in models or name in SETTINGS:
            raise InputError(f"--predictions: the name {name!r} is taken. Choose another.")
        models[name] = file
    return models
