"""Uploads, behind Shiny's file control.

Shiny's own handling has no size limit, renames the files, and hands over their paths as an input,
which a page can set to any path. Here the server alone knows where a file is.
"""

import os
import secrets
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from shiny import Session
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from spectile.errors import InputError

MOST_FILES = 5000


@dataclass
class Upload:
    """The files of one choice, each under its own name."""

    folder: Path
    names: list[str]
    room: int  # the bytes that were announced and have not come yet
    paths: list[Path] = field(default_factory=list)

    def next_path(self) -> Path:
        name = self.names[len(self.paths)]
        self.paths.append(self.folder / name)
        return self.paths[-1]

    def as_chosen(self, text: str) -> str:
        """A message as the command would give it in the user's own folder."""
        return text.replace(f"{self.folder}{os.sep}", "")

    def delete(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


Receiver = Callable[[Upload], None]


@dataclass
class Uploads:
    """The uploads under way, of all visitors. Each has an address that only its sender knows."""

    folder: Path
    limit_mb: int
    under_way: dict[str, Upload] = field(default_factory=dict)

    def serve(self, session: Session) -> dict[str, Receiver]:
        """Take over a visitor's uploads. Add a receiver to the result for each file control."""
        folder, receivers = Path(mkdtemp(dir=self.folder)), dict[str, Receiver]()
        own: dict[str, Upload] = {}

        def begin(files: list[dict[str, Any]]) -> dict[str, Any]:
            names, size = self._checked(files)
            job = secrets.token_hex(32)
            own[job] = self.under_way[job] = Upload(Path(mkdtemp(dir=folder)), names, size)
            return {"jobId": job, "uploadUrl": f"upload/{job}"}

        def end(job: str, control: str) -> None:
            del self.under_way[job]
            receivers[control](own.pop(job))

        def leave() -> None:
            for job in own:
                del self.under_way[job]
            shutil.rmtree(folder, ignore_errors=True)

        session.set_message_handler("uploadInit", begin)
        session.set_message_handler("uploadEnd", end)
        session.on_ended(leave)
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
                    upload.room -= len(chunk)
                    if upload.room < 0:
                        raise InputError("The files are larger than announced.")
                    file.write(chunk)
        except (ClientDisconnect, InputError, OSError) as error:
            upload.delete()
            return PlainTextResponse(upload.as_chosen(str(error)), 400)
        return PlainTextResponse("OK")
