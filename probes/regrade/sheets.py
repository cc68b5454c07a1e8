"""A pack as JSON Lines for another agent, and its labels read back."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from ...producers.files.cells import as_text, is_blank
from ...producers.files.rows import BadRow, Row, read_rows
from ...rules.errors import BadInput
from .ballot import CHOICES, Ballot


def sheet_lines(ballot: Ballot) -> Iterator[bytes]:
    """One item a line, each with its choices and an empty `label`, so that the file explains itself."""
    for item in ballot.items():
        yield msgspec.json.encode(msgspec.to_builtins(item) | {"choices": CHOICES[item.asks], "label": None}) + b"\n"


def read_sheet(ballot: Ballot, path: str | Path) -> tuple[int, list[BadRow]]:
    """Record and settle a file's labels. Gives how many were taken, and the rows refused. A blank label is skipped."""
    rows: dict[str, Row] = {}
    choices: dict[str, str] = {}
    bad: list[BadRow] = []
    ambiguous: set[str] = set()
    for row in read_rows(path, expect=("id", "label")):
        if isinstance(row, BadRow):
            bad.append(row)
            continue
        try:
            task, choice = _vote(row)
        except BadInput as error:
            bad.append(BadRow(row.file, row.line, str(error)))
            continue
        if choice and choices.setdefault(task, choice).casefold() != choice.casefold():
            bad.append(
                BadRow(row.file, row.line, f"line {rows[task].line} gives this item another label; neither counts")
            )
            ambiguous.add(task)
        elif choice:
            rows.setdefault(task, row)
    votes = {task: choice for task, choice in choices.items() if task not in ambiguous}
    refused = ballot.record(votes)
    ballot.settle()
    bad += [BadRow(rows[task].file, rows[task].line, str(error)) for task, error in refused.items()]
    return len(votes) - len(refused), sorted(bad, key=lambda row: row.line)


def _vote(row: Row) -> tuple[str, str]:
    fields = row.named
    if "id" not in fields or "label" not in fields:
        raise BadInput("a row needs `id` and `label`")
    label = fields["label"]
    written = "" if is_blank(label) else str(label) if isinstance(label, bool) else as_text(label, "label")
    return as_text(fields["id"], "id").strip().lower(), written.strip()
