"""The levels at which a feature is accepted, and the error rate that they keep to."""

from typing import Any

from spectile.parameters import number

PUTATIVE, ISOMERS = "putative compound", "isomers"


def error_rate(value: Any) -> float:
    """A share, which may be written as `5%`."""
    text = str(value).strip()
    try:
        rate = number(text[:-1]) / 100 if text.endswith("%") else number(value)
    except ValueError:
        rate = -1.0
    if not 0 <= rate <= 1:
        raise ValueError("a share from 0 to 1, such as 0.05 or 5%")
    return rate
