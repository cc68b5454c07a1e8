"""The last steps of every corpus, exported or merged: the leak guard, duplicates, balance, order and the files."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, NamedTuple

import msgspec

from ...probes.leaks import row_leaks
from ...rules.leak_guard import LeakGuard
from ...store.corpora import state_prompts
from ...store.home import Home, write_private
from .examples import Example
from .manifest import Lesson, Manifest, manifest_path
from .spool import Place, Spool

# So few rows are for reading and not for training, and balancing them would only hide them.
FEW_ABSTENTIONS = 8
# TRL fails on a row that lacks a column which another row has.
_BLANK_COLUMNS: dict[str, Any] = {"tools": "null", "chat_template_kwargs": {}}


class Guarded(NamedTuple):
    """A row that the leak guard has passed. Only `guarded` makes one."""

    line: bytes
    prompt: str
    lesson: Lesson
    rank: tuple[float, ...]
    shape: frozenset[str]


class _Kept(NamedTuple):
    rank: tuple[float, ...]
    digest: bytes
    prompt: str
    lesson: Lesson
    shape: frozenset[str]
    place: Place


def guarded(example: Example, prompt: str, guard: LeakGuard) -> Guarded | None:
    row = {name: value for name, value in example.row.items() if _BLANK_COLUMNS.get(name, ...) != value}
    line = msgspec.json.encode(row)
    if guard.sets and row_leaks(guard, line.decode()):
        return None
    return Guarded(line, prompt, example.lesson, example.rank, frozenset(_shape(row, "")))


def _shape(value: object, path: str) -> Iterator[str]:
    """The path and type of everything in a row."""
    yield f"{path}:{type(value).__name__}"
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _shape(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _shape(item, path)


class Draft:
    def __init__(self, spool: Spool) -> None:
        self.left_out: Counter[str] = Counter()
        self._spool = spool
        self._rows: dict[bytes, _Kept] = {}
        self._shapes: dict[frozenset[str], frozenset[str]] = {}

    def add(self, rows: Iterable[Guarded | None]) -> None:
        for row in rows:
            if row is None:
                self.left_out["leak"] += 1
                continue
            digest, shape = sha256(row.line).digest()[:16], self._shapes.setdefault(row.shape, row.shape)
            known = self._rows.get(digest)
            place = known.place if known else self._spool.add(row.line)
            kept = _Kept(row.rank, digest, row.prompt, row.lesson, shape, place)
            self._rows[digest] = min(kept, known, key=lambda each: each[:4]) if known else kept
            self.left_out["duplicate"] += bool(known)

    def write(self, home: Home, out: Path, **described: Any) -> Manifest:
        """Replace the file and its manifest, each whole and readable by its owner alone."""
        rows = _in_order(self._balanced())
        with NamedTemporaryFile(dir=out.parent, prefix=f".{out.name}.", delete=False) as file:
            try:
                manifest = Manifest(
                    sha256=self._write_rows(rows, file),
                    rows=len(rows),
                    counts=dict(sorted(Counter[Lesson](row.lesson for row in rows).items())),
                    left_out=dict(sorted((+self.left_out).items())),
                    key_id=home.key.id,
                    index=tuple(f"{row.prompt} {row.lesson}" for row in rows),
                    **described,
                )
                # Before the file has its name, so that no corpus can be trained on without the gate's knowing.
                state_prompts(home, manifest.prompts, manifest.sha256)
                Path(file.name).replace(out)
            finally:
                Path(file.name).unlink(missing_ok=True)
        write_private(manifest_path(out), msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        return manifest

    def _write_rows(self, rows: list[_Kept], file: IO[bytes]) -> str:
        paths = {path.partition(":")[0] for shape in {row.shape for row in rows} for path in shape}
        blanks, digest = {name: blank for name, blank in _BLANK_COLUMNS.items() if f".{name}" in paths}, sha256()
        for row in rows:
            line = _padded(self._spool.read(row.place), blanks) + b"\n"
            digest.update(line)
            file.write(line)
        file.flush()
        os.fsync(file.fileno())
        return digest.hexdigest()

    def _balanced(self) -> list[_Kept]:
        """No more rows teach abstaining than teach answering. Counterweights go in only as far as that needs."""
        rows: dict[Lesson, list[_Kept]] = {"answer": [], "abstention": [], "negative": [], "counterweight": []}
        for row in sorted(self._rows.values(), key=lambda row: row[:2]):
            rows[row.lesson].append(row)
        counterweights = rows["counterweight"][: max(len(rows["abstention"]) - len(rows["answer"]), 0)]
        abstentions = rows["abstention"][: max(len(rows["answer"]) + len(counterweights), FEW_ABSTENTIONS)]
        self.left_out["no_negative"] += len(rows["counterweight"]) - len(counterweights)
        self.left_out["balance"] += len(rows["abstention"]) - len(abstentions)
        return rows["answer"] + counterweights + abstentions + rows["negative"]


def _in_order(rows: list[_Kept]) -> list[_Kept]:
    """Shuffled by content. One row of each shape leads, since `datasets` takes its schema from the first 10 MB."""
    rows.sort(key=lambda row: row.digest)
    leading = {row.shape: row.digest for row in reversed(rows)}
    return sorted(rows, key=lambda row: leading[row.shape] != row.digest)


def _padded(line: bytes, blanks: dict[str, Any]) -> bytes:
    if not blanks:
        return line
    row = msgspec.json.decode(line)
    return msgspec.json.encode(row | {name: blank for name, blank in blanks.items() if name not in row})
