"""A molecular network to explore in a browser: the data for explorer.js, and a page with both."""

import base64
import hashlib
from html import escape
from importlib.resources import files
from typing import Any

import orjson
import polars as pl

from spectile.identification.levels import PUTATIVE
from spectile.reports.page import POLICY
from spectile.reports.sections import Picture

EXPLORER = "explorer.html"
MOST_NODES = 50_000  # in a page, which must stay quick to open
MOST_STRUCTURES = 1000
MOST_FACTS = 60
LONGEST_FACT = 300
# What is known of a node; its colour follows from it.
NAMED, TENTATIVE = "named", "tentative"

_NOT_FACTS = ("node", "label", "component", "status", "structure", "row")


def network_data(nodes: pl.DataFrame, edges: pl.DataFrame) -> dict[str, Any]:
    """What explorer.js draws: the nodes that have an edge, and those edges.

    `nodes` has `node`, `label`, `component`, `status` and `structure`, a SMILES. A `row` comes back
    when the node is opened. All other columns are listed for the chosen node.
    """
    linked = nodes.filter(pl.col("component") > 0)
    first = linked["component"].sort()[MOST_NODES:].min()
    shown = linked if first is None else linked.filter(pl.col("component") < first)
    places = {name: place for place, name in enumerate(shown["node"])}
    links = edges.filter(pl.col(end).is_in(shown["node"].implode()) for end in ("source", "target"))
    listed = [name for name in shown.columns if name not in _NOT_FACTS and shown[name].count()]
    facts = shown.select("node", *listed[:MOST_FACTS]).with_columns(
        pl.col(pl.Float64, pl.Float32).round(4), pl.col(pl.String).str.head(LONGEST_FACT)
    )
    return {
        "labels": shown["label"].str.head(LONGEST_FACT).to_list(),
        "families": shown["component"].to_list(),
        "statuses": shown["status"].to_list(),
        "smiles": shown["structure"].to_list(),
        "rows": shown["row"].to_list() if "row" in shown.columns else None,
        "facts": facts.to_dict(as_series=False),
        "drawings": _drawings(shown["structure"]),
        "edges": [
            [places[source], places[target], round(score, 3), difference]
            for source, target, score, difference in links.select(
                "source", "target", pl.col("score").fill_null(0), "mass_difference"
            ).iter_rows()
        ],
        "alone": nodes.height - linked.height,
        "left_out": linked.height - shown.height,
    }


def with_statuses(nodes: pl.DataFrame) -> pl.DataFrame:
    """The nodes of `network`, with the `status` and `structure` of their library labels."""

    def text(name: str) -> pl.Expr:
        return (pl.col(name) if name in nodes.columns else pl.lit(None)).cast(pl.String)

    level = text("library_level")
    is_named = (level == PUTATIVE) | (level.is_null() & text("library_id").is_not_null())
    status = pl.when(is_named).then(pl.lit(NAMED)).when(level.is_not_null()).then(pl.lit(TENTATIVE))
    # An analogue's structure is not the node's.
    structure = pl.coalesce(pl.when(is_named).then(text("library_smiles")), text("smiles"))
    return nodes.with_columns(label=text("label").fill_null(""), status=status, structure=structure)


def _drawings(structures: pl.Series) -> dict[str, str]:
    distinct = structures.drop_nulls().unique(maintain_order=True).head(MOST_STRUCTURES)
    if distinct.is_empty():
        return {}
    from spectile.reports.sketches import structure_sketch

    drawn = {smiles: structure_sketch(smiles) for smiles in distinct}
    return {smiles: Picture.svg(svg).address for smiles, svg in drawn.items() if svg}


def explorer_page(data: dict[str, Any], title: str) -> str:
    """One file that loads nothing, and can run no script but its own."""
    script, style = (
        files("spectile.reports").joinpath(f"static/explorer.{kind}").read_text("utf-8")
        for kind in ("js", "css")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"{POLICY}; script-src 'sha256-{digest}'"
    content = escape(orjson.dumps(data).decode(), quote=False).replace("'", "&#39;")
    lines = [
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<title>{escape(title)} - spectile</title><style>\n{style}</style>",
        f'<body class="explorer-page"><h1>{escape(title)}</h1>',
        f"<div class=\"explorer\" data-network='{content}'></div>",
        f"<script>{script}</script></html>\n",
    ]
    return "\n".join(lines)
