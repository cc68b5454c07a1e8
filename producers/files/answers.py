"""Rows of any known format as answers."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ...rules.errors import BadInput
from ...rules.record import Answer, Passage, check_limits
from ..chat import NotAnAnswer
from .cells import YEARS, DateOrder
from .formats import HEADINGS, Fields, Shape, shape_of
from .rows import BadRow, fields_of, raw_rows
from .source import Fault, RawRow, file_name


class Found(msgspec.Struct, frozen=True, gc=False):
    file: str
    line: int
    answer: Answer
    derived_id: bool = False


class Skipped(msgspec.Struct, frozen=True):
    """A row that is sound but holds no answer, such as an error or a tool call."""

    file: str
    line: int
    reason: str


Item = Found | Skipped | BadRow


class Reading(msgspec.Struct, frozen=True):
    """What the user said about the files: `columns` and `defaults` are pairs of a field with a column or a value."""

    columns: tuple[tuple[str, str], ...] = ()
    defaults: tuple[tuple[str, str | bool], ...] = ()
    dates: DateOrder | None = None

    @property
    def headings(self) -> frozenset[str]:
        return HEADINGS | {column for _, column in self.columns}

    def rows(self, path: str | Path) -> Iterator[RawRow]:
        """A file's rows, not yet parsed. A fault of the whole file comes as line 0, so that others are still read."""
        rows = raw_rows(path, self.headings)
        try:
            for row in rows:
                # A table that lacks a column is refused once, and not row by row.
                if isinstance(row[1], dict) and (lacks := _shape(tuple(row[1]), self.columns).lacks):
                    raise BadInput(lacks)
                yield row
                if not isinstance(row[1], Fault):
                    yield from rows
        except BadInput as error:
            yield 0, Fault(str(error))

    def answers(self, file: str, rows: Iterable[RawRow]) -> Iterator[Item]:
        for line, raw in rows:
            try:
                answer = self._answer(fields_of(raw))
                check_limits(answer)
            except NotAnAnswer as reason:
                yield Skipped(file, line, str(reason))
            except BadInput as error:
                yield BadRow(file, line, str(error))
            else:
                yield Found(file, line, answer)

    def read(self, path: str | Path) -> Iterator[Item]:
        return self.answers(file_name(path), self.rows(path))

    def _answer(self, fields: dict[str, Any]) -> Answer:
        shape = _shape(tuple(fields), self.columns)
        if shape.lacks:
            raise NotAnAnswer("error") if Fields(fields, shape, None).failed else BadInput(shape.lacks)
        answer = (shape.own and _well_typed(fields)) or shape.read(Fields(fields, shape, self.dates))
        if self.defaults:
            return replace(answer, **{field: value for field, value in self.defaults if not getattr(answer, field)})
        return answer


def read_answers(path: str | Path) -> Iterator[Item]:
    """Read a file, or standard input for `-`, with no options."""
    return Reading().read(path)


def row_id(answer: Answer, number: int) -> str:
    """What reports call a row: its id, or else its place among the rows read."""
    return answer.id or f"row-{number}"


@lru_cache(maxsize=256)
def _shape(keys: tuple[str, ...], columns: tuple[tuple[str, str], ...]) -> Shape:
    return shape_of(keys, dict(columns))


def _well_typed(fields: dict[str, Any]) -> Answer | None:
    """The short way, for a row of our own format that needs no interpreting. It gives what the long way would."""
    context = fields["context"]
    if not isinstance(context, list):
        return None
    if context and isinstance(context[0], str):
        fields = fields | {"context": [Passage(item) if isinstance(item, str) else item for item in context]}
    try:
        answer = msgspec.convert(fields, Answer)
    except msgspec.ValidationError:
        return None
    if answer.ts and not (answer.ts.tzinfo and YEARS[0] < answer.ts.year < YEARS[-1]):
        return None
    names = [answer.id, answer.citizen, answer.model, answer.digest, answer.wrapper, answer.channel]
    return answer if names == [*map(str.strip, names)] else None
