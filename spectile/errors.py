"""Errors whose message is written for the user; the CLI prints them without a traceback."""

import re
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


def printable(text: str) -> str:
    """The text as one line that is safe to show, since it may come from a file or a file's name.

    A control code, which a terminal would obey, and a byte that is not text become a blank.
    """
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)


def printable_lines(text: str) -> str:
    """As `printable`, for a text of several lines."""
    return "\n".join(map(printable, text.split("\n")))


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
