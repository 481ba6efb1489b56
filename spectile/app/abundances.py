"""One feature's abundances: a bar for each group's mean, with a dot for each of its samples."""

import numpy as np
from htmltools import Tag, TagChild, tags

from spectile.app import widgets
from spectile.arrays import Floats
from spectile.identification.studies.groups import BLANK_FACTOR
from spectile.identification.studies.study import Study


def abundances_of(study: Study, query_row: int) -> TagChild:
    title, feature = tags.h6("Abundances"), study.features_of(np.array([query_row]))[0]
    if feature is None:
        return [title, widgets.hint("The feature table has no row for this spectrum.")]
    values, names = np.nan_to_num(study.abundances[feature]), study.table.samples
    grouped = {sample for samples in study.design.main.values() for sample in samples}
    groups = [(f"{name} ({len(own)})", own) for name, own in study.design.main.items()]
    groups += [(name, [sample]) for sample, name in enumerate(names) if sample not in grouped]
    bars = [_bar(name, own, values, study) for name, own in groups]
    how = "A bar is a group's mean, and a dot one sample. Blanks are grey." if grouped else ""
    explained = []
    if study.blank_columns["in_blank"][feature]:
        explained.append(f"The blanks explain it: no group has {BLANK_FACTOR} times as much.")
    table = tags.div(tags.table(*bars), class_="abundances")
    return [title, widgets.warnings(explained), table, widgets.hint(how)]


def _bar(name: str, samples: list[int], values: Floats, study: Study) -> Tag:
    highest, mean = values.max() or 1, values[samples].mean()

    def share(value: float) -> str:
        return f"{max(value / highest, 0):.1%}"

    dots = [
        tags.i(
            style=f"left: {share(values[sample])}",
            title=f"{study.table.samples[sample]}: {values[sample]:.4g}",
        )
        for sample in samples
    ]
    return tags.tr(
        tags.th(name, title=name),
        tags.td(f"{mean:.3g}", class_="number"),
        tags.td(tags.div(tags.span(style=f"width: {share(mean)}"), *dots)),
        class_="blank" if study.design.blanks[samples].all() else None,
    )
