"""What mzML and mzXML share: streaming XML, without entities."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from spectile.errors import InputError
from spectile.formats.files import open_bytes
from spectile.formats.readers.records import CUT_OFF, Record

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
