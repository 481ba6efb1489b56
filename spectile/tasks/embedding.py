"""Jobs that embed spectra, and that search their embeddings."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from spectile.matching.tiles import LibraryBlock, search_tile
from spectile.models.sources import load_either
from spectile.neighbours import Neighbours
from spectile.spectra import Spectra
from spectile.storage.columns import with_columns
from spectile.storage.embeddings import embedded_arrays, load_embedded
from spectile.storage.keys import Key, key_of_text
from spectile.storage.models import StoredModel
from spectile.storage.results import Arrays, Store
from spectile.tasks.job import CODE_VERSION, Job, kept_on_worker
from spectile.tasks.searching import Search, spectra_in

if TYPE_CHECKING:
    from spectile.models.dreams import Dreams
    from spectile.models.ms2deepscore import Model


@kept_on_worker(1)
def _loaded(store: Store, model: StoredModel, device: str) -> Model | Dreams:
    # Windows cannot delete a checkpoint while it is mapped.
    with tempfile.TemporaryDirectory(prefix="spectile-", ignore_cleanup_errors=True) as folder:
        return load_either(model.copy_out(store, folder), device)


def model_in(store: Store, model: StoredModel, device: str) -> Model | Dreams:
    from spectile.models.devices import use_one_thread

    use_one_thread()
    return _loaded(store, model, device)


class Rows(NamedTuple):
    """A block of spectra, with the further metadata that a model reads."""

    block: Key
    columns: Key | None

    def load(self, store: Store) -> Spectra:
        return with_columns(store, spectra_in(store, self.block), self.columns)


@dataclass(frozen=True, kw_only=True)
class Embed(Job):
    """The embeddings of some spectra. The key starts with the model's checksum."""

    spectra: Rows
    model: StoredModel
    device: str

    kind = "embeddings"

    @cached_property
    def key(self) -> Key:
        digest = key_of_text(self.kind, f"{self!r} {CODE_VERSION}").partition("/")[2]
        return Key(f"{self.kind}/{self.model.checksum[:8]}{digest[8:]}")

    def compute(self, store: Store) -> Arrays:
        spectra = self.spectra.load(store)
        return embedded_arrays(spectra, model_in(store, self.model, self.device).embed(spectra))


@dataclass(frozen=True, kw_only=True)
class SearchEmbedded(Search):
    """A search in blocks of embeddings. One library block is in memory at a time."""

    def compute(self, store: Store) -> Arrays:
        queries = Spectra.concatenate([load_embedded(store, key) for key in self.queries])
        best = Neighbours.unfilled(len(queries), self.k)
        for block in self.library:
            spectra = load_embedded(store, block.key)
            library = LibraryBlock.prepare(spectra, block.start, self.similarity, self.candidates)
            search_tile(queries, library, best)
        return vars(best)
