"""A verb's parameters, each declared once: for Python, the command and the flow."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import Parameter
from pathlib import Path
from typing import Any, Literal, TypeAlias

from spectile.errors import InputError
from spectile.parameters import PARAMETERS, checked, count_between, positive_count, switch

REQUIRED = Parameter.empty
SIMILARITY_NAMES = (
    "auto, cosine, modified_cosine, neutral_loss, binned, entropy, aligned_cosine, shannon, "
    "tsallis, renyi, a binary measure such as jaccard, mixture, nist_identity, nist_similarity, "
    "ms2deepscore or dreams."
)

# Paths, `Spectra`, a `Library` or matchms spectra.
AnySpectra: TypeAlias = Any
# `spectra` and `file` are inputs, which a run must never replace. An `object` is a text on the
# command line, and may be an object in Python.
Kind = Literal["value", "spectra", "file", "object"]


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    parse: Callable[[Any], Any] | None = None  # takes a value or its text
    kind: Kind = "value"
    repeat: bool = False  # the verb gets a list
    argument: bool = False  # given on the command line by its place, not by a flag
    metavar: str | None = None
    aliases: tuple[str, ...] = ()  # other keywords; those longer than a letter are flags too
    saved_as: str | None = None  # its name in a flow's parameters, if that differs
    names: Iterable[str] = ()  # that stand for a download, where no such file exists

    def checked(self, name: str, value: Any) -> Any:
        """The value as the verb gets it, or an error that says what it should be."""
        if self.kind == "spectra":
            return self._spectra(value)
        if not self.repeat:
            return None if value is None and self.default is None else self._one(name, value)
        if value is None:
            return []
        if isinstance(value, dict):
            value = [f"{key}={_as_text(item)}" for key, item in value.items()]
        is_one = isinstance(value, str) or not isinstance(value, Iterable)
        return [self._one(name, item) for item in ([value] if is_one else value)]

    def _one(self, name: str, value: Any) -> Any:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if self.kind == "object":
            return value
        if self.kind == "file":
            return self._existing(checked(name, value, text))
        return checked(name, value, self.parse or text)

    def _spectra(self, value: Any) -> Any:
        """A list of texts for paths; anything else is judged when it is read."""
        if type(value).__module__.startswith("spectile."):
            return value
        items = [value] if isinstance(value, str | os.PathLike) else value
        if isinstance(items, Iterable) and not hasattr(items, "__len__"):
            items = list(items)
        if isinstance(items, list | tuple) and all(isinstance(i, str | os.PathLike) for i in items):
            paths = [self._existing(os.fspath(item)) for item in items]
            return paths if paths or self.default is REQUIRED else None
        return items

    def _existing(self, path: str) -> str:
        if "://" in path or Path(path).exists() or path.lower() in self.names:
            return path
        if Path(os.path.expanduser(path)).exists():  # noqa: PTH111 (it never raises)
            return str(Path(path).expanduser())
        raise InputError(f"{path} does not exist.")


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a text")
    return value


def _as_text(value: Any) -> str:
    """A dict's value as in NAME=VALUE: a tuple of two is a range, and a list several values."""
    if isinstance(value, tuple) and len(value) == 2:
        return ":".join(map(str, value))
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ";".join(map(str, value))
    return str(value)


def option(default: Any, help: str, parse: Callable[[Any], Any] | None = None, **how: Any) -> Any:
    """As a verb's default, it declares the parameter. A default of True or False makes a switch."""
    return Option(default, help, switch if isinstance(default, bool) else parse, **how)


def spectra_argument(help: str, default: Any = REQUIRED, **how: Any) -> Any:
    """Spectra, which the command takes by their place."""
    return Option(default, help, kind="spectra", argument=True, **how)


def file_option(help: str, **how: Any) -> Any:
    """A file that is read."""
    return Option(None, help, kind="file", metavar="FILE", **how)


def similarity_option(repeat: bool = False) -> Any:
    more = " Repeat it to compare several." if repeat else ""
    help = f"{SIMILARITY_NAMES}{more} By default auto, which chooses by the spectra."
    return Option(None, help, kind="object", repeat=repeat, metavar="NAME")


def config_option(repeat: bool = False) -> Any:
    more = " Repeat it to compare several." if repeat else ""
    help = f"A settings file, such as tune's best.toml. Options override it.{more}"
    return Option(None, help, kind="object", repeat=repeat, metavar="FILE")


def seed_option(help: str) -> Any:
    return Option(0, help, count_between(0, 2**32), metavar="N")


def device_option() -> Any:
    return Option("auto", PARAMETERS["device"].help, metavar="NAME")


def settings_but(*names: str) -> tuple[str, ...]:
    """The names of all settings of similarities and candidates, except these."""
    return tuple(name for name in PARAMETERS if name not in names)


# Where a run computes and stores. Every verb that has a flow takes them.
PLACES = {
    "store": Option(
        None,
        "The folder or URL of stored results, from which a run resumes. By default in --out.",
        metavar="PATH",
    ),
    "workers": Option(
        None,
        "How many cores to use on this machine. By default all.",
        count_between(1, 1024),
        metavar="N",
    ),
    "scheduler": Option(None, "Use this existing Dask cluster.", metavar="ADDRESS"),
    "block_size": Option(
        None,
        "Spectra in a block. It changes no result. By default by the size of the job.",
        positive_count,
        metavar="N",
    ),
}
