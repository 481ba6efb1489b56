"""The job that trains an MS2DeepScore model."""

import logging
from dataclasses import astuple, dataclass

import numpy as np

from spectile.models.devices import one_thread
from spectile.models.ms2deepscore import Epoch, Recipe, model_bytes, train
from spectile.storage.blocks import load_spectra, text_array
from spectile.storage.checkpoints import Checkpoint
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store
from spectile.tasks.job import Job


@dataclass(frozen=True, kw_only=True)
class Train(Job):
    """Any worker can take it up from the last finished epoch."""

    training: Key
    validation: Key
    recipe: Recipe
    seed: int
    device: str

    kind = "training"

    def compute(self, store: Store) -> Arrays:
        with one_thread:
            return self._train(store)

    def _train(self, store: Store) -> Arrays:
        checkpoint, log = Checkpoint(store, self.key), logging.getLogger("spectile")

        def keep(row: Epoch, content: bytes) -> None:
            checkpoint.write(row.epoch, content)
            # A warning, because only those reach the terminal, where this is the only progress.
            log.warning(
                "Epoch %d of at most %d: validation RMSE %.3f, bin-averaged %.3f.",
                *(row.epoch, self.recipe.epochs, row.validation_rmse, row.validation_rmse_binned),
            )

        if saved := checkpoint.read():
            log.warning("Training resumes from its checkpoint.")
        trained = train(
            load_spectra(store, self.training),
            load_spectra(store, self.validation),
            self.recipe,
            seed=self.seed,
            device=self.device,
            resume=saved,
            on_epoch=keep,
        )
        skipped = [f"{count:,}: {reason}" for reason, count in trained.skipped.items()]
        return {
            "file": np.frombuffer(model_bytes(trained.model), np.uint8),
            "curve": np.array([astuple(row) for row in trained.curve]),
            "best_epoch": np.array([trained.best.epoch]),
            "left_out": text_array(skipped),
        }
