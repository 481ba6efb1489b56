"""One open page, with the ways to fill it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from htmltools import TagChild
from shiny import Session, reactive, render

from spectile.app.workspaces import Workspace

Value = TypeVar("Value")


@dataclass(frozen=True)
class Visit:
    """`workspace` outlives the page; all else is made anew at each reload."""

    session: Session
    workspace: Workspace
    workers: int

    def value(self, control: str) -> Any:
        return self.session.input[control]()

    def text(self, control: str) -> str:
        return str(self.value(control) or "").strip()

    def is_on(self, page: str) -> bool:
        return self.text("page") == page

    def on(self, control: str) -> Callable[[Callable[[], object]], object]:
        """Call a function at each click or event of a control."""

        def serve(act: Callable[[], object]) -> None:
            @reactive.effect
            @reactive.event(self.session.input[control])
            def _act() -> None:
                act()

        return serve

    def shows(self, name: str) -> Callable[[Callable[[], TagChild]], object]:
        """Make a function the view of `ui.output_ui(name)`."""
        return lambda view: self.session.output(id=name)(render.ui(_named(view)))

    def flag(self, name: str, condition: Callable[[], object]) -> None:
        """Show the contents of `widgets.when(name)` while the condition holds."""
        text = render.text(_named(lambda: "yes" if condition() else "no"))
        self.session.output(id=f"is_{name}", suspend_when_hidden=False)(text)

    def offer(
        self, link: str, file: str | Callable[[], str], prepare: Callable[[], Callable[[], bytes]]
    ) -> None:
        """Serve a download. `prepare` reads the page's state; what it returns runs on a thread."""

        async def contents() -> AsyncIterator[bytes]:
            yield await asyncio.to_thread(prepare())

        self.session.output(id=link, suspend_when_hidden=False)(
            render.download_link(filename=file)(contents)
        )


def _named(function: Callable[[], Value]) -> Callable[[], Value]:
    """Shiny takes a function's name as an id, which that of a lambda cannot be."""

    def view() -> Value:
        return function()

    return view
