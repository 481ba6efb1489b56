"""NIST's match factors and the reverse scores: pairs a second on the GC-MS set, on one core."""

import warnings
from functools import partial

import spectile
from benchmarks.timing import DATA, cpu_seconds, search_on_one_core

NIST_TARGET = 100  # million pairs a second
CASES = [
    ("nist_identity", {}, NIST_TARGET),
    ("nist_similarity", {}, NIST_TARGET),
    ("nist_identity", {"reverse": True}, NIST_TARGET),
    ("nist_similarity", {"reverse": True}, NIST_TARGET),
    ("auto", {}, None),
    ("auto", {"reverse": True}, None),
    ("cosine", {"reverse": True, "tolerance": 0.1, "intensity_power": 0.5}, None),
    ("entropy", {"reverse": True, "reverse_penalty": 0.6}, None),
]


def main():
    warnings.simplefilter("ignore")
    queries, library = (
        spectile.read(DATA / "massbank" / f"gcms-{side}.msp.gz") for side in ("queries", "library")
    )
    for name, settings, target in CASES:
        search = partial(search_on_one_core, library=library, similarity=name, **settings)
        search(queries[:100])  # compiles
        seconds = cpu_seconds(partial(search, queries), 3)
        rate = len(queries) * len(library) / seconds / 1e6
        verdict = f"  (target {target}: {'met' if rate >= target else 'MISSED'})" if target else ""
        case = f"{name}, reverse" if settings.get("reverse") else name
        print(
            f"{case:<46} {seconds:7.2f} s  {rate:5.0f} million pairs a second{verdict}", flush=True
        )


if __name__ == "__main__":
    main()
