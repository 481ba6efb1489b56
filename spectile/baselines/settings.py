"""The benchmark's settings: a similarity under one of the paper's three assumptions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from spectile.errors import InputError, unknown_name

BY_VALIDATION = "validation"


class Assumption(StrEnum):
    NO_FORMULA = "no_formula_filter"
    FORMULA = "with_formula_filter"
    ANNOTATED = "subformula_match"

    def allows(self, other: "Assumption") -> bool:
        """Whether it grants all that the other does."""
        return list(Assumption).index(other) <= list(Assumption).index(self)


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
    infers: bool = False  # that predictor with formulas that it infers
    constant: bool = False  # one fingerprint for all: the floor

    @property
    def name(self) -> str:
        if self.constant:
            return "constant"
        if self.infers:
            return "consensus_inferred_formula"
        if self.consensus:
            return "consensus" if self.annotates else "consensus_no_formula"
        return f"{self.similarity}_{self.assumption}" if self.similarity else "subformula_only"

    @property
    def title(self) -> str:
        if self.constant:
            return "Constant fingerprint"
        if self.infers:
            return "Consensus, inferred formula"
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
        Setting(None, Assumption.NO_FORMULA, constant=True),
        Setting(None, Assumption.NO_FORMULA, consensus=True),
        Setting(None, Assumption.NO_FORMULA, consensus=True, infers=True),
        Setting(None, Assumption.ANNOTATED, consensus=True),
    ]
}


DREAMS_REMEDY = (
    "Give --dreams-model with a checkpoint, or with ssl or embedding to download one, or give "
    "--dreams-embeddings with precomputed vectors."
)


def settings_named(names: Iterable[str], with_dreams: bool = False) -> list[Setting]:
    """The named settings in the tables' order; for no name, the paper's and the floor."""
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


_ASSUMPTION_WORDS = dict(zip(("no_formula", "formula", "annotated"), Assumption, strict=True))


def assumptions_named(
    entries: Iterable[str], models: Iterable[str], settings: Sequence[Setting]
) -> dict[str, Assumption]:
    """Each model's assumption, from `NAME=WORD` or a `WORD` for all. By default it knows most."""
    assumptions = dict.fromkeys(models, Assumption.ANNOTATED)
    for entry in sorted(entries, key=lambda entry: "=" in entry):
        name, _, word = (part.strip() for part in entry.rpartition("="))
        if (assumption := _ASSUMPTION_WORDS.get(word.lower().replace("-", "_"))) is None:
            raise unknown_name("assumption", word, _ASSUMPTION_WORDS)
        if not assumptions or (name and name not in assumptions):
            raise InputError(f"--assumption {entry} is about no model of --predictions.")
        if not any(assumption.allows(setting.assumption) for setting in settings):
            raise InputError(f"No --setting is a baseline for the assumption {word}. Add one.")
        assumptions |= dict.fromkeys([name] if name else assumptions, assumption)
    return assumptions


def cut_named(value: object) -> float | str:
    """A probability, or BY_VALIDATION."""
    if str(value).strip().lower() in (BY_VALIDATION, "val"):
        return BY_VALIDATION
    try:
        cut = float(str(value).replace(",", "."))
    except ValueError:
        cut = 0.0
    if not 0 < cut <= 1:
        raise ValueError(f"a probability above 0, or {BY_VALIDATION}")
    return cut
