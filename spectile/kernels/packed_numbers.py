"""The two packings of mzML that must be undone a number at a time."""

from spectile.arrays import Array, Ints
from spectile.kernels.compiler import lean_kernel

_DIGITS = 8  # hexadecimal digits in a 32-bit integer


@lean_kernel
def numpress_integers(digits: Array, integers: Ints) -> int:
    """Fill `integers` from Numpress's half bytes. Returns how many, or -1 if one is cut short.

    An integer's first digit counts its leading zeros (0 to 8), or 8 more than its leading
    fs (9 to 15). Its other digits follow, lowest first. A last digit 0 only fills the byte.
    """
    place = count = 0
    while place < len(digits):
        head = int(digits[place])
        place += 1
        if head == 0 and place == len(digits):
            break
        stored = _DIGITS - head if head <= _DIGITS else 2 * _DIGITS - head
        if place + stored > len(digits):
            return -1
        value = 0 if head <= _DIGITS else (1 << 32) - (1 << 4 * stored)
        for digit in range(stored):
            value += int(digits[place + digit]) << 4 * digit
        integers[count] = value
        place += stored
        count += 1
    return count


@lean_kernel
def undo_prediction(values: Array, linear: bool) -> None:
    """Turn ProteoWizard's residuals of delta or linear prediction into values, in place.

    Its writer allows for each rounding of this very sequence, so a cumulative sum would drift.
    """
    for i in range(2, len(values)):
        if linear:
            values[i] = values[i] + (values[i - 1] + values[i - 1]) - values[i - 2] - values[1]
        else:
            values[i] = values[i] + values[i - 1] - values[0]
