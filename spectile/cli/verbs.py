"""A command for each verb, made from the verb's own declaration."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import click

from spectile.api.options import REQUIRED, Option
from spectile.api.verb import Verb
from spectile.cli.grouped import GroupedCommand
from spectile.errors import InputError
from spectile.parameters import PARAMETERS, canonical_name, switch

_OWN_SETTING = "A setting that a third party's similarity has of its own. Repeat it for several."
_ONLY_ID = "Search only this library id, with no file of ids. Repeat it for several."


def command_of(verb: Verb[Any]) -> click.Command:
    parameters = [parameter_of(name, declared) for name, declared in verb.options.items()]
    if "queries" in verb.options:
        parameters.append(more_queries_option())
    if verb.settings:
        parameters += setting_options(verb.settings)
        parameters.append(own_setting_option())
    return GroupedCommand(
        verb.name, params=parameters, help=verb.summary, callback=partial(run, verb)
    )


def parameter_of(name: str, declared: Option) -> click.Parameter:
    """Values stay text, since the verb checks them as it does for Python and the flow."""
    required = declared.default is REQUIRED
    if declared.argument:
        return click.Argument([name], nargs=-1 if declared.repeat else 1, required=required)
    flags = [_flag(own) for own in (name, *declared.aliases) if len(own) > 1]
    how: dict[str, Any] = {"help": declared.help}
    if declared.default is True:
        flags = [f"{flag}/--no-{flag[2:]}" for flag in flags]
    if isinstance(declared.default, bool):
        how |= {"is_flag": True, "default": declared.default, "show_default": declared.default}
        return click.Option([*flags, name], **how)
    if not required and declared.default is not None:
        how |= {"default": str(declared.default), "show_default": True}
    how |= {"required": required, "multiple": declared.repeat}
    return click.Option([*flags, name], metavar=declared.metavar or "VALUE", **how)


def more_queries_option() -> click.Option:
    """QUERIES is one path, since all the others after it are the library's."""
    help = "A further file or folder of queries. Repeat it for several."
    return click.Option(["--more-queries"], multiple=True, metavar="PATH", help=help)


def setting_options(names: Iterable[str]) -> list[click.Parameter]:
    """An option for each named setting of the similarities and the candidates."""
    options: list[click.Parameter] = []
    for name in names:
        flag, parameter = _flag(name), PARAMETERS[name]
        how: dict[str, Any] = {"default": None, "help": parameter.help}
        if parameter.parse is switch:
            flag = f"{flag}/--no-{flag[2:]}"
        else:
            how["metavar"] = "FILE" if name == "library_ids" else "VALUE"
        options.append(click.Option([flag, name], **how))
        if name == "library_ids":
            options.append(click.Option(["--only-id"], multiple=True, metavar="ID", help=_ONLY_ID))
    return options


def own_setting_option() -> click.Parameter:
    return click.Option(["--set"], multiple=True, metavar="NAME=VALUE", help=_OWN_SETTING)


def given_settings(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Take the named settings and those of `--set` out of a command's options."""
    settings = {name: value for name in names if (value := options.pop(name)) is not None}
    if listed := options.pop("only_id", ()):
        if "library_ids" in settings:
            raise InputError("Give --library-ids or --only-id, not both.")
        settings["library_ids"] = list(listed)
    for assignment in options.pop("set", ()):
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}.")
        settings[canonical_name(name)] = value
    return settings


def run(verb: Verb[Any], /, **options: Any) -> None:
    """Run a verb as its command does, and print what it found."""
    from spectile.cli.running import is_submitted, print_result, run_flow

    if further := options.pop("more_queries", ()):
        options["queries"] = [options["queries"], *further]
    if verb.settings:
        options["settings"] = given_settings(options, verb.settings)
    arguments = verb.arguments(options)
    wants_flow = arguments["store"] or arguments["scheduler"] or is_submitted()
    if verb.in_process and not wants_flow:
        print_result(verb.run_here(arguments), arguments["out"])
    else:
        run_flow(verb.name, arguments)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
