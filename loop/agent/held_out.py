"""Keeps registered probe items out of the loop's data, prompt and edits."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...probes.leaks import leak_guard, scan_file
from ...rules.errors import BadInput, Exit, OnrecordError
from ...store.home import Home
from .splits import Row


class ProbeLeak(OnrecordError):
    """A held-out probe item is somewhere that the loop would learn from."""

    exit_code = Exit.REJECTED


class HeldOut:
    def __init__(self, home: Path) -> None:
        with Home(home) as opened:
            self._guard = leak_guard(opened)

    def fault_in_edit(self, path: Path) -> str:
        """Why an edited file may not be kept; empty if it may."""
        try:
            return self._fault(path)
        except BadInput:
            return "is not UTF-8 text, so it cannot be checked for probe items"

    def refuse_file(self, path: Path, name: str = "") -> None:
        """For the user's own files, among which an image is no fault."""
        with suppress(BadInput):
            if fault := self._fault(path):
                raise ProbeLeak(f"{name or path} {fault}; remove it")

    def refuse_row(self, row: Row, where: str) -> None:
        if self._guard.sets and (leaks := self._guard.find("\n".join(_texts(row)))):
            raise ProbeLeak(f"{where} holds an item of the held-out probe set {leaks[0].set}; remove it")

    def _fault(self, path: Path) -> str:
        if self._guard.sets and path.is_file():
            for line, leak in scan_file(self._guard, path):
                return f"holds an item of the held-out probe set {leak.set} at line {line}"
        return ""


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _texts(child)
