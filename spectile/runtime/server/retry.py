"""Prefect's server, made to repeat a request that found its SQLite file busy.

A transaction that reads and then writes fails at once beside another writer, whatever SQLite's
timeout. Prefect rolls it back and answers 503, on which the UI's form gives up.
"""

from __future__ import annotations

import asyncio
from collections import deque
from http import HTTPStatus
from typing import TYPE_CHECKING

from prefect.server.api import server

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

DELAYS = (0.05, 0.1, 0.2, 0.5, 1, 2, 4, 8)


def create_app() -> ASGIApp:
    app = server.create_app()

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        heard: list[Message] = []

        async def is_answered(last: bool) -> bool:
            again, is_busy = deque(heard), False

            async def listen() -> Message:
                if again:
                    return again.popleft()
                heard.append(await receive())
                return heard[-1]

            async def tell(message: Message) -> None:
                nonlocal is_busy
                is_busy |= message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE and not last
                if not is_busy:
                    await send(message)

            try:
                await app(dict(scope), listen, tell)
            except Exception:  # Starlette raises the error again after it has answered
                if not is_busy:
                    raise
            return not is_busy

        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        for delay in DELAYS:
            if await is_answered(last=False):
                return
            await asyncio.sleep(delay)
        await is_answered(last=True)

    return answer
