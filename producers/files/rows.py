"""Any user's JSON Lines, JSON array, CSV or TSV as rows. The content says which it is, never the file's name."""

import re
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import msgspec

from ...rules.errors import BadInput
from .json_rows import is_filler, json_lines, json_values, parse_json
from .source import Fault, Lines, RawRow, file_name, fold, numbered, open_text
from .tables import Header, as_header, table_rows

MAX_TITLE_LINES = 50

_PEEK_CHARS = 2**16
_ARRAY = re.compile(r"\s*\[\s*([{\]]|$)")


class Row(msgspec.Struct, frozen=True):
    """`cells` says that the row comes from a table, where every value is a string."""

    file: str
    line: int
    fields: dict[str, Any]
    cells: bool = False

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def named(self) -> dict[str, Any]:
        """The fields under their folded names: `Request ID` is `request_id`."""
        return {fold(name): value for name, value in self.fields.items()}


class BadRow(msgspec.Struct, frozen=True):
    """A row that cannot be used, or with line 0 a whole file. The cause never quotes the row's text."""

    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.line else f"{self.file}: {self.cause}"


class Layout(msgspec.Struct, frozen=True):
    """How rows are written: under a `header`, as JSON `values` that span lines, or else as JSON Lines."""

    header: Header | None = None
    values: bool = False

    def rows(self, lines: Lines) -> Iterator[RawRow]:
        return table_rows(lines, self.header) if self.header else json_lines(lines)


def read_rows(path: str | Path, expect: Collection[str] = ()) -> Iterator[Row | BadRow]:
    """Read a file, or standard input for `-`. Any of the names in `expect` marks a table's header.

    A bad row is yielded and the reading goes on. A file that cannot be read at all raises `BadInput`.
    """
    file = file_name(path)
    try:
        for line, raw in raw_rows(path, expect):
            try:
                fields = fields_of(raw)
            except BadInput as error:
                yield BadRow(file, line, str(error))
                continue
            cells = isinstance(raw, dict)
            if cells:  # A separator at the end of each line makes a column with no name.
                fields = {name: cell.strip() for name, cell in fields.items() if name or cell.strip()}
            yield Row(file, line, fields, cells)
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None


def raw_rows(path: str | Path, expect: Collection[str]) -> Iterator[RawRow]:
    """Split a file into rows and leave the parsing of JSON to the caller, who may have other cores for it."""
    with open_text(path) as text:
        layout, head = find_layout(text, expect)
        if layout.values:
            yield from json_values(text, str(head[0][1]), head[0][0])
        elif layout.header or head:
            yield from layout.rows(chain(head[1:] if layout.header else head, numbered(text, head[-1][0] + 1)))


def fields_of(raw: str | dict[str, str] | Fault) -> dict[str, Any]:
    if isinstance(raw, Fault):
        raise BadInput(raw.cause)
    fields = parse_json(raw) if isinstance(raw, str) else raw
    if not isinstance(fields, dict):
        raise BadInput("the row is not a JSON object")
    return fields


def find_layout(text: TextIO, expect: Collection[str]) -> tuple[Layout, list[tuple[int, str | Fault]]]:
    """Read until the layout shows. Return it with the lines read, from the header or the first row on."""
    expect = {fold(name) for name in expect}
    head: list[tuple[int, str | Fault]] = []
    headers: list[tuple[Header, int]] = []
    openings = _openings(text)
    for number, opening in islice(openings, MAX_TITLE_LINES):
        if not headers and _ARRAY.match(opening):
            return Layout(values=True), [(number, opening)]
        line = next(numbered(text, opening=opening))[1]
        head.append((number, line))
        if not headers and opening.lstrip().startswith("{"):
            # After a line that ends open, the next tells an object that goes on from a row of its own.
            ends_open = isinstance(line, str) and line.rstrip().endswith((",", "{", "["))
            if ends_open and (following := next(openings, None)):
                if following[1].startswith(('"', " ", "\t")):
                    return Layout(values=True), [(number, f"{line}{following[1]}")]
                head.append(next(numbered(text, *following)))
            return Layout(), head
        if isinstance(line, Fault):
            continue
        header = as_header(line, expect)
        if header.known or (not expect and len(header.names) > 1):
            headers.append((header, len(head) - 1))
            if header.known >= min(2, len(expect)) and len(header.names) > 1:
                break
    if not headers:
        if all(isinstance(line, str) and is_filler(line) for _, line in head):
            return Layout(), []
        raise BadInput(_no_header(head, expect))
    header, place = max(headers, key=lambda found: (found[0].known, len(found[0].names)))
    folded = [fold(name) for name in header.names]
    if twice := [name for name in sorted(expect) if folded.count(name) > 1]:
        raise BadInput(f"the header on line {head[place][0]} has two columns named `{twice[0]}`")
    return Layout(header), head[place:]


def _openings(text: TextIO) -> Iterator[tuple[int, str]]:
    """The start of each line, from the first that is not blank. A whole array may stand on one line."""
    begun = False
    for number, opening in enumerate(iter(lambda: text.readline(_PEEK_CHARS), ""), 1):
        if begun := begun or not opening.isspace():
            yield number, opening


def _no_header(head: list[tuple[int, str | Fault]], expect: Collection[str]) -> str:
    if any(isinstance(line, str) and "\0" in line for _, line in head):
        return "this is not UTF-8 text; save it as CSV or JSON Lines, in UTF-8"
    names = f" with a column named {', '.join(sorted(expect))}" if expect else ""
    return f"found neither JSON objects nor, in the first {MAX_TITLE_LINES} lines, a header{names}"
