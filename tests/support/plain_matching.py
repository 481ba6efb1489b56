"""Library matching, pair by pair in plain Python, straight from its definition."""

import math

DEFAULTS = {
    "mode": "hrms",
    "mz_min": 0,
    "mz_max": math.inf,
    "intensity_min": 0,
    "intensity_max": math.inf,
    "mz_power": 0,
    "intensity_power": 1,
    "entropy_threshold": 0,
    "noise_threshold": 0,
    "centroid_window": 0.01,
    "tolerance": 0.01,
    "entropy_order": 0.9,
    "normalisation": "sum",
    "trust_library": False,
}


def window_at(window, mz):
    return float(window[:-3]) * 1e-6 * mz if isinstance(window, str) else window


def entropy(shares):
    return -sum(p * math.log(p) for p in shares if p > 0)


def centroid(peaks, window):
    free, merged = [peak for peak in peaks if peak[1] > 0], []
    if all(b[0] - a[0] > window_at(window, b[0]) for a, b in zip(free, free[1:], strict=False)):  # noqa: RUF007
        return free
    while free:
        seed = max(free, key=lambda peak: (peak[1], -peak[0]))[0]
        near = [peak for peak in free if abs(peak[0] - seed) <= window_at(window, seed)]
        free = [peak for peak in free if abs(peak[0] - seed) > window_at(window, seed)]
        total = sum(x for _, x in near)
        merged.append((sum(m * x for m, x in near) / total, total))
    return sorted(merged)


def step(letter, peaks, s):
    values = [x for _, x in peaks]
    if not any(values):
        return peaks
    if letter == "C":
        return centroid(peaks, s["centroid_window"])
    if letter == "F":
        values = [
            x * (s["mz_min"] <= m <= s["mz_max"] and s["intensity_min"] <= x <= s["intensity_max"])
            for m, x in peaks
        ]
    elif letter == "W":
        values = [m ** s["mz_power"] * x ** s["intensity_power"] if x else 0 for m, x in peaks]
    elif letter == "N":
        values = [x * (x >= s["noise_threshold"] * max(values)) for x in values]
    elif threshold := s["entropy_threshold"]:
        values = [x / sum(values) for x in values]
        if 0 < (h := entropy(values)) < threshold:
            values = [p ** ((1 + h) / (1 + threshold)) for p in values]
    return [(m, x) for (m, _), x in zip(peaks, values, strict=True)]


def match(query, reference, tolerance):
    query = [peak for peak in query if peak[1] > 0]
    rows = [[m, x, 0] for m, x in query]
    for m, y in reference:
        near = [i for i, (q, _) in enumerate(query) if abs(q - m) <= window_at(tolerance, q)]
        if near:
            rows[near[0]][2] += y
        else:
            rows.append([m, 0, y])
    return [(m, x) for m, x, _ in rows], [(m, y) for m, _, y in rows]


def align(query, reference, s):
    if s["mode"] == "nrms":
        sides = [[(math.floor(m + 0.5), x) for m, x in side] for side in (query, reference)]
        bins = sorted({m for side in sides for m, _ in side})
        query, reference = (
            [(b, sum(x for m, x in side if m == b)) for b in bins] for side in sides
        )
    for letter in s["order"]:
        if letter == "M":
            query, reference = match(query, reference, s["tolerance"])
        else:
            query = step(letter, query, s)
            if not (s["trust_library"] and letter in "FN"):
                reference = step(letter, reference, s)
    return [x for _, x in query], [y for _, y in reference]


def normalised(values, method):
    if method == "softmax":
        values = [math.exp(x - max(values)) if x else 0 for x in values]
    return [x / sum(values) for x in values]


def continuous(u, v, q):
    def kept(h):
        """1 - J / N, where N is J for the same spectra with no shared peak."""
        mixed, apart = [(a + b) / 2 for a, b in zip(u, v, strict=True)], [p / 2 for p in u + v]
        return 1 - (2 * h(mixed) - h(u) - h(v)) / (2 * h(apart) - h(u) - h(v))

    def powers(shares):
        return sum(p**q for p in shares)

    dot = sum(a * b for a, b in zip(u, v, strict=True))
    return {
        "aligned_cosine": lambda: dot / math.hypot(*u) / math.hypot(*v),
        "shannon": lambda: kept(entropy),
        "tsallis": lambda: kept(entropy if q == 1 else lambda p: (powers(p) - 1) / (1 - q)),
        "renyi": lambda: kept(entropy if q == 1 else lambda p: math.log(powers(p)) / (1 - q)),
    }


def raw_binary(a, b, c):
    n1, n2, same = a + c, b + c, a == b == 0
    return {
        "jaccard": c / (a + b + c),
        "dice": 2 * c / (a + b + 2 * c),
        "3w_jaccard": 3 * c / (a + b + 3 * c),
        "sokal_sneath": c / (2 * a + 2 * b + c),
        "binary_cosine": c / math.sqrt(n1 * n2),
        "mountford": 1 if same else 2 * c / (c * (a + b) + 2 * a * b),
        "mcconnaughey": (c * c - a * b) / (n1 * n2),
        "driver_kroeber": c * (n1 + n2) / (2 * n1 * n2),
        "simpson": c / min(n1, n2),
        "braun_banquet": c / max(n1, n2),
        "fager_mcgowan": c / math.sqrt(n1 * n2) - 1 / (2 * math.sqrt(max(n1, n2))),
        "kulczynski": 1 if same else c / (a + b),
        "intersection": c,
        "hamming": 1 if same else 1 / (a + b),
        "hellinger": 1 - math.sqrt(1 - c / math.sqrt(n1 * n2)),
    }


def on_unit_scale(raw):
    """The 0..1 forms of raw scores, among which are those of every binary measure."""
    same = raw["jaccard"] == 1
    return raw | {
        "mountford": 1 if same else raw["mountford"] / 2,
        "mcconnaughey": (raw["mcconnaughey"] + 1) / 2,
        "fager_mcgowan": (raw["fager_mcgowan"] + 0.5) / 1.5,
        "kulczynski": 1 if same else raw["kulczynski"] / (raw["kulczynski"] + 1),
        "intersection": raw["intersection"] / (raw["intersection"] + 1),
    }


def score(name, query, reference, settings):
    s = DEFAULTS | settings
    x, y = align(query.tolist(), reference.tolist(), s)
    if not (any(x) and any(y)):
        return 0.0
    rows = [(a > 0, b > 0) for a, b in zip(x, y, strict=True)]
    counts = (rows.count(row) for row in ((True, False), (False, True), (True, True)))
    binary = on_unit_scale(raw_binary(*counts))
    others = continuous(
        *(normalised(side, s["normalisation"]) for side in (x, y)), s["entropy_order"]
    )
    weights = s.get("weights", {name: 1})
    total = sum(w * (binary[m] if m in binary else others[m]()) for m, w in weights.items())
    return total / sum(weights.values())
