"""Grade files with no bus and no state, on every core and in bounded memory."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice

import msgspec

from ..producers.files.answers import Found, Reading, Skipped, row_id
from ..producers.files.rows import BadRow
from ..producers.files.source import RawRow, file_name
from ..rules.builds import build_name
from ..rules.record import Answer, Grade, Kind, Label
from ..rules.ruler import load_ruler

_CHUNK_ROWS = 400
_CHUNK_CHARS = 400_000


class Graded(msgspec.Struct, frozen=True, gc=False):
    """`answer` comes along only for the labels that the caller asked to see."""

    file: str
    line: int
    id: str
    build: str
    kind: Kind
    grade: Grade
    answer: Answer | None


class _Chunk(msgspec.Struct, frozen=True):
    file: str
    first: int  # Rows are counted from 1 over all the files, to name those that have no id.
    rows: list[RawRow]


Outcome = Graded | Skipped | BadRow


def grade_files(
    paths: Sequence[str], reading: Reading, extra_rules: str = "", with_text: frozenset[Label] = frozenset()
) -> Generator[list[Outcome], None, None]:
    """What became of each row, a batch at a time and in the files' order. The workers do the parsing too."""
    work, chunks = partial(_grade, reading, extra_rules, with_text), _chunks(paths, reading)
    first = list(islice(chunks, 2))
    if len(first) < 2:
        # Even importing the workers takes longer than grading a small file.
        yield from map(work, first)
        return
    from .workers import Workers

    with closing(Workers()) as workers:
        yield from workers.map(work, chain(first, chunks))


def _chunks(paths: Sequence[str], reading: Reading) -> Iterator[_Chunk]:
    first = 1
    for path in paths:
        rows: list[RawRow] = []
        chars = 0
        for row in reading.rows(path):
            rows.append(row)
            raw = row[1]
            chars += len(raw) if isinstance(raw, str) else sum(map(len, raw.values())) if isinstance(raw, dict) else 0
            if len(rows) >= _CHUNK_ROWS or chars >= _CHUNK_CHARS:
                yield _Chunk(file_name(path), first, rows)
                first, rows, chars = first + len(rows), [], 0
        if rows:
            yield _Chunk(file_name(path), first, rows)
            first += len(rows)


def _grade(reading: Reading, extra_rules: str, with_text: frozenset[Label], chunk: _Chunk) -> list[Outcome]:
    ruler = load_ruler(extra_rules)
    outcomes: list[Outcome] = []
    for number, item in enumerate(reading.answers(chunk.file, chunk.rows), chunk.first):
        if not isinstance(item, Found):
            outcomes.append(item)
            continue
        answer = item.answer
        grade = ruler.grade(answer.question, answer.context, answer.answer, answer.answerable)
        build = build_name(answer.model, answer.digest, answer.wrapper)
        text = answer if grade.label in with_text else None
        outcomes.append(Graded(item.file, item.line, row_id(answer, number), build, answer.kind, grade, text))
    return outcomes
