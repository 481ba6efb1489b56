"""The reverse score, which forgives a query the peaks that the library spectrum lacks."""

from dataclasses import dataclass

from spectile.errors import InputError
from spectile.parameters import Settings


@dataclass(frozen=True, kw_only=True)
class Reversible(Settings):
    """With `reverse`, each unmatched query intensity is multiplied by 1 - `reverse_penalty`."""

    reverse: bool = False
    reverse_penalty: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reverse_penalty != 1 and not self.reverse:
            raise InputError("--reverse-penalty is a setting of the reverse score. Add --reverse.")

    @property
    def unmatched_share(self) -> float:
        """What an unmatched query peak keeps of its intensity."""
        return 1 - self.reverse_penalty if self.reverse else 1.0

    def unmatched_weight(self, intensity_power: float) -> float:
        """What it keeps of its weight, which is a power of the intensity."""
        return float(self.unmatched_share**intensity_power) if self.unmatched_share else 0.0
