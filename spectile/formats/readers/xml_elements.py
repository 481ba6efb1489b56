"""What mzML and mzXML share: streaming XML without entities, and packed arrays."""

import base64
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from spectile.errors import InputError
from spectile.formats.files import open_bytes
from spectile.formats.readers.records import CUT_OFF, MAX_PEAKS, TOO_MANY_PEAKS, Record

Element = Any


def xml_records(
    path: Path, tags: list[str], record_of: Callable[[Element], Record | None]
) -> Iterator[Record]:
    """The records that elements with these tags give, in order, and one for any damage."""
    with open_bytes(path) as stream:
        parser = etree.iterparse(
            stream,
            tag=[f"{{*}}{tag}" for tag in tags],
            resolve_entities=False,
            load_dtd=False,
            no_network=True,
            huge_tree=True,  # a profile spectrum may be a text of over 10 MB
        )
        try:
            for _, element in parser:
                declarations = element.getroottree().docinfo.internalDTD
                if declarations is not None and declarations.entities():
                    raise InputError(f"{path} declares XML entities, which are not expanded.")
                if record := record_of(element):
                    yield record
                element.clear()
        except etree.XMLSyntaxError as error:
            yield Record(f"line {error.lineno}", reason=f"{CUT_OFF} or damaged here: {error.msg}")


def unpack(text: str | None, compressed: bool) -> bytes:
    """The bytes of a base64 array. ValueError, with the reason, if they are damaged or too many."""
    limit = 16 * MAX_PEAKS
    try:
        data = base64.b64decode("".join((text or "").split()), validate=True)
        if compressed and data:
            unpacker = zlib.decompressobj()
            data = unpacker.decompress(data, limit + 1)
            if not unpacker.eof and len(data) <= limit:
                raise zlib.error
    except (ValueError, zlib.error):
        raise ValueError("its packed peaks are damaged") from None
    if len(data) > limit:
        raise ValueError(TOO_MANY_PEAKS)
    return data


def check_count(declared: str | None, found: int) -> None:
    """ValueError if an array is not as long as the file says."""
    if declared and declared.strip() != str(found):
        raise ValueError(f"it declares {declared[:20]} peaks but holds {found}")
