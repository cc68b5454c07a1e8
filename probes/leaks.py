"""The leak guard of a home, and running it over a file."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..producers.files.source import Fault, file_name, is_utf8, numbered, open_text
from ..rules.errors import BadInput
from ..rules.leak_guard import Leak, LeakGuard
from ..store.home import Home
from .registry import FingerprintsMissing, fingerprints, registered_sets

_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
# Plain lines are also searched together, in stretches of this many times the widest match.
_STRETCH = 4


def leak_guard(home: Home) -> LeakGuard:
    """A guard for every registered set. It is refused where a set's fingerprints have not arrived."""
    sets, arrived = registered_sets(home), fingerprints(home)
    named = {}
    for each in sets:
        if each.hash not in arrived:
            cause = (
                "have not arrived on this host; connect it to the fleet's bus and try again"
                if each.key_id == home.key.id
                else f"were made with the hash key {each.key_id}, and this home has {home.key.id}"
            )
            raise FingerprintsMissing(f"cannot check for leaks: the fingerprints of probe set {each.name} {cause}")
        named[f"{each.name} ({each.hash[:12]})" if each.name in named else each.name] = arrived[each.hash]
    return LeakGuard(home.key.material, named)


def files_under(paths: Iterable[str]) -> Iterator[str]:
    """The files named, and those in the folders named, bar hidden ones such as `.git`."""
    for path in paths:
        if not Path(path).is_dir():
            yield path
            continue
        for folder, folders, names in os.walk(path, onerror=_refuse, followlinks=True):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield from (str(Path(folder, name)) for name in sorted(names) if not name.startswith("."))


def _refuse(error: OSError) -> None:
    raise error


def scan_file(guard: LeakGuard, path: str | Path) -> Iterator[tuple[int, Leak]]:
    """Each leak with its line. A JSON line is one row; in other text an item may run over several lines."""
    stretch = _Stretch(guard)
    for number, line in _lines(path):
        text, is_row = _searched(line)
        hashed = guard.hashed(text)
        leaks = guard.locate(hashed)
        yield from stretch.finish() if is_row else stretch.add(number, hashed, list(leaks))
        yield from ((number, leak) for leak in leaks)
    yield from stretch.finish()


def row_leaks(guard: LeakGuard, line: str) -> list[Leak]:
    """What `scan_file` would find in one JSON line."""
    return guard.find(_searched(line)[0]) if guard.sets else []


def _searched(line: str) -> tuple[str, bool]:
    """A line's words, and whether it is a JSON row. Escapes are undone either way, since a value may hold JSON."""
    row = _json_row(line)
    return _ESCAPE.sub(_unescaped, line if row is None else row), row is not None


class _Stretch:
    """The plain lines just read, searched as one text for what no single line shows."""

    def __init__(self, guard: LeakGuard) -> None:
        self._guard = guard
        self._hashed: list[int] = []
        self._lines: list[int] = []
        self._reported: dict[tuple[str, int], int] = {}

    def add(self, number: int, hashed: list[int], reported: list[Leak]) -> Iterator[tuple[int, Leak]]:
        self._hashed += hashed
        self._lines += [number] * len(hashed)
        self._reported |= {(leak.set, leak.item): number for leak in reported}
        if len(self._hashed) > _STRETCH * self._guard.widest:
            yield from self._search(keep=self._guard.widest)

    def finish(self) -> Iterator[tuple[int, Leak]]:
        return self._search(keep=0)

    def _search(self, keep: int) -> Iterator[tuple[int, Leak]]:
        if self._lines and self._lines[0] != self._lines[-1]:
            for leak, start in self._guard.locate(self._hashed).items():
                if self._reported.get((leak.set, leak.item), 0) < self._lines[0]:
                    self._reported[leak.set, leak.item] = self._lines[start]
                    yield self._lines[start], leak
        cut = max(len(self._hashed) - keep, 0)
        del self._hashed[:cut], self._lines[:cut]


def _lines(path: str | Path) -> Iterator[tuple[int, str]]:
    """A file that cannot be read as text is refused: to skip what is unreadable would be to call it clean."""
    try:
        with open_text(path) as text:
            for number, line in numbered(text):
                if isinstance(line, Fault):
                    raise BadInput(f"line {number} cannot be checked: {line.cause}")
                if "\0" in line or not is_utf8(line):
                    raise BadInput(f"line {number} is not UTF-8 text, so it cannot be checked; save the file as UTF-8")
                yield number, line
    except BadInput as error:
        raise BadInput(f"{file_name(path)}: {error}") from None


def _json_row(line: str) -> str | None:
    """The values of a line that is one JSON object, less its keys, which would keep an item's words apart."""
    if not line.startswith("{"):
        return None
    try:
        waiting, values = [json.loads(line, parse_int=str, parse_float=str)], []
    except (ValueError, RecursionError):
        return None
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            values.append(value)
        elif isinstance(value, list):
            waiting += reversed(value)
        elif isinstance(value, dict):
            # A key of several words is text, as where questions map to their answers.
            waiting += (part for key, item in reversed(value.items()) for part in (item, key if " " in key else None))
    return "\n".join(values)


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else " "
