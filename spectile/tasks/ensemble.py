"""Jobs of a dropout ensemble: labels, members' embeddings, and tiles of pairs."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from spectile.chemistry.tanimoto import structure_fingerprints
from spectile.evaluation.uncertainty import EnsembleBlock, identities_of, reduce_tile
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store
from spectile.tasks.embedding import Embed, model_in
from spectile.tasks.job import Job, kept_on_worker
from spectile.tasks.searching import spectra_in

if TYPE_CHECKING:
    from spectile.models.ms2deepscore import Model


@dataclass(frozen=True, kw_only=True)
class Label(Job):
    """Each spectrum's path fingerprint, and a digest that finds it again in a library."""

    spectra: Key
    rdkit: str = field(default_factory=lambda: version("rdkit"))

    kind = "labels"

    def compute(self, store: Store) -> Arrays:
        spectra = spectra_in(store, self.spectra)
        bits, _ = structure_fingerprints(spectra)
        return {"fingerprints": bits, "identities": identities_of(spectra)}


@dataclass(frozen=True, kw_only=True)
class EmbedMember(Embed):
    """One member's embeddings of a block."""

    member: int
    seed: int
    first_row: int  # of the block, in the count that dropout masks follow

    def compute(self, store: Store) -> Arrays:
        spectra = spectra_in(store, self.spectra)
        with model_in(store, self.model, self.device) as model:
            embed = cast("Model", model).embed_member
            return {"embeddings": embed(spectra, self.member, self.seed, self.first_row)}


class StoredEnsemble(NamedTuple):
    members: tuple[Key, ...]
    labels: Key
    start: int


@kept_on_worker(3)
def _ensemble(store: Store, stored: StoredEnsemble) -> EnsembleBlock:
    embeddings = np.stack([store.load(key)["embeddings"] for key in stored.members])
    return EnsembleBlock(embeddings, stored.start, **store.load(stored.labels))


@dataclass(frozen=True, kw_only=True)
class ReduceTile(Job):
    """A tile's `ErrorSums`, and the columns of its pairs with an IQR of at most `max_iqr`."""

    queries: StoredEnsemble
    library: StoredEnsemble
    same_set: bool
    max_iqr: float | None

    kind = "pairs"

    def compute(self, store: Store) -> Arrays:
        blocks = _ensemble(store, self.queries), _ensemble(store, self.library)
        sums, passing = reduce_tile(*blocks, same_set=self.same_set, max_iqr=self.max_iqr)
        return vars(sums) | {column.name: column.to_numpy() for column in passing}
