"""Before any work is sent: does each worker run our version, and reach the store?"""

import uuid
from typing import Any

from spectile.errors import SpectileError
from spectile.storage.activity import FOLDER
from spectile.storage.results import Store
from spectile.tasks.job import CODE_VERSION


def check_workers(client: Any, store: Store, workers: dict[str, Any]) -> None:
    """`workers` has each worker's name under its address. Raises an error that names a culprit."""
    marker = f"{FOLDER}/runs/{uuid.uuid4().hex}.probe"
    store.files.write(marker, b"")
    try:
        arguments = (_check(), CODE_VERSION, store.url, marker)
        answers = client.run(*arguments, workers=list(workers), on_error="return")
    finally:
        store.files.remove(marker)
    # One that has died meanwhile will get no work.
    faults = {
        at: fault for at, fault in answers.items() if fault and not isinstance(fault, OSError)
    }
    if faults:
        address, fault = min(faults.items())
        name = address if workers[address] == address else f"{workers[address]} ({address})"
        if isinstance(fault, Exception):
            fault = f"cannot run our check ({fault!r}). Install the driver's versions there."
        others = f" Other workers that failed: {len(faults) - 1}." if len(faults) > 1 else ""
        raise SpectileError(f"The Dask worker {name} {fault}{others}")


def _check() -> Any:
    # Nested, so that it is sent whole and runs even where spectile is missing.
    async def fault(version: str, store_url: str, marker: str) -> str | None:
        import asyncio

        def find() -> str | None:
            try:
                from spectile.storage.files import Files
                from spectile.tasks import job
            except ImportError as error:
                return f"cannot import spectile ({error}). Install the driver's version there."
            if version != job.CODE_VERSION:
                return f"runs spectile {job.CODE_VERSION}, not {version}. Install the same version."
            try:
                files = Files(store_url, delays=())
                files.write(marker, files.read(marker))
            except Exception as error:
                return (
                    f"cannot reach the store {store_url} ({error.__cause__ or error!r}). Set "
                    "--store to a shared folder or an s3:// address, and give every worker the "
                    "right to read and write it."
                )
            return None

        # Off the worker's event loop, which other runs need meanwhile.
        return await asyncio.to_thread(find)

    return fault
