"""NIST's match factors, step by step and mass by mass, as an oracle."""

import math
from collections import Counter
from fractions import Fraction


def levels(peaks):
    summed = Counter()
    for mz, intensity in peaks:
        summed[math.ceil(mz - 0.649)] += Fraction(intensity)
    base = max(summed.values(), default=0) or 1
    scaled = {m: math.floor(999 * value / base + Fraction(1, 2)) for m, value in summed.items()}
    return {m: level for m, level in scaled.items() if level}


def match_factor(query, library, identity, unmatched=1.0, mz_min=None, mz_max=None):
    """The factor on NIST's scale, and the number of shared peaks."""
    unknown, known = levels(query), levels(library)
    if not (unknown and known):
        return 0.0, 0
    low = mz_min or max(min(unknown), min(known))
    dot = unknown_sum = known_sum = ratios = masses = 0.0
    shared, linked, previous = 0, 0, None
    for m in sorted(unknown.keys() | known.keys()):
        u, v, w = unknown.get(m, 0), known.get(m, 0), m if identity else 1
        if not low <= m <= (mz_max or math.inf) or max(u, v) <= 1:
            continue
        dot += w * math.sqrt(u * v)
        unknown_sum += w * u * (1 if v else unmatched)
        known_sum += w * v
        if u and v and previous and identity:
            r = math.sqrt(u * previous[1] / (previous[0] * v))
            ratios, masses, linked = ratios + m * min(r, 1 / r), masses + m, linked + 1
        previous = (u, v) if u and v else None
        shared += bool(u and v)
    if not shared:
        return 0.0, 0
    cosine, ratio = dot**2 / (unknown_sum * known_sum), ratios / masses if linked else 0
    return max(1000 * (shared * cosine + linked * ratio) / (shared + linked) - 0.5, 0), shared
