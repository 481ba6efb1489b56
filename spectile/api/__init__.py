"""The verbs, from which the commands and the flows are made. They import no Prefect.

A verb's module imports the science only inside the verb, so that `--help` is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spectile.api.verb import Verb

# Each is the verb of its name in the module of its name, and has a command and a flow.
VERBS = (
    "benchmark",
    "embed",
    "evaluate",
    "identify",
    "network",
    "predict",
    "search",
    "train",
    "tune",
    "uncertainty",
)


def verb_named(name: str) -> "Verb[Any]":
    verb: Verb[Any] = getattr(import_module(f"spectile.api.{name}"), name)
    return verb
