"""Similarities whose embeddings come from a model. torch is loaded when one is first used."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self, cast

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, Mask, Singles, read_only
from spectile.code_digests import digest_of_class
from spectile.errors import InputError
from spectile.models.ensembles import LIBRARY_FIRST_ROW, check_members, pair_quantiles
from spectile.models.sources import DOWNLOADS, ModelSource
from spectile.similarities.dense import Dense, Vectors
from spectile.spectra import Spectra

if TYPE_CHECKING:
    from spectile.models.dreams import Dreams
    from spectile.models.ms2deepscore import Evaluator, Model

HITS_AT_A_TIME = 2**14


@dataclass(frozen=True, kw_only=True)
class Learned(Dense):
    model: str | None = None
    device: str = "auto"
    unseen_polarity: bool = False

    kind: ClassVar[str]
    needs_model = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model is None:
            names = " or ".join(name for name, kind in DOWNLOADS.items() if kind == self.kind)
            raise InputError(f"{self.name} needs --model: a file, or {names} to download it.")
        ModelSource.checked(self.model, self.kind)

    @cached_property
    def source(self) -> ModelSource:
        return ModelSource(str(self.model))

    def runnable_here(self) -> Self:
        from spectile.models.devices import is_absent

        return replace(self, device="cpu") if is_absent(self.device) else self

    def unscorable(self, spectra: Spectra) -> pl.Series:
        model = self.source.load(self.runnable_here().device)
        return self._with_polarity(pl.Series(model.problems(spectra), dtype=pl.String), spectra)

    @property
    def left_out_polarity(self) -> str | None:
        if self.unseen_polarity:
            return None
        both = pl.DataFrame({"polarity": ["positive", "negative"]})
        is_unseen = self._other_polarity(Spectra.from_peaks([[], []], metadata=both))
        return next(iter(both["polarity"].filter(is_unseen)), None)

    def cautions(self, spectra: Spectra) -> list[str]:
        count = int(self._other_polarity(spectra).sum()) if self.unseen_polarity else 0
        doubt = f"{count:,} have a polarity that the model never saw, so their scores mean little"
        return [doubt] if count else []

    def _other_polarity(self, spectra: Spectra) -> Mask:
        return self.source.load(self.runnable_here().device).other_polarity(spectra)

    def embed(self, spectra: Spectra) -> Singles:
        return self.source.load(self.device).embed(spectra)

    def index_identity(self) -> str:
        if digest_of_class(type(self)):
            return self.identity()
        return f"{self.name} {self.source.sha256}"

    def index_arrays(self, library: Vectors) -> dict[str, Array]:
        return {"embeddings": library.values, "units": library.units}

    def from_index_arrays(self, arrays: Mapping[str, Array], slots: int) -> Vectors:
        if (
            len(arrays["embeddings"]) != slots
            or arrays["units"].shape != arrays["embeddings"].shape
        ):
            raise ValueError("its arrays differ in length")
        vectors = Vectors(read_only(arrays["embeddings"]))
        vars(vectors)["units"] = arrays["units"]
        return vectors


@dataclass(frozen=True, kw_only=True)
class DreamsCosine(Learned):
    """The cosine between DreaMS embeddings."""

    name: str = "dreams"

    kind = "dreams"

    def embed(self, spectra: Spectra) -> Singles:
        # Each spectrum alone, since the others in a batch would change its last digits.
        return cast("Dreams", self.source.load(self.device)).embed(spectra, batch_tokens=1)


@dataclass(frozen=True, kw_only=True)
class MS2DeepScore(Learned):
    """A network's prediction of the Tanimoto similarity of two spectra's structures."""

    name: str = "ms2deepscore"
    evaluator: str | None = None
    members: int = 10
    seed: int = 0

    kind = "ms2deepscore"
    score_title = "Predicted similarity"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_members(self.members)
        if self.evaluator is not None and not Path(self.evaluator).is_file():
            raise InputError(f"The evaluator {self.evaluator} does not exist.")

    @property
    def network(self) -> Model:
        return cast("Model", self.source.load(self.device))

    @cached_property
    def _evaluator(self) -> Evaluator:
        from spectile.models.ms2deepscore import load_evaluator

        return load_evaluator(str(self.evaluator), device=self.device)

    def hit_columns(
        self,
        queries: Spectra,
        library: Spectra,
        query_rows: Ints,
        library_rows: Ints,
        library_numbers: Ints | None = None,
    ) -> dict[str, Floats]:
        """`iqr` if the model has dropout, and `predicted_error` if there is an evaluator."""
        columns = {}
        # A spectrum's dropout masks follow its row in the whole library.
        numbers = np.arange(len(library)) if library_numbers is None else library_numbers
        if self.network.has_dropout:
            columns["iqr"] = np.empty(len(query_rows))
            for start in range(0, len(query_rows), HITS_AT_A_TIME):
                hits = slice(start, start + HITS_AT_A_TIME)
                left, first = self._ensemble(queries, query_rows[hits], np.arange(len(queries)))
                right, second = self._ensemble(
                    library, library_rows[hits], LIBRARY_FIRST_ROW + numbers
                )
                columns["iqr"][hits] = pair_quantiles(left, right, first, second)[1]
        if self.evaluator is not None:
            errors = self._errors(queries, query_rows), self._errors(library, library_rows)
            columns["predicted_error"] = self._evaluator.pair_errors(*errors)
        return columns

    def _ensemble(self, spectra: Spectra, rows: Ints, numbers: Ints) -> tuple[Singles, Ints]:
        """The members' embeddings of the distinct rows, and which of them each row is."""
        used, which = np.unique(rows, return_inverse=True)
        chosen, members = spectra[used], range(self.members)
        embed = self.network.embed_member
        return np.stack([embed(chosen, m, self.seed, numbers[used]) for m in members]), which

    def _errors(self, spectra: Spectra, rows: Ints) -> Singles:
        used, which = np.unique(rows, return_inverse=True)
        return self._evaluator.errors(self.embed(spectra[used]))[which]
