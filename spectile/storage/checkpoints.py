"""The latest checkpoint of a long job, kept in the store so that any worker can go on from it."""

from dataclasses import dataclass

import numpy as np

from spectile.storage.keys import Key, key_of_text
from spectile.storage.results import Store


@dataclass(frozen=True)
class Checkpoint:
    """Steps take two places in turn, so that a kill while one is written leaves the other."""

    store: Store
    job: Key

    def _place(self, step: int) -> Key:
        return key_of_text("checkpoints", f"{self.job} {step % 2}")

    def read(self) -> bytes | None:
        """None if there is none, or if it is damaged."""
        whole = [self.store.load(key) for key in map(self._place, (0, 1)) if self.store.holds(key)]
        return max(whole, key=lambda saved: saved["step"][0])["file"].tobytes() if whole else None

    def write(self, step: int, content: bytes) -> None:
        arrays = {"step": np.array([step]), "file": np.frombuffer(content, np.uint8)}
        self.store.save(self._place(step), arrays, f"checkpoint {step} of {self.job}")
        self._remove(step - 1)

    def remove(self) -> None:
        self._remove(0)
        self._remove(1)

    def _remove(self, step: int) -> None:
        self.store.remove(self._place(step))
