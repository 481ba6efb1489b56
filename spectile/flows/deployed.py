"""Each verb as a Prefect flow: named, in its folder, logged and published.

`spectile.flows.deployed.NAME` is the entry point of a deployment, for each name in `VERBS`.
"""

import inspect
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from prefect import Flow, get_run_logger

from spectile.api import VERBS, verb_named
from spectile.api.options import REQUIRED, Option
from spectile.api.run import Run
from spectile.api.verb import Arguments, Verb
from spectile.errors import InputError
from spectile.results.result import Result
from spectile.runtime.artifacts import publish_results, run_context
from spectile.runtime.jobs import FlowJobs
from spectile.runtime.liveness import driving
from spectile.runtime.progress import console
from spectile.storage.files import refuse_credentials
from spectile.tasks.job import logging_to

FOLDER = "working_folder"
_FOLDER = Option(None, "Relative paths start here; by default, where `spectile serve` was started.")
_SETTINGS = Option(None, 'Of the similarity and the candidates, such as {"tolerance": "10ppm"}.')
_PLACE_TYPES = {"workers": int | None, "block_size": int | None}


@dataclass
class Handover:
    """What passes between a flow and its driver in one process, and not through Prefect."""

    arguments: Arguments | None = None  # from Python, which may hold objects
    result: Result | None = None  # Prefect would drop it if its server had gone by the end


handover = Handover()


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
    given = parameters.get(next(iter(verb_named(name).options))) or []
    inputs = [Path(str(path)).name for path in (given if isinstance(given, list) else [given])]
    words = [name, *inputs[:1]]
    if len(inputs) > 1:
        words.append(f"and {len(inputs) - 1} more")
    if out := parameters.get("out"):
        words += ["to", Path(out).name or str(out)]
    return " ".join(words)


def refuse_any_credentials(parameters: Mapping[str, Any]) -> None:
    for name, value in parameters.items():
        for item in value if isinstance(value, list | tuple) else [value]:
            refuse_credentials(name, item)


def _run(verb: Verb[Any], parameters: dict[str, Any]) -> None:
    refuse_any_credentials(parameters)
    folder = os.path.expanduser(parameters.pop(FOLDER, None) or ".")  # noqa: PTH111
    if not Path(folder).is_dir():
        raise InputError(f"The run's working folder, {folder}, does not exist on this machine.")
    context, logger = run_context(), logging.getLogger("spectile")
    with chdir(folder), logging_to(_RunLog()):
        saved = context.flow_run.parameters | {FOLDER: str(Path.cwd())}
        with driving(context, run_name(verb.name, parameters), saved):
            names = {own.saved_as or name: name for name, own in verb.options.items()}
            given = {names.get(name, name): value for name, value in parameters.items()}
            run = _flow_run(verb, handover.arguments or verb.arguments(given))
            result = run.perform()
            plots = result.write(run.out) if run.out else []
            handover.result = result
            publish_results(result.summaries(), plots)
        for line in result.notes:
            logger.info(line)
        if run.out:
            logger.info("Wrote %s", run.out.absolute())


def _flow_run(verb: Verb[Any], arguments: Arguments) -> Run[Result]:
    @contextmanager
    def open_jobs() -> Iterator[FlowJobs]:
        store = arguments["store"] or verb.default_store(arguments["out"])
        with FlowJobs.open(store, arguments["workers"], arguments["scheduler"]) as jobs:
            run.record.tasks = jobs.states
            yield jobs

    run = Run[Result](verb, arguments, open_jobs)
    return run


def _json_type(verb: Verb[Any], name: str, declared: Option) -> Any:
    """The type of a parameter in the UI's form."""
    kind: Any = _PLACE_TYPES.get(name, str)
    if declared.kind == "spectra" and not declared.repeat:
        kind = str | list[str]
    elif declared.repeat:
        kind = list[str]
    elif declared.kind == "value":
        kind = verb.annotations.get(name, kind)
    return kind | None if declared.default is None or name == "out" else kind


@cache
def deployed(name: str) -> Flow[..., None]:
    """The flow of a verb, with one more parameter: the folder that it works in."""
    verb = verb_named(name)
    declared = {
        own.saved_as or key: (own, _json_type(verb, key, own)) for key, own in verb.options.items()
    }
    if verb.settings:
        declared["settings"] = _SETTINGS, dict[str, Any] | None
    declared[FOLDER] = _FOLDER, str | None
    ordered = sorted(declared.items(), key=lambda item: item[1][0].default is not REQUIRED)
    parameter = inspect.Parameter
    signature = inspect.Signature(
        [
            parameter(key, parameter.POSITIONAL_OR_KEYWORD, default=own.default, annotation=kind)
            for key, (own, kind) in ordered
        ]
    )

    def entry(*positional: Any, **named: Any) -> None:
        bound = signature.bind(*positional, **named)
        bound.apply_defaults()
        _run(verb, bound.arguments)

    vars(entry).update(__signature__=signature)
    entry.__name__ = entry.__qualname__ = name
    entry.__annotations__ = {key: kind for key, (_, kind) in ordered}
    helps = "".join(f"\n    {key}: {own.help}" for key, (own, _) in ordered)
    entry.__doc__ = f"{verb.summary}\n\nArgs:{helps}"
    return Flow(entry, name=name, description=verb.summary, persist_result=False)


def __getattr__(name: str) -> Flow[..., None]:
    if name not in VERBS:
        raise AttributeError(name)
    return deployed(name)
