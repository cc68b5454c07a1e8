"""What the commands that read files of answers share: their options, and how they report rows they cannot use."""

import functools
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import click

from ..producers.files.answers import Reading
from ..producers.files.formats import FIELDS
from ..producers.files.rows import BadRow
from ..producers.files.source import STDIN, fold
from ..rules.phrasing import counted
from .render import note

_SHOWN_PER_CAUSE = 100
_DEFAULTS = ("citizen", "model", "digest", "wrapper", "channel")


def _columns(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    columns = {}
    for pairs in given:
        for pair in pairs.split(",") if pairs.count("=") > 1 else [pairs]:
            field, _, column = pair.partition("=")
            if fold(field) not in FIELDS or not column.strip():
                raise click.BadParameter(f"{pair!r} is not FIELD=COLUMN, with FIELD one of {', '.join(FIELDS)}")
            columns[fold(field)] = column.strip()
    return columns


map_option = click.option(
    "--map",
    "columns",
    multiple=True,
    metavar="FIELD=COLUMN",
    callback=_columns,
    help="Read a field from another column, as in answer=reply. May be repeated.",
)
dates_option = click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="How to read a date such as 03/04/2026.")
_OPTIONS = (
    click.argument("files", nargs=-1, metavar="FILE..."),
    map_option,
    dates_option,
    *(click.option(f"--{name}", metavar="NAME", help=f"The {name} of rows that name none.") for name in _DEFAULTS),
    click.option("--shadow", is_flag=True, help="Take the answers as a candidate's shadow traffic."),
)


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the files and the options for reading them. The command is given `files` and `reading`."""

    @functools.wraps(command)
    def with_reading(files: tuple[str, ...], columns: dict[str, str], dates: Any, **options: Any) -> None:
        if not files and sys.stdin.isatty():
            raise click.UsageError("Name a FILE, or pipe rows to standard input.")
        defaults = tuple((name, value) for name in (*_DEFAULTS, "shadow") if (value := options.pop(name)))
        command(files=files or (STDIN,), reading=Reading(tuple(columns.items()), defaults, dates), **options)

    for option in reversed(_OPTIONS):
        with_reading = option(with_reading)
    return with_reading


class Refusals:
    """Reports bad rows on standard error as they come, but not one cause thousands of times."""

    def __init__(self, *, every: bool = False) -> None:
        self.rows = self.files = 0
        self._every = every
        self._causes: Counter[tuple[str, str]] = Counter()

    def __bool__(self) -> bool:
        return bool(self.rows or self.files)

    def add(self, bad: BadRow) -> None:
        self.rows += bool(bad.line)
        self.files += not bad.line
        # Past this many causes each is its own, as with ids in conflict, and counting them would only fill memory.
        if self._every or len(self._causes) > 10_000:
            note(str(bad))
            return
        self._causes[bad.file, bad.cause] += 1
        if (count := self._causes[bad.file, bad.cause]) <= _SHOWN_PER_CAUSE:
            note(str(bad))
        elif count == _SHOWN_PER_CAUSE + 1:
            note(f"{bad.file}: further rows with this fault are counted and not listed")


def left_out(skipped: Counter[str], refusals: Refusals, noun: str = "row") -> list[str]:
    """A phrase for each kind of row that gave no answer."""
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in skipped.most_common())
    phrases = (
        (skipped, f"{counted(skipped.total(), noun)} skipped ({reasons})"),
        (refusals.rows, f"{counted(refusals.rows, 'bad row')}"),
        (refusals.files, f"{counted(refusals.files, 'file')} not read"),
    )
    return [phrase for count, phrase in phrases if count]
