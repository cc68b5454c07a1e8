"""On the central home: the counted answers against their sums, the gate's evidence and the stored tables."""

import sqlite3
from collections import Counter

from ...rules.days import to_date, today
from ..counts import JUDGE, OPEN, PACKED, Counts
from ..facts import Registry
from ..home import Home
from ..hosts import Hosts
from ..tables import Tables
from .findings import Broken, Finding, Report

_SERIES = "host, kind, tag, digest, wrapper, key_id, ruler"
_RECOUNT = f"""
    SELECT series, iif(regrade_label = {JUDGE}, label, regrade_label),
        iif(regrade_answerable = {OPEN}, answerable, regrade_answerable), count(*)
    FROM answers WHERE day = ? GROUP BY 1, 2, 3
"""


class CentralCheck:
    def __init__(self, home: Home, report: Report) -> None:
        self._report, self._hosts = report, Hosts(home)
        self._counts, self._tables, self._registry = Counts(home), Tables(home), Registry(home)

    def check_registry(self) -> None:
        """Hosts report how many of the fleet's facts they hold, which makes them witnesses to the registry's head."""
        beats = [state.heartbeat for state in self._hosts.states() if state.heartbeat]
        mark = self._registry.journal.mark()
        for beat in beats:
            if (held := beat.registries.get(mark.outbox, 0)) > mark.head:
                detail = f"the chain ends at {mark.head:,}, but host {beat.host} holds {held:,}"
                raise Broken(Finding("missing", "central.db", "registry", detail, mark.head + 1))

    def check_days(self) -> None:
        stored = self._tables.journal.db.rows("SELECT DISTINCT day FROM tables")
        counted = self._counts.db.rows("SELECT DISTINCT day FROM answers")
        for day in sorted({*self._counts.days(), *(day for (day,) in stored + counted)}):
            if self._fault(day):
                # The day may have changed between two reads, so look again with the counts held still.
                with self._counts.db.write():
                    if finding := self._fault(day):
                        raise Broken(finding)
        self._report.tables = len(stored)

    def _fault(self, day: int) -> Finding | None:
        date = to_date(day)
        with self._counts.db.read() as connection:
            cells = connection.execute("SELECT series, label, answerable, n FROM cells WHERE day = ? AND n", (day,))
            if set(cells) != set(connection.execute(_RECOUNT, (day,))):
                return Finding("altered", "counts.db", "cells", f"the sums of {date} differ from its answers")
            if day >= today() or connection.execute("SELECT 1 FROM changed_days WHERE day = ?", (day,)).fetchone():
                return None
            if _packed_sums(connection, day) != _answer_sums(connection, day):
                return Finding("altered", "counts.db", "packed", f"the gate's copy of {date} differs from its answers")
        if not (table := self._tables.stored(day, day).get(day)):
            return Finding("missing", "central.db", "tables", f"the table of {date} was stored, but is gone")
        if table.rows != self._counts.rows(day, self._registry.pins(), table.revision):
            detail = f"revision {table.revision} of {date} differs from the counts; if counts.db is new, let it fill"
            return Finding("uncounted", "central.db", "tables", detail)
        return None


def _packed_sums(connection: sqlite3.Connection, day: int) -> Counter[tuple[str, ...]]:
    """A sum of hashes compares two collections in any order, without holding either."""
    sums: Counter[tuple[str, ...]] = Counter()
    for *names, answers in connection.execute(f"SELECT {_SERIES}, answers FROM packed WHERE day = ?", (day,)):
        whole = len(answers) % PACKED.size == 0
        sums[tuple(names)] += sum(map(hash, PACKED.iter_unpack(answers))) if whole else 1
    return sums


def _answer_sums(connection: sqlite3.Connection, day: int) -> Counter[tuple[str, ...]]:
    sums: Counter[tuple[str, ...]] = Counter()
    sql = f"SELECT DISTINCT id, {_SERIES} FROM cells JOIN series ON id = series WHERE day = ?"
    for series, *names in connection.execute(sql, (day,)).fetchall():
        answers = connection.execute(
            "SELECT prompt, ms, label, answerable, regrade_label, regrade_answerable, regrade_n > 0"
            " FROM answers WHERE day = ? AND series = ?",
            (day, series),
        )
        sums[tuple(names)] += sum(map(hash, answers))
    return sums
