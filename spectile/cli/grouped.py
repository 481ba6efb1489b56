"""`--help` with a command's options under headings."""

import click

from spectile.api.options import PLACES

OWN = "Options"
_MEMBERS = {
    "Similarity": "similarity config tolerance mode reverse reverse_penalty entropy_order "
    "normalisation weights bin_width set",
    "Preprocessing (the letters are the steps of --order)": "order mz_min mz_max intensity_min "
    "intensity_max noise_threshold centroid_window mz_power intensity_power entropy_threshold "
    "max_peaks remove_precursor charge_aware trust_library",
    "Candidates": "precursor_tolerance open open_without_precursor polarity adduct library_ids "
    "same_polarity same_kind same_formula min_score min_matched_peaks",
    "Retention indices": "ladder phase ri_tolerance",
    "Learned models": "model evaluator device members unseen_polarity",
    "Where it runs": " ".join(PLACES),
}
HEADINGS = {name: heading for heading, names in _MEMBERS.items() for name in names.split()}


class GroupedCommand(click.Command):
    """A required option, and one that no heading claims, is listed first."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {heading: [] for heading in (OWN, *_MEMBERS)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                heading = OWN if parameter.required else HEADINGS.get(parameter.name or "", OWN)
                groups[heading].append(record)
        for heading, records in groups.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
