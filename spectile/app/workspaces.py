"""What a browser tab keeps across reloads: its files, its results and its place in them."""

import asyncio
import secrets
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from threading import Event
from typing import Any, TypeVar

from shiny.session import session_context

MOST_CLOSED = 20  # workspaces without an open page, since each holds its spectra in memory

Kept = TypeVar("Kept")


@dataclass(eq=False)
class Workspace:
    """Only the tab that was given `key` can open it."""

    folder: Path
    key: str = field(default_factory=secrets.token_urlsafe)
    pages: int = 0  # that have it open; a duplicated tab shares it
    deleted: Event = field(default_factory=Event)  # tells a long run to stop
    _kept: dict[str, Any] = field(default_factory=dict)

    def kept(self, name: str, make: Callable[[], Kept]) -> Kept:
        """The state of this name, made when it is first needed."""
        if name not in self._kept:
            with session_context(None):  # or Shiny would destroy its values with this page
                self._kept[name] = make()
        state: Kept = self._kept[name]
        return state

    def delete(self) -> None:
        self.deleted.set()
        self._kept.clear()
        shutil.rmtree(self.folder, ignore_errors=True)


class Workspaces:
    """All visitors' workspaces. Each is deleted `keep_minutes` after its last page closed."""

    def __init__(self, folder: Path, keep_minutes: float) -> None:
        self.folder, self.keep_minutes = folder, keep_minutes
        self._by_key: dict[str, Workspace] = {}
        self._deletions: dict[str, asyncio.TimerHandle] = {}  # the earliest first

    def open(self, key: str) -> Workspace:
        """The workspace of this key, or else a new one with a key of the server's making."""
        workspace = self._by_key.get(key) or Workspace(Path(mkdtemp(dir=self.folder)))
        self._by_key[workspace.key] = workspace
        if deletion := self._deletions.pop(workspace.key, None):
            deletion.cancel()
        workspace.pages += 1
        return workspace

    def close(self, workspace: Workspace) -> None:
        workspace.pages -= 1
        if workspace.pages:
            return
        self._deletions[workspace.key] = asyncio.get_running_loop().call_later(
            60 * self.keep_minutes, self._delete, workspace.key
        )
        if len(self._deletions) > MOST_CLOSED:
            self._delete(next(iter(self._deletions)))

    def delete_all(self) -> None:
        for key in list(self._by_key):
            self._delete(key)

    def _delete(self, key: str) -> None:
        if deletion := self._deletions.pop(key, None):
            deletion.cancel()
        if workspace := self._by_key.pop(key, None):
            workspace.delete()
