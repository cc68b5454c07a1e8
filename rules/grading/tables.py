"""Read the rows of a table, and attach to each cell its row's and its column's words."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from .rulebook import Unit
from .sentences import terms_of
from .tokens import Token

_THOUSANDS = re.compile(r"\d,\d")  # a header has no figures, so these commas group digits
_MEASURED = ("mass", "length", "volume", "power", "energy", "data", "speed")
_MAX_HEADER_ROWS = 4
_MAX_COLUMNS = 200


class Cell(NamedTuple):
    tokens: list[Token]
    row: frozenset[str]  # the words that name the row
    column: frozenset[str]
    section: frozenset[str]  # the nearest row above that holds only a title


def with_bars(text: str) -> str:
    """Comma- or semicolon-separated rows with bars for their separators, so that "4200,3.1" is two cells."""
    lines = text.split("\n")
    for mark in ",;":
        counts = [0 if f"{mark} " in line or line[:1] in "{[" else line.count(mark) for line in lines]
        rows = [
            count > 0 and count in (before, after)
            for before, count, after in zip([0, *counts], counts, [*counts[1:], 0], strict=False)
        ]
        if any(rows) and not _THOUSANDS.search(lines[rows.index(True)]):
            return "\n".join(
                [line.replace(mark, "|") if is_row else line for line, is_row in zip(lines, rows, strict=True)]
            )
    return text


def divider(lines: list[list[Token]]) -> str:
    """The mark that divides these lines into cells, or nothing if they are prose."""
    return next((mark for mark in "|\t" if sum([any(token.text == mark for token in line) for line in lines]) >= 2), "")


def read_table(lines: list[list[Token]], mark: str, units: Mapping[str, Unit]) -> list[list[Cell] | None]:
    """The cells of each line: None for a line that is no row, and none for a header."""
    rows = [_cells(line, mark) for line in lines]
    first = next((row for row in rows if row), [[]])
    framed = all(not row[0] for row in rows if row)
    columns: list[set[str]] = [set() for _ in range(_MAX_COLUMNS)]
    header = _header_rows([row for row in rows if row], framed)
    section: frozenset[str] = frozenset()
    frozen: list[frozenset[str]] = []
    measures: dict[int, Unit] = {}
    found: list[list[Cell] | None] = []
    for row in rows:
        if not row:
            found.append(None)
            continue
        row = row[framed:_MAX_COLUMNS]  # noqa: PLW2901
        if header:
            header -= 1
            measures |= {place: unit for place, cell in enumerate(row) if (unit := _unit_of(cell, units))}
            _add_header(columns, row, spans=header > 0 and len(first) > 2)
            found.append([])
            continue
        frozen = frozen or [frozenset(column) for column in columns]
        for place, unit in measures.items():
            if place < len(row) and len(row[place]) == 1 and (value := row[place][0].value) and value.kind == "number":
                row[place][0].value = replace(value, unit=value.unit or unit)
        title = frozenset(terms_of(row[0]))
        if not any(token.kind != "mark" for cell in row[1:] for token in cell):
            section = title or section
        found.append([Cell(cell, title, frozen[place], section) for place, cell in enumerate(row)])
    return found


def _unit_of(header: list[Token], units: Mapping[str, Unit]) -> Unit | None:
    """The kilograms of a column headed "net kg"."""
    words = [token for token in header if token.kind != "mark"]
    if not words or len(words) > 3 or any(token.text in ("/", "per") for token in header):
        return None
    unit = units.get(words[-1].text) if len(words[-1].text) > 1 or words[-1].capital else None
    return unit if unit and unit.dimension in _MEASURED else None


def _cells(line: list[Token], mark: str) -> list[list[Token]]:
    cells: list[list[Token]] = [[]]
    for token in line:
        if token.text == mark:
            cells.append([])
        else:
            cells[-1].append(token)
    return cells if len(cells) > 1 else []


def _header_rows(rows: list[list[list[Token]]], framed: bool) -> int:
    """Rows are headers until one has both a name and a figure. A table of words has one header row."""
    for place, row in enumerate(rows[: _MAX_HEADER_ROWS + 1]):
        cells = row[framed:]
        figures = any(_is_figure(cell) for cell in cells[1:])
        titled = bool(cells[0]) and not any(cells[1:])
        if figures or (place and titled):
            return place if not framed or place < 2 or not rows[1][1] or not rows[0][1] else 1
    return 1


def _is_figure(cell: list[Token]) -> bool:
    content = [token for token in cell if token.kind != "mark"]
    value = content[0].value if len(content) == 1 else None
    return (
        value is not None
        and value.kind == "number"
        and not value.is_year
        and not value.vague
        and content[0].text != "000"
    )


def _add_header(columns: list[set[str]], row: list[list[Token]], spans: bool) -> None:
    """A heading above other headings may span columns, and plain text does not say which: it goes to all."""
    filled = [cell for cell in row[1:] if cell]
    for place, cell in enumerate(row):
        terms = terms_of(cell)
        if place and len(filled) == 1 and len(row) > 2:
            for column in columns[1 : len(row) + 1]:
                column.update(terms)
        elif spans and place and len(filled) < len(row) - 1:
            for column in columns[max(place - 1, 1) : place + 2]:
                column.update(terms)
        else:
            columns[place] |= terms
