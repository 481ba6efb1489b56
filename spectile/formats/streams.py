"""Spectra from any source a batch at a time, for sources that are larger than memory."""

from collections.abc import Iterator
from pathlib import Path

from spectile.formats.collecting import Collector
from spectile.formats.detection import find_inputs
from spectile.formats.reading import Source, paths_or_reading
from spectile.metadata import as_text
from spectile.remarks import Remarks
from spectile.spectra import Spectra

# A batch ends once it reaches either. Most files are thus one batch, and are judged as a whole.
BATCH_ROWS = 2**17
BATCH_PEAKS = 2**22


class SourceStream:
    """Gives what `read_source` would, in order. `remarks` is complete after the last batch.

    With `names_files`, the column `file` is filled even if there is only one.
    """

    def __init__(self, source: Source, names_files: bool = False) -> None:
        self._source, self._names_files = paths_or_reading(source), names_files
        self.paths = tuple(map(Path, self._source)) if isinstance(self._source, list) else ()
        self.remarks = Remarks()

    @property
    def names(self) -> list[str]:
        """The sources, for a library's history. Folders above them are nobody else's business."""
        return [as_text(path.absolute().name) for path in self.paths]

    def __iter__(self) -> Iterator[Spectra]:
        if not isinstance(self._source, list):
            self.remarks = self._source.remarks
            yield self._source.spectra
            return
        inputs, passed = find_inputs(self.paths)
        collector = Collector.of(inputs, self._names_files)
        for _ in collector.read(inputs):
            if collector.rows >= BATCH_ROWS or collector.peaks >= BATCH_PEAKS:
                yield collector.drained()
        self.remarks = collector.remarks(inputs, passed)
        if collector.rows:
            yield collector.drained()
