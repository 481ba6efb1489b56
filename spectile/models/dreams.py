"""DreaMS embeddings, from the published checkpoints or others of their architecture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from spectile.arrays import Mask, Singles, reduce_rows
from spectile.errors import InputError
from spectile.models.devices import pick_device
from spectile.models.dreams_checkpoint import read_checkpoint
from spectile.models.dreams_network import DreamsNetwork
from spectile.models.dreams_tokens import tokenise
from spectile.spectra import Spectra

MAX_PEAKS = 2000
MAX_MZ = 1e6
CPU_BATCH_TOKENS = 1536
CUDA_BATCH_TOKENS = 16384


@dataclass(frozen=True, eq=False)
class Dreams:
    """A loaded model. Threads may share it."""

    network: DreamsNetwork
    peaks: int  # the most intense peaks kept; every embedding depends on it

    @property
    def kind(self) -> str:
        """`embedding` for a fine-tuned model, `ssl` for a self-supervised one."""
        return "embedding" if self.network.sizes.head_width else "ssl"

    @property
    def dimensions(self) -> int:
        return self.network.sizes.head_width or self.network.sizes.width

    @property
    def columns(self) -> list[str]:
        """The metadata columns that it reads."""
        return []

    def problems(self, spectra: Spectra) -> list[str | None]:
        """For each spectrum, why it cannot be embedded, or None."""
        highest_mz = reduce_rows(np.maximum, spectra.mz, spectra.offsets)
        checks = {
            "no peak with an intensity above 0": (
                reduce_rows(np.maximum, spectra.intensity, spectra.offsets) == 0
            ),
            "no precursor m/z": np.isnan(spectra.precursor_mz),
            f"an m/z above {MAX_MZ:,.0f}": np.fmax(highest_mz, spectra.precursor_mz) > MAX_MZ,
        }
        reasons = [None, *checks]
        return [reasons[first] for first in np.select(list(checks.values()), [1, 2, 3])]

    def other_polarity(self, spectra: Spectra) -> Mask:
        """The negative spectra, which DreaMS never saw. They are embedded all the same."""
        return spectra.column("polarity").eq_missing("negative").to_numpy()

    def embed(self, spectra: Spectra, batch_tokens: int | None = None) -> Singles:
        """(spectra, dimensions) embeddings, not of unit length; zero for a flagged spectrum.

        A batch has about `batch_tokens` peaks, and at least one spectrum. It changes an
        embedding only by float32 rounding.
        """
        device = self.network.frequencies.device
        limit = batch_tokens or (CPU_BATCH_TOKENS if device.type == "cpu" else CUDA_BATCH_TOKENS)
        embeddings = np.zeros((len(spectra), self.dimensions), np.float32)
        rows = np.flatnonzero([problem is None for problem in self.problems(spectra)])
        if not len(rows):
            return embeddings
        # Spectra of one length attend together.
        counts = np.minimum(spectra.sizes + 1, self.peaks) + 1
        rows = rows[np.argsort(counts[rows], kind="stable")]
        total = np.cumsum(counts[rows])
        batches = (total - 1) * -(-total[-1] // limit) // total[-1]
        for batch in np.split(rows, np.flatnonzero(np.diff(batches)) + 1):
            tokens = tokenise(spectra[batch], self.peaks)
            columns = (tokens.mz, tokens.intensity, tokens.copies)
            with torch.inference_mode():
                inputs = [torch.from_numpy(column).to(device) for column in columns]
                embeddings[batch] = self.network(*inputs, counts[batch].tolist()).cpu().numpy()
        if not np.isfinite(embeddings).all():
            raise InputError("The DreaMS checkpoint gives embeddings that are not finite.")
        return embeddings


def load_dreams(path: str | Path, device: str = "auto", peaks: int | None = None) -> Dreams:
    """Load a checkpoint. `peaks` replaces its own count: 60 self-supervised, 100 fine-tuned."""
    chosen = pick_device(device)
    checkpoint = read_checkpoint(Path(path))
    peaks = checkpoint.peaks if peaks is None else peaks
    if not 1 <= peaks <= MAX_PEAKS:
        raise InputError(f"DreaMS keeps 1 to {MAX_PEAKS:,} peaks of a spectrum, not {peaks}.")
    return Dreams(checkpoint.network.to(chosen), peaks)
