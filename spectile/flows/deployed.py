"""Each flow as the commands and the UI start it: named, in its folder, logged and published.

`spectile.flows.deployed.NAME` is the entry point of a deployment, for each name in `FLOWS`.
"""

import inspect
import logging
import os
from collections.abc import Callable, Mapping
from contextlib import chdir
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from prefect import Flow, get_run_logger

from spectile.errors import InputError
from spectile.flows.outcome import Outcome
from spectile.parameters import checked, count, positive, positive_count, share
from spectile.reports.page import report_folder
from spectile.runtime import FLOWS
from spectile.runtime.artifacts import publish_results, run_context
from spectile.runtime.liveness import driving
from spectile.runtime.progress import console
from spectile.storage.files import refuse_credentials
from spectile.tasks.job import logging_to

FOLDER = "working_folder"
_FOLDER_HELP = "Relative paths start here; by default, where `spectile serve` was started."

# The UI's form knows only types, so these get here what the commands' options do.
_RANGES = {
    **dict.fromkeys(["workers", "block_size", "epochs"], positive_count),
    **dict.fromkeys(["seed", "generations"], count),
    "holdout": lambda value: share(positive(value)),
}

# The outcome of a run in this process, which Prefect drops if its server has gone by the end.
finished: list[Outcome] = []


class _RunLog(logging.Handler):
    """Sends what the driver logs to the UI, and warnings to the terminal too."""

    def __init__(self) -> None:
        super().__init__()
        self._logger = get_run_logger()

    def emit(self, record: logging.LogRecord) -> None:
        if "Dask-" in str(record.threadName):
            return  # our own worker's, which comes again through the scheduler
        if not hasattr(record, "recorded"):
            self._logger.log(record.levelno, record.getMessage())
        if record.levelno >= logging.WARNING:
            console.print(record.getMessage(), markup=False, highlight=False, soft_wrap=True)


def run_name(name: str, parameters: Mapping[str, Any]) -> str:
    """Such as `benchmark ms2.tsv.gz to results`: the first input, and the output."""
    first = next(iter(inspect.signature(deployed(name).fn).parameters))
    given = parameters.get(first) or []
    inputs = [Path(str(path)).name for path in (given if isinstance(given, list) else [given])]
    words = [name, *inputs[:1], *[f"and {len(inputs) - 1} more"] * (len(inputs) > 1)]
    if out := parameters.get("out"):
        words += ["to", Path(out).name or str(out)]
    return " ".join(words)


def check_parameters(parameters: Mapping[str, Any]) -> None:
    for name, value in parameters.items():
        for item in value if isinstance(value, list | tuple) else [value]:
            refuse_credentials(name, item)
        if name in _RANGES and value is not None:
            checked(name, value, _RANGES[name])


def _run(name: str, function: Callable[..., Outcome], parameters: dict[str, Any]) -> Outcome:
    check_parameters(parameters)
    folder = os.path.expanduser(parameters.pop(FOLDER, None) or ".")  # noqa: PTH111
    if not Path(folder).is_dir():
        raise InputError(f"The run's working folder, {folder}, does not exist on this machine.")
    context = run_context()
    with chdir(folder), logging_to(_RunLog()):
        saved = context.flow_run.parameters | {FOLDER: str(Path.cwd())}
        with driving(context, run_name(name, parameters), saved):
            outcome = function(**parameters)
            if outcome.tables and outcome.written.is_dir():
                report_folder(outcome.written, outcome.tables, outcome.plots, outcome.notes)
            finished[:] = [outcome]
            publish_results(outcome.tables, outcome.plots)
        for line in (*outcome.notes, f"Wrote {Path(outcome.written).absolute()}"):
            logging.getLogger("spectile").info(line)
    return outcome


@cache
def deployed(name: str) -> Flow[..., Outcome]:
    """The flow of this name, with one more parameter: the folder that it works in."""
    function = getattr(import_module(f"spectile.flows.{name}"), name).fn

    def entry(*arguments: Any, **named: Any) -> Outcome:
        return _run(name, function, signature.bind(*arguments, **named).arguments)

    own = inspect.signature(function, eval_str=True)
    folder = inspect.Parameter(
        FOLDER, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=str | None
    )
    signature = own.replace(parameters=[*own.parameters.values(), folder])
    described = inspect.getdoc(function) or ""
    vars(entry).update(__signature__=signature)
    entry.__name__ = entry.__qualname__ = name
    entry.__annotations__ = {key: item.annotation for key, item in signature.parameters.items()}
    entry.__doc__ = described.replace("Args:\n", f"Args:\n    {FOLDER}: {_FOLDER_HELP}\n")
    summary = described.partition("\n\nArgs:")[0]
    return Flow(entry, name=name, description=summary, persist_result=False)


def __getattr__(name: str) -> Flow[..., Outcome]:
    if name not in FLOWS:
        raise AttributeError(name)
    return deployed(name)
