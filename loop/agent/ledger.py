"""A run's ledger: JSON Lines, appended and flushed to disk, each line holding the hash of the one before."""

import hashlib
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from ...rules.errors import StoreError

Gate = Literal[
    "accepted",
    "b_regression",
    "b_failed",
    "frozen_region",
    "blast_radius",
    "probe_leak",
    "run_failed",
    "agent_failed",
    "no_change",
    "ruler_changed",
    "time_cap",
]
Stop = Literal["max_iterations", "max_usd", "max_minutes", "stuck", "complete", "ruler_changed", "abandoned"]


class Scores(msgspec.Struct, frozen=True):
    """None is a split that was not scored."""

    a: float | None = None
    b: float | None = None
    c: float | None = None


class Line(msgspec.Struct, frozen=True, kw_only=True, tag_field="type", tag=str.lower):
    """`seconds` is the run's time so far, over all its sittings."""

    ts: datetime | None = None
    seconds: float = 0.0
    previous: str = ""


class Start(Line, frozen=True, kw_only=True):
    run: str
    config: str
    branch: str
    base: str
    sandbox: bool
    metric: str
    seed: int
    rows: dict[str, int]
    hashes: dict[str, str]


class Baseline(Line, frozen=True, kw_only=True):
    scores: Scores
    guardrails: dict[str, Scores]
    detail: str = ""


class Spend(Line, frozen=True, kw_only=True):
    """Written as soon as the agent ends, so that an interruption while scoring cannot lose the cost."""

    usd: float | None


class Iteration(Line, frozen=True, kw_only=True):
    iteration: int
    accepted: bool
    gate: Gate
    detail: str = ""
    scores: Scores = Scores()
    guardrails: dict[str, Scores] = {}
    commit: str | None = None
    alarm: bool = False
    usd: float | None = None
    complete: str | None = None
    diff: str = ""


class Interruption(Line, frozen=True, kw_only=True):
    """Keeps the time that an unfinished iteration used."""


class Finish(Line, frozen=True, kw_only=True):
    stopped: Stop
    detail: str
    alarm: bool


AnyLine = TypeVar("AnyLine", bound=Line)
_DECODER = msgspec.json.Decoder(Start | Baseline | Spend | Iteration | Interruption | Finish)


class Ledger:
    """The caller holds the run's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: list[Line] = []
        self._head = ""
        data = path.read_bytes() if path.exists() else b""
        *whole, torn = data.split(b"\n")
        if torn:  # A crash in mid-write: that line was never acted on.
            os.truncate(path, len(data) - len(torn))
        for number, raw in enumerate(whole, 1):
            try:
                line = _DECODER.decode(raw)
            except msgspec.DecodeError:
                line = None
            if line is None or line.previous != self._head:
                raise StoreError(f"{path} was altered at or before line {number}; move its folder away to start anew")
            self._keep(line, raw)

    def append(self, line: Line, seconds: float) -> None:
        line = msgspec.structs.replace(line, ts=datetime.now(UTC), seconds=round(seconds, 3), previous=self._head)
        raw = msgspec.json.encode(line)
        with self.path.open("ab") as file:
            file.write(raw + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self._keep(line, raw)

    def every(self, kind: type[AnyLine]) -> list[AnyLine]:
        return [line for line in self.lines if isinstance(line, kind)]

    @property
    def start(self) -> Start:
        return self.every(Start)[0]

    @property
    def accepted(self) -> list[Scores]:
        """The baseline's scores, then those of each accepted iteration."""
        kept = [*self.every(Baseline), *(line for line in self.every(Iteration) if line.accepted)]
        return [line.scores for line in kept]

    @property
    def commits(self) -> list[str]:
        return [self.start.base, *(line.commit for line in self.every(Iteration) if line.commit)]

    @property
    def usd(self) -> float:
        return round(sum(line.usd or 0.0 for line in self.every(Spend)), 9)

    @property
    def seconds(self) -> float:
        return self.lines[-1].seconds if self.lines else 0.0

    def _keep(self, line: Line, raw: bytes) -> None:
        self.lines.append(line)
        self._head = hashlib.sha256(raw).hexdigest()
