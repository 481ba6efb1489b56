"""The options of every command that compares spectra, made from the vocabulary of settings."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import click

from spectile.parameters import PARAMETERS, checked, switch

SIMILARITY_HELP = (
    "auto, cosine, modified_cosine, neutral_loss, binned, entropy, aligned_cosine, shannon, "
    "tsallis, renyi, a binary measure such as jaccard, mixture, ms2deepscore or dreams."
)
_FILES = ("library_ids",)

Command = Callable[..., Any]


def setting_options(names: Iterable[str] = PARAMETERS) -> Callable[[Command], Command]:
    """An option for each named setting. The command gets those given as one `settings` dict."""
    names = list(names)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_settings(**options: Any) -> Any:
            given = {name: v for name in names if (v := options.pop(name)) is not None}
            for name in given.keys() - set(_FILES):
                checked(name, given[name])
            return command(settings=given, **options)

        decorated: Command = with_settings
        for name in reversed(names):
            flag, parameter = f"--{name.replace('_', '-')}", PARAMETERS[name]
            if parameter.parse is switch:
                flags, kind = f"{flag}/--no-{flag[2:]}", {}
            else:
                flags, kind = flag, {"metavar": "FILE" if name in _FILES else "VALUE"}
            option = click.Option([flags, name], default=None, help=parameter.help, **kind)  # type: ignore[arg-type]
            decorated.__dict__.setdefault("__click_params__", []).append(option)
        return decorated

    return decorate


def search_options(
    *, several: bool = False, without: Iterable[str] = ()
) -> Callable[[Command], Command]:
    """`--similarity`, `--config` and the settings, for `formats.configs.gather_settings`.

    With `several`, the first two can be repeated, and arrive as `similarities` and `configs`.
    """
    repeat = " Repeat it to compare several." if several else ""
    similarity = click.option(
        "--similarity",
        "similarities" if several else "similarity",
        multiple=several,
        metavar="NAME",
        help=f"{SIMILARITY_HELP}{repeat} [default: auto]",
    )
    config = click.option(
        "--config",
        "configs" if several else "config",
        multiple=several,
        type=click.Path(exists=True, dir_okay=False),
        help=f"A settings file, such as tune's best.toml. Options override it.{repeat}",
    )
    settings = setting_options(name for name in PARAMETERS if name not in set(without))
    return lambda command: similarity(config(settings(command)))
