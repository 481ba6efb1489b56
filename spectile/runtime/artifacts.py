"""What the UI shows beside a run. A server that is away costs the artifact, not the run."""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import orjson
from prefect.context import FlowRunContext

from spectile.reports.tables import Table, plain_markdown

MOST_ROWS = 1000
MOST_PLOT_BYTES = 2**22


def run_context() -> Any:
    context = FlowRunContext.get()
    assert context, "only inside a flow"
    return context


def publish(kind: str, name: str, description: str, data: Any) -> str | None:
    """Gives the artifact's id. Runs that use one `name` make a history in the UI."""
    context = run_context()
    artifact = {
        "type": kind,
        "key": "-".join(re.findall("[a-z0-9]+", name.lower()))[:100] or None,
        "description": plain_markdown(description),
        "data": data,
        "flow_run_id": str(context.flow_run.id),
    }
    with suppress(httpx.HTTPError):
        return str(context.client.request("POST", "/artifacts/", json=artifact).json()["id"])
    return None


def revise(artifact: str, description: str, data: Any) -> None:
    change = {"description": plain_markdown(description), "data": data}
    with suppress(httpx.HTTPError):
        run_context().client.request("PATCH", f"/artifacts/{artifact}", json=change)


def publish_results(tables: Sequence[Table], plots: Sequence[Path]) -> None:
    for table in tables:
        # A row is a JSON object, in which equal names would merge and numbers be sorted first.
        names = [f"{name} " * name.isdigit() or name for name in table.header]
        names = [name + " " * names[:place].count(name) for place, name in enumerate(names)]
        rows = [dict(zip(names, cells, strict=False)) for cells in table.rows[:MOST_ROWS]]
        cut = f" (the first {MOST_ROWS:,} rows)" if len(table.rows) > MOST_ROWS else ""
        publish("table", table.title, table.title + cut, orjson.dumps(rows).decode())
    for plot in plots:
        if plot.suffix == ".png" and plot.stat().st_size <= MOST_PLOT_BYTES:
            encoded = base64.b64encode(plot.read_bytes()).decode()
            publish("image", plot.stem, plot.name, f"data:image/png;base64,{encoded}")
