"""Jobs that embed spectra with a stored model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from spectile.models.sources import load_either
from spectile.storage.embeddings import embedded_arrays
from spectile.storage.keys import Key, key_of_text
from spectile.storage.models import StoredModel
from spectile.storage.results import Arrays, Store
from spectile.tasks.job import CODE_VERSION, Job, kept_on_worker
from spectile.tasks.searching import spectra_in

if TYPE_CHECKING:
    from spectile.models.dreams import Dreams
    from spectile.models.ms2deepscore import Model


@kept_on_worker(1)
def _loaded(store: Store, model: StoredModel, device: str) -> Model | Dreams:
    with model.file(store) as path:
        return load_either(path, device)


@contextmanager
def model_in(store: Store, model: StoredModel, device: str) -> Iterator[Model | Dreams]:
    """The stored model, which runs on one thread inside the block."""
    from spectile.models.devices import one_thread

    with one_thread:
        yield _loaded(store, model, device)


@dataclass(frozen=True, kw_only=True)
class Embed(Job):
    """The embeddings of some spectra. The key starts with the model's checksum."""

    spectra: Key
    model: StoredModel
    device: str

    kind = "embeddings"

    @cached_property
    def key(self) -> Key:
        digest = key_of_text(self.kind, f"{self!r} {CODE_VERSION}").partition("/")[2]
        return Key(f"{self.kind}/{self.model.checksum[:8]}{digest[8:]}")

    def compute(self, store: Store) -> Arrays:
        spectra = spectra_in(store, self.spectra)
        with model_in(store, self.model, self.device) as model:
            return embedded_arrays(spectra, model.embed(spectra), spectra.metadata.columns)
