"""Errors whose message is written for the user; the CLI prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class SpectileError(Exception):
    """A run cannot go on, for a reason that the message explains."""


class InputError(SpectileError, ValueError):
    """A file or setting cannot be used. The message names the culprit and the remedy."""


class FileInUseError(SpectileError):
    """An output cannot be replaced while another program has it open."""


class StopEarlyError(SpectileError):
    """A caller's hook ends a long search for settings, which then goes on with the best so far."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one."""
    known = list(known)
    nearest = get_close_matches(name.lower(), known, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(known)}.")


def check_version(source: object, found: object, newest: int) -> None:
    """Refuse a stored format whose version this release does not know."""
    if found not in range(1, newest + 1):
        raise InputError(
            f"{source} has format version {found!r}, and this spectile reads up to version "
            f"{newest}. Upgrade spectile."
        )
