"""What a store holds, and freeing what no run has used for a while."""

import re
from collections import defaultdict
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fsspec.core import strip_protocol

from spectile.storage import activity
from spectile.storage.results import RECORD, Store

_DRAFT = re.compile(r"\.[0-9a-f]{32}\.partial$")
# Exactly the names that `Store.save` writes: a group's record, an array's record, or a chunk.
_OF_RESULT = re.compile(r"([\w-]+/[0-9a-f]{32})/(zarr\.json|[^/]+/(zarr\.json|c(/\d+)*))")
_OF_KIND = re.compile(r"([\w-]+/)?zarr\.json")
_MARK = re.compile(
    rf"{re.escape(activity.FOLDER)}/(clock|pruning|used/[\w-]+\.[0-9a-f]{{32}}"
    rf"|runs/[0-9a-f]{{32}}\.(alive|started|probe))"
)


@dataclass(frozen=True)
class Stored:
    """A result, whole or not."""

    key: str
    files: dict[str, int]  # sizes
    used: float

    @property
    def size(self) -> int:
        return sum(self.files.values())

    @property
    def is_finished(self) -> bool:
        return f"{self.key}/{RECORD}" in self.files


@dataclass(frozen=True)
class Contents:
    results: list[Stored]
    leftovers: dict[str, float]  # the times of marks, and of drafts that a killed writer left
    foreign: dict[str, int]  # files that we did not write, which are never touched


def contents(store: Store) -> Contents:
    listing = store.files.listing()

    @cache
    def is_ours(key: str) -> bool:
        """Another program's Zarr group could have such a name, but not our mark or seal."""
        return activity.use_mark(key) in listing or "seal" in (store.attributes(key) or {})

    files: defaultdict[str, dict[str, int]] = defaultdict(dict)
    leftovers, foreign = {}, {}
    for path, (size, time) in listing.items():
        name = _DRAFT.sub("", path)
        of_result = _OF_RESULT.fullmatch(name)
        if of_result and is_ours(of_result[1]):
            files[of_result[1]][path] = size
        elif not (_MARK.fullmatch(name) or _OF_KIND.fullmatch(name)):
            foreign[path] = size
            continue
        if name != path or _MARK.fullmatch(name):
            leftovers[path] = time
    results = [
        Stored(
            key, own, max(leftovers.get(activity.use_mark(key), 0), *(listing[p][1] for p in own))
        )
        for key, own in files.items()
    ]
    return Contents(results, leftovers, foreign)


def prune(store: Store, seconds: float, dry_run: bool = False) -> tuple[list[Stored], int]:
    """Remove the results that were not used for so long, nor since any live run began.

    Gives those results, and the number of live runs.
    """
    files = store.files
    with nullcontext(activity.now(files)) if dry_run else activity.pruning(files) as now:
        live = activity.live_runs(files, now)
        # A file's time may be rounded down to the second.
        cutoff = min([now - seconds, *(began - 1 for began in live.values())])
        found = contents(store)
        unused = [result for result in found.results if result.used <= cutoff]
        if dry_run:
            return unused, len(live)
        for result in unused:
            # The record first, so that what a killed pruning leaves does not look finished.
            for path in sorted(result.files, key=len):
                files.remove(path)
            if files.is_local:
                _remove_empty_folders(Path(strip_protocol(store.url)), result)
            files.remove(activity.use_mark(result.key))
        kept = {activity.use_mark(result.key) for result in found.results}
        for path, time in found.leftovers.items():
            if path not in kept and time < min(cutoff, now - activity.STALE_SECONDS):
                files.remove(path)
    return unused, len(live)


def _remove_empty_folders(root: Path, result: Stored) -> None:
    folders = {folder for path in result.files for folder in Path(path).parents[:-2]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            (root / folder).rmdir()
