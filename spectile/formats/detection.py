"""Which files hold spectra, and in what format. Content decides, not the name."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path

from spectile.errors import InputError
from spectile.formats.delimited import find_header
from spectile.formats.files import read_bytes, text_pieces
from spectile.formats.outputs import AnyPath, as_paths
from spectile.formats.readers.tables import is_header
from spectile.formats.run_records import RECORD, read_record

_SPECTRUM_SUFFIXES = {".mgf", ".msp", ".msl", ".ms", ".mzml", ".mzxml", ".cdf", ".nc"}
_SPECTRUM_SUFFIXES |= {".jdx", ".jcamp", ".jcm", ".mzspeclib", ".mzlib", ".mzlb"}
# Files of these kinds may hold anything, so in a folder they count only if they hold spectra.
_GENERAL_SUFFIXES = {
    ".txt",
    ".tsv",
    ".csv",
    ".json",
    ".jsonl",
    ".parquet",
    ".pkl",
    ".pickle",
    ".mb",
    ".dx",
}
_BINARY_SAMPLE = 512  # bytes
_RESULT_MARK = rb'"spectile_(store|embeddings|scores)"'
_MAGIC = {
    b"CDF": "cdf",
    b"PAR1": "table",
    **{bytes([0x80, protocol]): "pickle" for protocol in range(2, 6)},
}
_OTHER_MAGIC = {
    (b"\x89HDF",): "an HDF5, mzMLb or netCDF-4 file. Export it as classic netCDF or mzML",
    (b"PK\x03\x04",): "a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    (b"\x01\xa1F\x00",): "a Thermo raw file. Convert it to mzML",
    (b"\xd0\xcf\x11\xe0",): "an Office or a SCIEX file. Save it as CSV, or convert it to mzML",
    (b"SQLite format",): "an SQLite database. Export its spectra as MSP or mzML",
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\x00", b"MM\x00*"): "a picture, not spectra",
    (b"%PDF",): "a PDF document, not spectra",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!"): (
        "packed with something other than gzip. Unpack it"
    ),
}
_STAND_INS = {
    r"\A\s*<(!doctype html|html)": "a web page, not spectra. If it is a download, fetch it again",
    r"\Aversion https://git-lfs": "only Git LFS's pointer to a file. Run `git lfs pull`",
}
_VENDOR_FOLDERS = (".d", ".raw")
_SIGNS = {
    "mzml": r"\A\s*(<[\s\S]*)?<(\w+:)?(indexed)?mzML\b",
    "mzxml": r"\A\s*(<[\s\S]*)?<(mzXML|msRun)\b",
    "json": r'\A\s*(\[\s*[{\]]|\{\s*["}])',
    "mgf": r"^[ \t]*BEGIN[ \t]+IONS[ \t]*$",
    "mzspeclib": r"^[ \t]*<(mzSpecLib|Spectrum=)",
    "jcamp": r"^[ \t]*##[ \t]*(JCAMP[ _-]?(DX|CS)|PEAK ?TABLE|XYDATA)[ \t]*=",
    "massbank": r"^[ \t]*PK\$PEAK:",
    "ms": r"^[ \t]*>(compound|ms[12]|collision|parentmass)",
    "msp": r"^[ \t]*(MS:\d+\|)?num(ber of)?[ _]?peaks[ \t]*[:=]",
}
# Some MSP files have MassBank's tags, so these count only where no peak count was found.
_WEAK_MASSBANK = r"^[ \t]*(CH\$NAME|AC\$\w+):"
# Tried after the header of a table, whose title may look like these.
_WEAK_MSP = r"^[ \t]*(compound_?)?name[ \t]*:|\A\s*[0-9.,]+[ \t,;]+[0-9.,e+]+[ \t]*$"


def input_files(paths: AnyPath | Iterable[AnyPath]) -> list[Path]:
    """What would be read, in order: files, `.zarr` libraries and NPLIB1 folders."""
    return [path for path, _ in find_inputs(paths)[0]]


def find_inputs(paths: AnyPath | Iterable[AnyPath]) -> tuple[list[tuple[Path, str]], list[Path]]:
    """Each input with its format, and the files in folders that hold no spectra."""
    found: list[tuple[Path, str]] = []
    passed: list[Path] = []
    for path in as_paths(paths):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if path.is_dir():
            before = len(found)
            _walk(path, found, passed, visited=set())
            if len(found) == before and path.suffix.lower() in _VENDOR_FOLDERS:
                raise InputError(f"{path} is a run in its maker's own format. Convert it to mzML.")
            if len(found) == before:
                raise InputError(f"{path} holds no file of spectra.")
        elif not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save its content to a file first.")
        else:
            found.append((path, format_of(path)))
    if not found:
        raise InputError("Name at least one file of spectra.")
    return found, passed


def _walk(
    folder: Path, found: list[tuple[Path, str]], passed: list[Path], visited: set[Path]
) -> None:
    """Add what a folder holds. What several links lead to is `visited`, and counts once."""
    real_folder = folder.resolve()
    if real_folder in visited:
        return
    visited.add(real_folder)
    if (folder / "zarr.json").exists() or folder.suffix == ".zarr":
        found.append((folder, "zarr"))
        return
    if (folder / "labels.tsv").is_file() and (folder / "spec_files").is_dir():
        found.append((folder, "nplib1"))
        return
    # Some tables of results, such as a network's nodes, have the columns of a table of spectra.
    results = set()
    for path in folder.glob(f"*{RECORD}"):
        if record := read_record(path):
            results |= {
                path.name,
                *record.get("files", ["nodes.csv"]),
                *record.get("other_files", ()),
            }
    for path in sorted(folder.iterdir()):
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        is_result = path.name in results and suffix not in _SPECTRUM_SUFFIXES
        if is_result or path.name.startswith((".", "__MACOSX")):
            continue
        if path.is_dir():
            leads_up = real_folder.is_relative_to(path.resolve())
            if not (leads_up or _holds_results(path)):
                _walk(path, found, passed, visited)
        elif path.is_file() and (suffix in _SPECTRUM_SUFFIXES or suffix in _GENERAL_SUFFIXES):
            real = path.resolve() if path.is_symlink() else real_folder / path.name
            if real in visited:
                continue
            visited.add(real)
            try:
                kind = format_of(path)
            except InputError:
                kind = "unknown"
            if kind == "json" and not re.search(
                rb'(?i)"(peaks|spectrum|mz)', read_bytes(path, 1 << 20)
            ):
                kind = "unknown"
            if kind == "unknown" and suffix in _GENERAL_SUFFIXES:
                passed.append(path)
            else:
                found.append((path, kind))
        else:
            passed.append(path)


def _holds_results(folder: Path) -> bool:
    """Whether it is a store, embeddings or scores of ours, which are no spectra."""
    record = folder / "zarr.json"
    return record.is_file() and bool(re.search(_RESULT_MARK, record.read_bytes()))


def format_of(path: Path) -> str:
    """The name of the file's format; InputError if it has none that is read here."""
    start = read_bytes(path, _BINARY_SAMPLE)
    for magic, kind in _MAGIC.items():
        if start.startswith(magic):
            return kind
    for magics, what in _OTHER_MAGIC.items():
        if start.startswith(magics):
            raise InputError(f"{path} is {what}.")
    if _is_binary(start):
        raise InputError(
            f"{path} is a binary file of an unknown kind. If it holds spectra, convert it to mzML."
        )
    head = next(text_pieces(path, 1 << 16), "")[: 1 << 17]
    if not head.strip():
        raise InputError(f"{path} is empty.")
    for kind, sign in _SIGNS.items():
        if re.search(sign, head, re.IGNORECASE | re.MULTILINE):
            return kind
    if re.search(_WEAK_MASSBANK, head, re.IGNORECASE | re.MULTILINE):
        return "msp" if ".msp" in path.name.lower() else "massbank"
    for sign, what in _STAND_INS.items():
        if re.search(sign, head, re.IGNORECASE):
            raise InputError(f"{path} is {what}.")
    if ".json" in path.name.lower():
        raise InputError(f"{path} does not start like a JSON array of records, with [ and {{.")
    named_msp = ".msp" in path.name.lower()
    if not named_msp and find_header(head, is_header):
        return "table"
    if named_msp or re.search(_WEAK_MSP, head, re.IGNORECASE | re.MULTILINE):
        return "msp"
    raise InputError(
        f"{path} holds no spectra in a known format: MGF, MSP, MassBank, SIRIUS .ms, JCAMP-DX, "
        "mzSpecLib, mzML, mzXML, netCDF, JSON, or a table with the columns `mzs` and "
        "`intensities`, or `id`, `mz` and `intensity`."
    )


def _is_binary(start: bytes) -> bool:
    """Whether more of these bytes are control codes than damage to a text would make."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    return len(re.findall(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]", start)) > max(8, len(start) // 20)
