"""Short ways into the search, for tests of the engine."""

from spectile.formats.reading import Reading
from spectile.matching.library import Library
from spectile.matching.methods import Pairing, resolve


def pairing_of(queries, library):
    return Pairing(queries, Library.of(Reading.of(library)))


def method_for(queries, library, similarity="auto", **settings):
    return resolve(pairing_of(queries, library), settings, {"similarity": similarity})


def nearest(queries, library, similarity, candidates, k, **how):
    return Library.of(Reading.of(library)).nearest(queries, similarity, candidates, k, **how)
