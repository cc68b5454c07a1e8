"""What every command prints with: results to standard output, notes and progress to standard error."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click
import msgspec

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNLIMITED_WIDTH = 10_000


def console() -> "Console":
    """A console that treats users' text as text, and does not fold lines that go to a pipe."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)


def printable(text: str) -> str:
    """Replace control characters one for one, so that text cannot drive the terminal and offsets still hold."""
    return _CONTROL.sub(" ", text)


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], title: str = "", *, spaced: bool = False
) -> None:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, leading=int(spaced))
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    if title:
        console().print(printable(title), style="bold")
    console().print(table)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar. The bar is drawn only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda step: bar.advance(task, step)
