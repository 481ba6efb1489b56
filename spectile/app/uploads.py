"""Uploads, with static/uploads.js.

Shiny's own have no size limit, rename the files, do not say when they begin, and hand over their
paths as an input, which a page can set to any path. Here the server alone knows where a file is.
"""

import os
import secrets
import shutil
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from htmltools import Tag, tags
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from spectile.app.visit import Visit
from spectile.app.widgets import UNBOUND
from spectile.app.work import Work
from spectile.errors import InputError

MOST_FILES = 5000


def file_control(name: str, label: str, multiple: bool = True) -> Tag:
    box = tags.input(UNBOUND, id=name, type="file", multiple=multiple, aria_label=label)
    choose = tags.span("Choose files" if multiple else "Choose a file", class_="link")
    text = tags.span(choose, " or drop them here" if multiple else " or drop it here")
    return tags.label(box, text, tags.progress(hidden=True), class_="drop")


class Upload:
    """The files of one choice, each under its own name. They go when nothing refers to them."""

    def __init__(self, parent: Path, names: list[str], size: int) -> None:
        self.folder, self.names = Path(mkdtemp(dir=parent)), names
        self.room = size  # the bytes that were announced and have not come yet
        self.paths: list[Path] = []
        self.delete = weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def next_path(self) -> Path:
        self.paths.append(self.folder / self.names[len(self.paths)])
        return self.paths[-1]

    def as_chosen(self, text: str) -> str:
        """A message as the command would give it in the user's own folder."""
        return text.replace(f"{self.folder}{os.sep}", "")


@dataclass(frozen=True)
class Receiver:
    """`work` is busy from the first byte until `read`, on a thread, has made its result."""

    work: Work[Any]
    read: Callable[[Upload], Any]


@dataclass
class Uploads:
    """The uploads under way, of all visitors. Each has an address that only its sender knows."""

    limit_mb: int
    under_way: dict[str, Upload] = field(default_factory=dict)

    def serve(self, visit: Visit) -> dict[str, Receiver]:
        """Take a page's uploads. Add a receiver to the result for each file control."""
        receivers: dict[str, Receiver] = {}
        jobs: dict[str, str] = {}  # each control's newest

        def drop(control: str) -> None:
            if control in jobs:
                self.under_way.pop(jobs.pop(control)).delete()

        def begin(control: str, files: list[dict[str, Any]]) -> str | None:
            drop(control)
            try:
                upload = Upload(visit.workspace.folder, *self._checked(files))
            except InputError as error:
                receivers[control].work.fail(str(error))
                return None
            receivers[control].work.expect()
            jobs[control] = job = secrets.token_hex(32)
            self.under_way[job] = upload
            return job

        def end(control: str, job: str) -> None:
            if jobs.get(control) != job:
                return
            receiver, upload = receivers[control], self.under_way.pop(jobs.pop(control))
            if upload.room or len(upload.paths) < len(upload.names):
                upload.delete()
                receiver.work.fail("The upload broke off. Choose the files again; not a folder.")
            else:
                receiver.work.start(partial(receiver.read, upload))

        def leave() -> None:
            for control, job in list(jobs.items()):
                end(control, job)

        visit.session.set_message_handler("upload_begin", begin)
        visit.session.set_message_handler("upload_end", end)
        visit.session.set_message_handler("uploadInit", None)
        visit.session.set_message_handler("uploadEnd", None)
        visit.session.on_ended(leave)
        return receivers

    def _checked(self, files: list[dict[str, Any]]) -> tuple[list[str], int]:
        names = [str(file["name"]) for file in files]
        size = sum(int(file["size"]) for file in files)
        if size > self.limit_mb * 10**6 or len(files) > MOST_FILES:
            raise InputError(
                f"The limit is {self.limit_mb:,} MB and {MOST_FILES:,} files at a time. "
                "Start the app with a higher --max-upload, or with --library."
            )
        for name in names:
            if Path(name).name != name or name in ("", "..") or names.count(name) > 1:
                raise InputError(f"Cannot take a file called {name!r}. Rename it.")
        return names, size

    async def receive(self, request: Request) -> Response:
        """One request for each file, in the order announced."""
        upload = self.under_way.get(request.path_params["job"])
        if upload is None or len(upload.paths) == len(upload.names):
            return PlainTextResponse("No such upload.", 404)
        try:
            with upload.next_path().open("xb") as file:
                async for chunk in request.stream():
                    if len(chunk) > upload.room:
                        raise InputError("The files are larger than announced.")
                    file.write(chunk)
                    upload.room -= len(chunk)
        except (ClientDisconnect, InputError, OSError) as error:
            upload.room = -1  # so that it can never count as whole
            upload.delete()
            return PlainTextResponse(upload.as_chosen(str(error)), 400)
        return PlainTextResponse("OK")
