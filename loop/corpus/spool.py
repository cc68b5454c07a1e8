"""Text waits on disk while a corpus is put in order, so that memory holds only where it is."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

# Offset and length in one number, which takes a third of a tuple's memory.
Place = int
_LENGTH_BITS = 32


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._end, self._flushed = file, 0, 0

    def add(self, data: bytes) -> Place:
        place = self._end << _LENGTH_BITS | len(data)
        self._end += self._file.write(data)
        return place

    def read(self, place: Place) -> bytes:
        start, length = divmod(place, 1 << _LENGTH_BITS)
        if start + length > self._flushed:
            self._file.flush()
            self._flushed = self._end
        return os.pread(self._file.fileno(), length, start)


@contextmanager
def spooling(folder: Path) -> Iterator[Spool]:
    """The file has no name, so no text outlives the process."""
    with TemporaryFile(dir=folder) as file:
        yield Spool(file)
