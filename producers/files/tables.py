"""CSV and TSV, as spreadsheets and people write them."""

import csv
from collections import deque
from collections.abc import Collection, Iterator

import msgspec

from ...rules.record import MAX_ROW_BYTES
from .source import NOT_UTF8, TOO_LONG, Fault, Lines, RawRow, fold, is_utf8

_SEPARATORS = ",\t;|"
_MAX_HEADER_CHARS = 100_000

csv.field_size_limit(MAX_ROW_BYTES)


class Header(msgspec.Struct, frozen=True):
    names: tuple[str, ...]
    separator: str
    padded: bool  # A space follows each separator.
    known: int  # How many of the names the caller expects.


def as_header(line: str, expect: Collection[str]) -> Header:
    """Read a line as a header, by the separator that shows most of the expected (folded) names."""
    readings = []
    for separator in _SEPARATORS:
        cells = next(csv.reader([line[:_MAX_HEADER_CHARS]], delimiter=separator, skipinitialspace=True), [])
        names = tuple(cell.strip() for cell in cells)
        known = len({fold(name) for name in names}.intersection(expect))
        readings.append(Header(names, separator, f"{separator} " in line, known))
    return max(readings, key=lambda header: (header.known, len(header.names)))


class _Feed:
    """Hands lines to the CSV reader, and can take back those that a stray quote swallowed."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._again: deque[tuple[int, str]] = deque()
        self._retried_to = 0
        self._size = 0
        self.taken: list[tuple[int, str]] = []
        self.fault: tuple[int, Fault] | None = None

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        number, line = self._again.popleft() if self._again else next(self._lines)
        if isinstance(line, Fault):
            self.fault = (number, line)
            raise csv.Error
        self.taken.append((number, line))
        self._size += len(line)
        if self._size > MAX_ROW_BYTES:
            self.fault = (self.taken[0][0], Fault(f"{TOO_LONG}, or a quote is never closed"))
            raise csv.Error
        return line

    def begin_row(self) -> None:
        self.taken, self.fault, self._size = [], None, 0

    def take_back(self) -> bool:
        """Offer again all but the first line of this row. No line comes back twice, so time stays linear."""
        if len(self.taken) > 1:
            if self.taken[1][0] <= self._retried_to:
                return False
            self._again.extend(self.taken[1:])
            self._retried_to = self.taken[-1][0]
        return True


def table_rows(lines: Lines, header: Header) -> Iterator[RawRow]:
    feed = _Feed(lines)
    reader = csv.reader(feed, delimiter=header.separator, skipinitialspace=header.padded, strict=True)
    width = max(place for place, name in enumerate(header.names, 1) if name)
    while True:
        feed.begin_row()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            extent = "" if feed.take_back() else f"; lines up to {feed.taken[-1][0]} were not read"
            if feed.fault:
                yield feed.fault
                continue
            cells = feed.taken[0][1].rstrip("\n").split("\t")
            # Plain TSV has no quoting, so there a cell may begin with a quote.
            if extent or header.separator != "\t" or len(cells) != len(header.names):
                yield (
                    feed.taken[0][0],
                    Fault(f'a quote is not closed, or one inside a cell is not doubled (""){extent}'),
                )
                continue
        text = "".join(cells).strip().lstrip("\ufeff")
        if not text or text == "```" or text == "".join(header.names):
            continue
        if len(cells) < width or any(map(str.strip, cells[len(header.names) :])):
            yield feed.taken[0][0], Fault(f"the row has {len(cells)} cells and the header has {width}")
        elif not is_utf8(text):
            yield feed.taken[0][0], Fault(NOT_UTF8)
        else:
            yield feed.taken[0][0], dict(zip(header.names, cells, strict=False))


def whole_lines(lines: list[str], header: Header) -> int:
    """How many of these lines make whole rows. The rest end inside a quoted cell."""
    reader = csv.reader([*lines, "\n"], delimiter=header.separator, skipinitialspace=header.padded)
    return [0, *(reader.line_num for _ in reader)][-2]
