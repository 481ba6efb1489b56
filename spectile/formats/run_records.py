"""Reading `settings.json`, the record by which an output folder is known as spectile's."""

from pathlib import Path
from typing import Any

import orjson

RECORD = "settings.json"
RECORD_VERSION = 1
LARGEST_RECORD = 10**8  # bytes


def read_record(path: Path) -> dict[str, Any] | None:
    """None unless spectile wrote the file."""
    try:
        is_plain = path.is_file() and not path.is_symlink() and path.stat().st_size < LARGEST_RECORD
        record = orjson.loads(path.read_bytes()) if is_plain else None
    except (OSError, orjson.JSONDecodeError):
        return None
    is_ours = isinstance(record, dict) and record.keys() >= {"flow", "format_version", "versions"}
    return record if is_ours else None
