"""Shows a text with its evidence marked."""

import sys
from collections.abc import Iterable

import click

from ..rules.marks import Piece
from .render import printable


def with_marks(pieces: Iterable[Piece]) -> str:
    """Evidence goes between double brackets, so that it shows in a pipe or a log too, and in colour on a terminal."""

    def mark(text: str) -> str:
        return click.style(f"[[{text}]]", fg="red", bold=True) if sys.stdout.isatty() else f"[[{text}]]"

    return "".join(mark(printable(text)) if is_evidence else printable(text) for text, is_evidence in pieces)
