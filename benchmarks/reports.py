"""What plots and report.html add to a job, with the import of matplotlib."""

import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.job import benchmark
from benchmarks.matching import FILES, SPECTILE
from benchmarks.peers import MASSBANK
from benchmarks.timing import command_usage
from spectile.reports.page import Report
from spectile.reports.sections import Picture


def show(title, added, job):
    print(f"{title:<46} {added:.2f} s on {job:.1f} CPU s, {added / job:.0%} (target: 10%)")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        job = command_usage(*benchmark("positive-scaffold", folder)).cpu
        assert "matplotlib" not in sys.modules
        start = time.process_time()
        from spectile.reports.figures import save_figure
        from spectile.reports.fingerprint_plots import plot_metrics

        save_figure(plot_metrics(pl.read_csv(folder / "metrics.csv")), folder / "metrics.png")
        plots = {"metrics": (folder / "metrics.png").read_bytes()}
        pictures = [Picture.png(content) for content in plots.values()]
        Report({"flow": "benchmark"}, pictures).write(folder / "report.html")
        added = time.process_time() - start
        show("benchmark, positive-scaffold", added, job - added)
        table = MASSBANK / "ms2.tsv.gz"
        for title, files in (("LC-MS set", FILES["lcms"]), ("all against all", [table, table])):
            search = *SPECTILE, "search", *files, "--open", "--out", folder / "hits.csv"
            plain, reported = (
                min(command_usage(*search, *more).cpu for _ in range(2))
                for more in ([], ["--report"])
            )
            show(f"search --report, {title}", reported - plain, plain)


if __name__ == "__main__":
    main()
