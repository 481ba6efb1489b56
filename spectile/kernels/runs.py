"""Move the rows of ragged arrays, with none of the index arrays that NumPy would need."""

from spectile.arrays import Floats, Ints
from spectile.kernels.compiler import lean_kernel


@lean_kernel
def copy_runs(source: Floats, starts: Ints, sizes: Ints, target: Floats, places: Ints) -> None:
    """Copy `sizes[i]` values from `starts[i]` in the source to `places[i]` in the target."""
    for run in range(len(sizes)):
        values = source[starts[run] : starts[run] + sizes[run]]
        room = target[places[run] : places[run] + sizes[run]]
        for place in range(min(len(values), len(room))):
            room[place] = values[place]
