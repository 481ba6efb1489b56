"""What a stored index is named by: the similarity's settings, and the code that prepares it."""

import hashlib
from functools import cache

from spectile.code_digests import PACKAGE, digest_of_files
from spectile.similarities.similarity import Similarity

_PREPARING_CODE = (
    "kernels/*.py",
    "similarities/*.py",
    "spectra/__init__.py",
    "spectra/peaks.py",
    "spectra/preprocessing.py",
    "arrays.py",
    "storage/library/indices.py",
)
_EMBEDDING_CODE = (
    "models/**/*.py",
    "kernels/binning.py",
    "similarities/dense.py",
    "similarities/learned.py",
    "spectra/__init__.py",
    "spectra/peaks.py",
    "storage/library/indices.py",
)


def index_id(similarity: Similarity) -> str:
    return hashlib.sha256(similarity.index_identity().encode()).hexdigest()[:16]


@cache
def code_digest(embeds: bool) -> str:
    """An index that other code made is never used, whatever release it claims."""
    patterns = _EMBEDDING_CODE if embeds else _PREPARING_CODE
    return digest_of_files(path for pattern in patterns for path in PACKAGE.glob(pattern))
