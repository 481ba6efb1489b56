"""Run a verb as a flow in a process of its own.

Prefect and Dask change the environment, the loggers and the signals of their process, and a
notebook's must stay as it is.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle

from spectile.code_digests import is_ours
from spectile.errors import InputError, SpectileError
from spectile.similarities.catalogue import CATALOGUE
from spectile.similarities.similarity import Similarity

REQUEST, ANSWER = "request.pickle", "answer.pickle"


def run_as_flow(name: str, arguments: dict[str, Any]) -> Any:
    """The verb's result. The two files lie in a folder that only this user can open."""
    if not (arguments["store"] or arguments["out"]):
        raise InputError("With a scheduler, also give a --store that its workers can reach.")
    with TemporaryDirectory(prefix="spectile-") as folder:
        classes = _write_request(Path(folder), name, arguments)
        search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        ended = subprocess.run(
            [sys.executable, "-P", "-m", "spectile.flows.from_python", folder],
            env=os.environ | {"PYTHONPATH": search_path},
        )
        if not Path(folder, ANSWER).exists():
            raise SpectileError(f"The flow's process ended with status {ended.returncode}.")
        answer = _read_answer(Path(folder), classes)
    if isinstance(answer, Exception):
        raise answer
    return answer


def read_request(folder: Path) -> tuple[str, dict[str, Any], list[type]]:
    """In the flow's process: the verb, its arguments, and the user's classes among them."""
    with (folder / REQUEST).open("rb") as file:
        reader = pickle.Unpickler(file)
        name, arguments, added = reader.load()
        CATALOGUE.update(added)
        return name, arguments, reader.load()


def write_answer(folder: Path, answer: object, classes: list[type]) -> None:
    """The user's classes go back as numbers, since a copy would overwrite their methods."""

    class Writer(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            return classes.index(value) if isinstance(value, type) and value in classes else None

    with (folder / ANSWER).open("wb") as file:
        Writer(file).dump(answer)


def _write_request(folder: Path, name: str, arguments: dict[str, Any]) -> list[type]:
    classes: dict[type, None] = {}

    class Writer(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type) and not is_ours(value):
                classes[value] = None
            return super().reducer_override(value)

    added = {name: kind for name, kind in CATALOGUE.items() if not is_ours(kind)}
    with (folder / REQUEST).open("wb") as file:
        writer = Writer(file)
        writer.dump((name, arguments, added))
        users = [kind for kind in classes if issubclass(kind, Similarity)]
        writer.dump(users)
    return users


def _read_answer(folder: Path, classes: list[type]) -> Any:
    class Reader(pickle.Unpickler):
        def persistent_load(self, number: int) -> type:
            return classes[number]

    with (folder / ANSWER).open("rb") as file:
        return Reader(file).load()
