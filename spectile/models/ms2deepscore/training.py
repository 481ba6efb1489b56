"""Training: epochs, early stopping and checkpoints."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

import numpy as np

from spectile.errors import InputError, SpectileError, check_version
from spectile.models.devices import pick_device
from spectile.models.ms2deepscore.archives import (
    archive_bytes,
    read_archive,
    refusing,
)
from spectile.models.ms2deepscore.examples import Examples, fit_encoding, gather_examples
from spectile.models.ms2deepscore.files import CHECKPOINT_FORMAT
from spectile.models.ms2deepscore.learner import Learner
from spectile.models.ms2deepscore.model import Model
from spectile.models.ms2deepscore.recipes import DEFAULT, Recipe
from spectile.models.ms2deepscore.validation import Validation
from spectile.spectra import Spectra

CHECKPOINT_VERSION = 1
WARM_UP_STEPS = 30


@dataclass(frozen=True)
class Epoch:
    """A row of the learning curve."""

    epoch: int  # from 1
    pairs: int  # drawn so far
    training_rmse: float  # the root of the loss: weighted by bin, with augmentation and dropout
    validation_rmse: float
    validation_rmse_binned: float


@dataclass(frozen=True, eq=False)
class Trained:
    """What `train` returns."""

    model: Model  # of the best epoch
    curve: tuple[Epoch, ...]
    best: Epoch
    skipped: Counter[str]  # training and validation spectra left out, by reason


def train(
    training: Spectra,
    validation: Spectra,
    recipe: Recipe = DEFAULT,
    *,
    seed: int = 0,
    device: str = "auto",
    resume: bytes | None = None,
    on_epoch: Callable[[Epoch, bytes], None] | None = None,
) -> Trained:
    """Train on spectra with an `inchi` or `smiles`, and keep the best epoch on `validation`.

    After each epoch `on_epoch` gets its row and a checkpoint. With that as `resume`, the same
    call goes on to the model that it would have reached anyway.
    """
    if seed < 0:
        raise InputError(f"The seed cannot be negative, but is {seed}.")
    place = pick_device(device)
    encoding, examples = fit_encoding(training, recipe)
    held_out = gather_examples(validation, encoding, "validation")
    polarities = examples.spectra.column("polarity").drop_nulls().unique()
    polarity = polarities[0] if len(polarities) == 1 else None
    learner = Learner(recipe, encoding, examples, place, _random(seed, 0))
    check = Validation(held_out, _random(seed, 0))
    run = _digest(recipe, seed, examples, held_out)
    steps = max(recipe.least_steps, math.ceil(len(examples.compounds) / (2 * recipe.pairs)))

    curve: list[Epoch] = []
    best = learner.network
    if resume is not None:
        with refusing("The checkpoint", "checkpoint"):
            saved = read_archive(resume)
            if saved["format"] != CHECKPOINT_FORMAT:
                raise ValueError("it is a model")
            check_version("The checkpoint", saved["version"], CHECKPOINT_VERSION)
            if saved["run"] != run:
                raise InputError("The checkpoint is from other spectra, another recipe or seed.")
            learner.restore(saved["learner"])
            curve = [Epoch(**row) for row in saved["curve"]]
            best = replace(best, weights=saved["best"] or best.weights).copied(place)

    while not _finished(curve, recipe):
        epoch = len(curve) + 1
        # A generator for each epoch, so that a checkpoint needs no random state.
        random = _random(seed, epoch)
        paces = (_pace(step, steps, recipe) for step in range(len(curve) * steps, epoch * steps))
        loss = sum(learner.step(pace, random) for pace in paces) / steps
        if not math.isfinite(loss):
            raise SpectileError(f"Training diverged in epoch {epoch}. Lower the recipe's rates.")
        network = learner.network.copied(place)
        errors = check.errors(Model(encoding, network))
        curve.append(Epoch(epoch, epoch * steps * recipe.pairs, math.sqrt(loss), *errors))
        if _best(curve, recipe).epoch == epoch:
            best = network
        if on_epoch:
            checkpoint = {
                "format": CHECKPOINT_FORMAT,
                "version": CHECKPOINT_VERSION,
                "run": run,
                "curve": [asdict(row) for row in curve],
                "learner": learner.state(),
                "best": None if best is network else best.weights,
            }
            on_epoch(curve[-1], archive_bytes(checkpoint))
    skipped = examples.skipped + held_out.skipped
    return Trained(Model(encoding, best, polarity), tuple(curve), _best(curve, recipe), skipped)


def _random(seed: int, epoch: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(epoch,)))


def _pace(step: int, steps_an_epoch: int, recipe: Recipe) -> float:
    left = 1 - step / (steps_an_epoch * recipe.epochs)
    return min(1, (step + 1) / WARM_UP_STEPS, 2 * left if recipe.anneal else 1)


def _best(curve: list[Epoch], recipe: Recipe) -> Epoch:
    """The first epoch with the least validation error, mixed as the recipe mixes its loss."""
    plain = recipe.plain_share
    return min(
        curve,
        key=lambda row: plain * row.validation_rmse + (1 - plain) * row.validation_rmse_binned,
    )


def _finished(curve: list[Epoch], recipe: Recipe) -> bool:
    stalled = bool(curve) and len(curve) - _best(curve, recipe).epoch >= recipe.patience
    return stalled or len(curve) >= recipe.epochs


def _digest(recipe: Recipe, seed: int, *parts: Examples) -> str:
    digest = hashlib.sha256(repr((recipe, int(seed))).encode())
    for part in parts:
        spectra = part.spectra
        peaks = spectra.mz, spectra.intensity, spectra.offsets, spectra.precursor_mz
        for array in (*peaks, part.compounds, part.fingerprints):
            digest.update(array.tobytes())
    return digest.hexdigest()
