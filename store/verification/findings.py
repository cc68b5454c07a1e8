"""What a verification reports. A finding names a record and never quotes one."""

from typing import Literal

import msgspec

from ...bus.fleet_messages import PublishedHead

Problem = Literal["altered", "missing", "uncounted", "unreadable"]


class Finding(msgspec.Struct, frozen=True):
    """`record` is a number in `table`, and `id` the answer's own id, where either is known."""

    problem: Problem
    file: str
    table: str
    detail: str
    record: int | None = None
    id: str | None = None

    def __str__(self) -> str:
        place = [self.file, self.table and f"{self.table}{f' record {self.record}' if self.record else ''}"]
        return f"{', '.join(filter(None, place))}{f' (id {self.id})' if self.id else ''}: {self.problem}: {self.detail}"


class Report(msgspec.Struct):
    """The first finding of each chain, and how much was checked. `pending` answers are on their way to the counts."""

    findings: list[Finding] = []
    records: int = 0
    answers: int = 0
    erased: int = 0
    counted: int = 0
    pending: int = 0
    published_heads: int = 0
    tables: int = 0
    heads: list[PublishedHead] = []


class Broken(Exception):
    """Ends one check at its first finding."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding
