"""Everything that decides how a model is trained."""

import math
from dataclasses import dataclass

from spectile.errors import InputError, unknown_name
from spectile.models.ms2deepscore.encoding import Encoding, Grid
from spectile.models.ms2deepscore.fields import Knots

PAPER_ENCODING = Encoding((Grid(10, 1000, 0.099),), floor=0.001, most_peaks=1000)


@dataclass(frozen=True)
class Augmentation:
    """Random changes to the binned peaks of a training spectrum."""

    removal: float = 0.2  # each spectrum loses a share of its bins, from 0 up to this
    removal_below: float = 0.2  # higher bins are never removed
    jitter: float = 0.2  # each bin is multiplied by 1 plus or minus up to this
    noise_bins: int = 10  # up to this many are added
    noise_height: float = 0.02
    blending: float = 0.0  # share of spectra that take in another of the same compound


@dataclass(frozen=True)
class Recipe:
    """The defaults are the network and method of Huber et al. (2021)."""

    encoding: Encoding = PAPER_ENCODING
    least_compounds: int = 0  # a bin is an input only if this many compounds fill it
    widths: tuple[int, ...] = (500, 500, 200)
    batch_norm: bool = True
    dropout: float = 0.2
    augmentation: Augmentation = Augmentation()
    pairs: int = 128  # drawn for a step, equally from each Tanimoto bin
    all_pairs: bool = False  # learn from every pair among a step's spectra, not only those drawn
    plain_share: float = 0.0  # of the loss, weighted as pairs occur; the rest weighs bins equally
    favour_measured: float = 0.0  # a compound is drawn in proportion to its spectra to this power
    rate: float = 1e-3  # Adam, for all but the first layer's weights
    first_rate: float = 0.02  # Adagrad, for the rows of the first layer that a step uses
    anneal: bool = False  # the rates fall to zero over the second half of the epochs
    epochs: int = 40  # at most; an epoch draws as many spectra as there are for training
    least_steps: int = 25  # in an epoch
    patience: int = 5  # epochs without a better validation loss before stopping

    def __post_init__(self) -> None:
        for name in ("pairs", "epochs", "least_steps", "patience"):
            if getattr(self, name) < 1:
                raise InputError(f"A recipe's {name} must be at least 1.")


PAPER = Recipe()

DEFAULT = Recipe(
    encoding=Encoding(
        grids=(
            Grid(10.005, 1000, 0.01),
            # Nominal masses, for spectra of low resolution. 1.0005 Da follows the mass defect.
            Grid(10.5, 1000, 1.0005),
            Grid(-0.005, 400, 0.01, losses=True),
        ),
        fields=(Knots(0, 25, 61), Knots(-0.3, 0.025, 41, defect=True)),
        power=0.25,
        floor=0.001,
        most_peaks=100,
    ),
    least_compounds=6,
    batch_norm=False,  # without it, the IQR follows the error more closely
    augmentation=Augmentation(
        removal=1.0, removal_below=math.inf, jitter=0.4, noise_bins=0, blending=1.0
    ),
    all_pairs=True,
    plain_share=0.3,
    favour_measured=1.0,
    rate=1.5e-3,
    first_rate=0.1,
    anneal=True,
    epochs=16,
    patience=8,
)

RECIPES = {"default": DEFAULT, "paper": PAPER}


def recipe_named(name: str) -> Recipe:
    """The recipe of this name in RECIPES."""
    if name.strip().lower() not in RECIPES:
        raise unknown_name("recipe", name, RECIPES)
    return RECIPES[name.strip().lower()]
