"""A verb: one function from inputs to a result, which every interface calls."""

from __future__ import annotations

import inspect
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from spectile.api.options import PLACES, REQUIRED, Option
from spectile.errors import InputError, SpectileError, unknown_name
from spectile.parameters import PARAMETERS, checked

if TYPE_CHECKING:
    from spectile.results.result import Result

Outcome = TypeVar("Outcome", bound="Result")
# Checked values by name. The settings of the similarity and the candidates are under `settings`.
Arguments = dict[str, Any]

_FLAG = re.compile(r"(?<![\w/-])--([a-z][a-z-]*[a-z])\b(?![./]\w)")


class Verb(Generic[Outcome]):
    """`body` takes a `Run`, then parameters whose defaults are `Option`s, and perhaps settings."""

    def __init__(
        self,
        body: Callable[..., Outcome],
        out: Option,
        settings: Iterable[str],
        places: Iterable[str],
        in_process: bool,
        needs_torch: bool,
        check: Callable[[Arguments], object] | None,
    ) -> None:
        self.body, self.name, self.settings = body, body.__name__, tuple(settings)
        self.in_process, self.needs_torch, self._check = in_process, needs_torch, check
        declared = list(inspect.signature(body).parameters.values())[1:]
        own = [item for item in declared if item.kind is not item.VAR_KEYWORD]
        self.own: dict[str, Option] = {item.name: item.default for item in own}
        self.options = {**self.own, "out": out, **{name: PLACES[name] for name in places}}
        self.annotations = {item.name: item.annotation for item in own}
        self._positional = [item.name for item in own if item.kind is not item.KEYWORD_ONLY]
        self._aliases = {a: name for name, item in self.options.items() for a in item.aliases}
        # Most parameters are left out, and a single query should not wait for their checks.
        self._unset = {
            name for name, own in self.options.items() if own.default is None and not own.repeat
        }
        self.summary = inspect.getdoc(body) or ""
        self.__name__, self.__module__, self.__doc__ = self.name, "spectile", self._docstring()
        self.__signature__ = self._signature()

    def __repr__(self) -> str:
        return f"<function spectile.{self.name}{self.__signature__}>"

    def __call__(self, *positional: Any, **named: Any) -> Outcome:
        result = self.quietly(*positional, **named)
        for caution in result.cautions:
            warnings.warn(with_keywords(caution), stacklevel=2)
        return result

    def quietly(self, *positional: Any, **named: Any) -> Outcome:
        """The same call without warnings, for a caller that shows the result's notes."""
        try:
            arguments = self.arguments(self._by_name(positional, named))
            if arguments.get("store") or arguments.get("scheduler"):
                from spectile.api.flow_process import run_as_flow

                result: Outcome = run_as_flow(self.name, arguments)
            else:
                result = self.run_here(arguments)
        except SpectileError as error:
            error.args = (with_keywords(str(error)),)
            raise
        return result

    def arguments(self, given: Mapping[str, Any]) -> Arguments:
        """Every parameter, checked, with defaults for those left out. `out` has no default here.

        It refuses what can be refused without reading any spectra.
        """
        arguments: Arguments = {}
        for name, declared in self.options.items():
            value = given.get(name, declared.default)
            if value is None and name in self._unset:
                arguments[name] = None
                continue
            if value is REQUIRED or (value is None and declared.default is REQUIRED):
                raise InputError(f"{self.name} needs `{name}`: {declared.help}")
            if name == "out" and given.get(name) is None:
                arguments[name] = None
            else:
                arguments[name] = declared.checked(name, value)
        if self.settings:
            arguments["settings"] = self._checked_settings(given.get("settings") or {})
        if self._check:
            self._check(arguments)
        return arguments

    def run_here(self, arguments: Arguments, **hooks: Any) -> Outcome:
        """Run on threads of this process, and save if there is an `out`. `hooks` are `Run`'s."""
        from spectile.api.run import Run

        try:
            result = Run(self, arguments, **hooks).perform()
            if arguments["out"] is not None:
                result.save(arguments["out"])
        except MemoryError:
            raise SpectileError(
                f"{self.name} ran out of memory. Convert a large library to .zarr, which is not "
                "loaded; ask for fewer hits; or give fewer spectra at a time."
            ) from None
        return result

    def default_store(self, out: str) -> str:
        """Inside the output folder, or beside an output that is one file."""
        path, default = Path(out), Path(self.options["out"].default)
        if default.suffix == ".zarr":
            return str(path.with_suffix(".store.zarr"))
        if default.suffix == ".graphml":
            return str(path.with_name(f"{path.stem}-files") / "store.zarr")
        return str((path.parent if default.suffix else path) / "store.zarr")

    def _checked_settings(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A name that is no setting of ours may be a third party's, and is judged later."""
        for name, value in settings.items():
            if name in PARAMETERS and name not in self.settings:
                raise InputError(f"{self.name} does not take the setting {name!r}.")
            if name in PARAMETERS and name != "library_ids" and value is not None:
                checked(name, value)
        return {name: str(v) if isinstance(v, Path) else v for name, v in settings.items()}

    def _by_name(self, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        if len(positional) > len(self._positional):
            raise InputError(
                f"{self.name} takes {', '.join(self._positional)} by place. Name the others."
            )
        given = dict(zip(self._positional, positional, strict=False))
        settings = {}
        for keyword, value in named.items():
            name = self._aliases.get(keyword, keyword)
            if name in given:
                raise InputError(f"{self.name} was given {name} twice.")
            if name != keyword:  # so that an error names what was typed
                value = self.options[name].checked(keyword, value)
            if name in self.options:
                given[name] = value
            elif self.settings:
                settings[name] = value
            else:
                raise unknown_name(f"keyword of {self.name}", name, self.options)
        return {**given, "settings": settings}

    def _signature(self) -> inspect.Signature:
        kinds = inspect.Parameter
        parameters = [
            kinds(
                name,
                kinds.POSITIONAL_OR_KEYWORD if name in self._positional else kinds.KEYWORD_ONLY,
                default=None if name == "out" else declared.default,
            )
            for name, declared in self.options.items()
        ]
        if self.settings:
            parameters.append(kinds("settings", kinds.VAR_KEYWORD))
        return inspect.Signature(parameters)

    def _docstring(self) -> str:
        lines = [f"    {name}: {declared.help}" for name, declared in self.options.items()]
        if self.settings:
            lines.append(f"    **settings: Any of {', '.join(self.settings)}.")
        return with_keywords("\n".join([self.summary, "", "Args:", *lines]))


def verb(
    out: str,
    out_help: str,
    *,
    settings: Iterable[str] = (),
    places: Iterable[str] = PLACES,
    in_process: bool = False,
    needs_torch: bool = False,
    check: Callable[[Arguments], object] | None = None,
) -> Callable[[Callable[..., Outcome]], Verb[Outcome]]:
    """Declare a verb.

    `out` is the command's default. With `in_process`, the command runs as a flow only when it is
    given a store or a scheduler, as Python always does. `check` refuses slips before servers start.
    """
    declared = Option(out, out_help, metavar="PATH")
    return lambda body: Verb(body, declared, settings, places, in_process, needs_torch, check)


def with_keywords(message: str) -> str:
    """A message with each command-line flag as the keyword that Python takes."""
    return _FLAG.sub(lambda flag: f"`{flag[1].replace('-', '_')}`", message)
