"""The steps of library matching as PyCompound defines them, in any valid order."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from spectile.errors import InputError, unknown_name
from spectile.kernels import steps as kernels
from spectile.kernels.top_k import new_batch
from spectile.parameters import Settings, Tolerance
from spectile.spectra import Spectra
from spectile.spectra.peaks import keep_highest, nominal_masses, sum_into_bins, without_precursor

DEFAULT_ORDERS = {"hrms": "FCNMWL", "nrms": "FNLW"}


@dataclass(frozen=True, kw_only=True)
class PeakChoice(Settings):
    """The settings that every peak similarity has. None of the defaults changes a peak."""

    mz_min: float = 0.0
    mz_max: float | None = None
    intensity_min: float = 0.0
    intensity_max: float | None = None
    noise_threshold: float = 0.0
    max_peaks: int | None = None
    remove_precursor: float = 0.0
    mz_power: float = 0.0
    intensity_power: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("mz", "intensity"):
            low, high = getattr(self, f"{name}_min"), getattr(self, f"{name}_max")
            if high is not None and low > high:
                raise InputError(f"{name}_min ({low:g}) is above {name}_max ({high:g}).")

    def kernel_steps(self, letters: str, entropy_threshold: float = 0.0) -> kernels.Steps:
        """Those of the steps F, W, L and N that change something."""
        if (key := (letters, entropy_threshold)) not in self._known_steps:
            self._known_steps[key] = self._new_steps(letters, entropy_threshold)
        return self._known_steps[key]

    @cached_property
    def _known_steps(self) -> dict[tuple[str, float], kernels.Steps]:
        return {}

    def _new_steps(self, letters: str, entropy_threshold: float) -> kernels.Steps:
        limits = self.mz_min, self.mz_max, self.intensity_min, self.intensity_max
        active = {
            "F": limits != (0, None, 0, None),
            "W": (self.mz_power, self.intensity_power) != (0, 1),
            "L": entropy_threshold > 0,
            "N": self.noise_threshold > 0,
        }
        return kernels.Steps(
            np.array([ord(letter) for letter in letters if active[letter]], np.uint8),
            self.mz_min,
            np.inf if self.mz_max is None else self.mz_max,
            self.intensity_min,
            np.inf if self.intensity_max is None else self.intensity_max,
            self.mz_power,
            self.intensity_power,
            entropy_threshold,
            self.noise_threshold,
        )


def run_steps(spectra: Spectra, steps: kernels.Steps) -> Spectra:
    """The spectra after some steps. A removed peak stays, at intensity 0."""
    if not len(steps.letters):
        return spectra
    values = spectra.intensity.copy()
    kernels.apply_to_block(steps, spectra.mz, values, spectra.offsets)
    return replace(spectra, intensity=values)


def without_zeros(spectra: Spectra) -> Spectra:
    return spectra.keep_peaks(spectra.intensity > 0)


def centroid(spectra: Spectra, window: Tolerance) -> Spectra:
    """Step C. Each peak, highest first, takes in those within the window that are still free."""
    spectra = without_zeros(spectra)
    mz, values, batch = spectra.mz.copy(), spectra.intensity.copy(), new_batch(spectra.longest)
    kernels.centroid_block(mz, values, spectra.offsets, window.absolute, window.relative, batch)
    return replace(spectra, mz=mz, intensity=values)


@dataclass(frozen=True, kw_only=True)
class Preprocessing(PeakChoice):
    mode: str = "hrms"
    order: str | None = None  # becomes the mode's default
    entropy_threshold: float = 0.0
    centroid_window: Tolerance | None = Tolerance(0.01)  # noqa: RUF009

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "order", self.order or DEFAULT_ORDERS[self.mode])
        if self.mode == "nrms" and re.search("[CM]", self.letters):
            raise InputError(
                f"The order {self.order} has C or M, which nominal mass (mode nrms) does not use. "
                "Leave them out, or set the mode to hrms."
            )
        if re.search("M.*[CM]", self.letters):
            raise InputError(f"In the order {self.order}, neither C nor a second M may follow M.")

    @property
    def letters(self) -> str:
        return self.order or ""

    def preprocess(self, spectra: Spectra, letters: str | None = None) -> Spectra:
        """Round to nominal mass if the mode says so, and apply `letters`: by default all but M."""
        spectra = without_precursor(spectra, self.remove_precursor)
        if self.mode == "nrms":
            spectra = sum_into_bins(spectra, nominal_masses(spectra.mz))
        spectra = keep_highest(spectra, self.max_peaks)
        letters = (self.letters if letters is None else letters).replace("M", "")
        for is_centroiding, run in groupby(letters, lambda letter: letter == "C"):
            if not is_centroiding:
                steps = self.kernel_steps("".join(run), self.entropy_threshold)
                spectra = run_steps(spectra, steps)
            elif self.centroid_window is not None:
                for _ in run:
                    spectra = centroid(spectra, self.centroid_window)
        return without_zeros(spectra)


def only_steps_asked_for(settings: Mapping[str, Any]) -> Preprocessing:
    """Where search centroids by default, this does so only given a window or an order with C."""
    if unknown := sorted(settings.keys() - set(Preprocessing.parameter_names())):
        raise unknown_name("preprocessing setting", unknown[0], Preprocessing.parameter_names())
    unasked: dict[str, Any] = {"centroid_window": None}
    asks_for_centroids = "C" in str(settings.get("order", "")).upper()
    return Preprocessing(**(settings if asks_for_centroids else {**unasked, **settings}))
