"""One file that is still being written: its whole rows, from a place that can be found again."""

import hashlib
import io
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...rules.errors import BadInput
from ...rules.record import MAX_ROW_BYTES
from .json_rows import parse_json
from .rows import Layout, find_layout
from .source import TOO_LONG, Fault, RawRow, open_bytes
from .tables import whole_lines

UNREADABLE = (OSError, EOFError, zlib.error)

_BLOCK_BYTES = 2**20
_SAMPLE_BYTES = 4096


class Place(msgspec.Struct, frozen=True):
    """How far a file was read. `head` and `tail` hash the first and last bytes read, and so know a copy of it too."""

    inode: int
    offset: int = 0
    line: int = 1
    head: str = ""
    tail: str = ""
    layout: Layout | None = None
    may_repeat: bool = False  # It took the place of a file that was not rotated, and may hold that file's rows.


class Growing:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open_bytes(path)
        self.place = Place(self.status().st_ino)
        self.grew_at = time.monotonic()
        self._compressed = path.suffix.lower() == ".gz"
        self._exhausted_at: tuple[int, int] | None = None
        self._complained = False
        self._recent = b""

    def close(self) -> None:
        self._file.close()

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def begins_like(self, place: Place) -> bool:
        return self._hash(0, min(place.offset, _SAMPLE_BYTES)) == place.head

    def holds(self, place: Place) -> bool:
        """Whether this file has what was read up to that place."""
        start = max(0, place.offset - _SAMPLE_BYTES)
        return not place.offset or (self.begins_like(place) and self._hash(start, place.offset) == place.tail)

    def ends_at(self, place: Place) -> bool:
        return self.holds(place) and not self._bytes(place.offset, 1)

    def end(self) -> Place:
        """The place after the last byte that the file has now."""
        size = self.status().st_size
        head, tail = self._hash(0, min(size, _SAMPLE_BYTES)), self._hash(max(0, size - _SAMPLE_BYTES), size)
        return Place(self.place.inode, size, head=head, tail=tail)

    def resume(self, place: Place) -> None:
        self.place = replace(place, inode=self.place.inode)
        size = min(place.offset, _SAMPLE_BYTES)
        self._recent = self._bytes(place.offset - size, size)

    @property
    def intact(self) -> bool:
        return self._compressed or self.holds(self.place)

    def read(self, headings: frozenset[str], *, last: bool = False) -> list[RawRow]:
        """The next whole rows. With `last`, no more will be written, so a half-written one comes too."""
        status = self.status()
        version = (status.st_size, status.st_mtime_ns)
        size = _BLOCK_BYTES
        while last or version != self._exhausted_at:
            data = self._bytes(self.place.offset, size)
            # Checked after the read, so that bytes written after a truncation are never taken for the old file's.
            if not self.intact:
                break
            before, ended = self.place.offset, len(data) < size
            rows = self._take(data, headings, everything=(last and ended) or size > MAX_ROW_BYTES)
            if rows:
                return rows
            if self.place.offset == before:
                if ended or size > MAX_ROW_BYTES:
                    self._exhausted_at = version
                    break
                size *= 2
        return []

    def _take(self, data: bytes, headings: frozenset[str], *, everything: bool) -> list[RawRow]:
        raw = data.splitlines(keepends=True)
        if raw and not (everything or raw[-1].endswith(b"\n") or _is_whole_json(raw[-1])):
            raw.pop()
        # A writer that goes on at its old offset after a truncation leaves zeros before its line.
        lines = [line.lstrip(b"\0").rstrip(b"\r\n").decode("utf-8-sig", "surrogateescape") + "\n" for line in raw]
        layout, first = self.place.layout, 0
        if layout is None:
            try:
                layout, head = find_layout(io.StringIO("".join(lines)), headings)
            except BadInput as error:
                complain, self._complained = not self._complained, True
                return [(0, Fault(str(error)))] if complain else []
            if layout.values:
                raise BadInput(f"{self.path}: a JSON array cannot be followed; write one JSON object a line")
            if not head:
                return []
            first = head[0][0] if layout.header else 0
        end = first + whole_lines(lines[first:], layout.header) if layout.header and not everything else len(lines)
        numbered = enumerate(lines[first:end], self.place.line + first)
        rows = list(layout.rows((n, line if len(line) <= MAX_ROW_BYTES else Fault(TOO_LONG)) for n, line in numbered))
        if end:
            self._advance(raw[:end], layout)
        return rows

    def _advance(self, raw: list[bytes], layout: Layout) -> None:
        offset = self.place.offset + sum(map(len, raw))
        line = self.place.line + len(raw) - (not raw[-1].endswith(b"\n"))
        # Hashed from what was read, since the file may have been truncated since.
        recent = self._recent + b"".join(raw)
        head = _digest(recent[:_SAMPLE_BYTES]) if self.place.offset < _SAMPLE_BYTES else self.place.head
        tail = _digest(recent[-_SAMPLE_BYTES:])
        self.place = replace(self.place, offset=offset, line=line, head=head, tail=tail, layout=layout)
        self._recent, self.grew_at = recent[-_SAMPLE_BYTES:], time.monotonic()

    def _hash(self, start: int, end: int) -> str:
        return _digest(self._bytes(start, end - start))

    def _bytes(self, start: int, size: int) -> bytes:
        if not self._compressed:
            return os.pread(self._file.fileno(), size, start)
        with suppress(*UNREADABLE):  # The archive is still being written.
            self._file.seek(start)
            return self._file.read(size)
        return b""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _is_whole_json(line: bytes) -> bool:
    with suppress(BadInput):
        return line.endswith(b"}") and isinstance(parse_json(line), dict)
    return False
