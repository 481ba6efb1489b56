"""Inputs by name. A report is made to be mailed, so it does not say where its files lay."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path


def without_folders(paths: Iterable[Path]) -> Callable[[str], str]:
    """A function that puts, in a text, each of these absolute paths' name for the path.

    Files of one name keep as many of their folders as tell them apart.
    """
    by_name: dict[str, set[Path]] = {}
    for path in paths:
        by_name.setdefault(path.name, set()).add(path)
    names, here = {}, Path.cwd()
    for namesakes in by_name.values():
        for path, name in _distinct_ends(namesakes).items():
            names[str(path)] = name
            if path.is_relative_to(here) and len(path.relative_to(here).parts) > 1:
                names[str(path.relative_to(here))] = name  # as it was typed
    names = {path: name for path, name in names.items() if name}
    if not names:
        return lambda text: text
    longest_first = sorted(names, key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, longest_first)))
    return lambda text: pattern.sub(lambda found: names[found[0]], text)


def _distinct_ends(paths: set[Path]) -> dict[Path, str]:
    length = 1
    while len({path.parts[-length:] for path in paths}) < len(paths):
        length += 1
    return {path: "/".join(path.parts[1:][-length:]) for path in paths}
