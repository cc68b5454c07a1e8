"""What the central home has seen of a host, for `verify` to hold the host's own records against."""

import zlib
from functools import lru_cache
from typing import Protocol

from ..bus.fleet_messages import Counted, CountsPage, CountsQuery, Marks, MarksQuery, PublishedHead
from ..rules.days import DAY_MS
from .counts import Counts
from .home import Home
from .hosts import Hosts

# A page stays under the bus's megabyte.
MOST_COUNTED = 8_000

# The answers are keyed by day first, so step from each day to the next rather than scan them.
_COUNTED = f"""
    WITH RECURSIVE days (day) AS (
        SELECT min(day) FROM answers UNION ALL
        SELECT (SELECT min(day) FROM answers WHERE day > days.day) FROM days WHERE day IS NOT NULL
    )
    SELECT a.series, a.seq, a.day * {DAY_MS} + a.ms, lower(hex(a.prompt)), a.label, a.answerable, a.regrade_label,
        a.regrade_answerable
    FROM json_each(?) s CROSS JOIN days CROSS JOIN answers a
    ON a.day = days.day AND a.series = s.value AND a.seq BETWEEN ? AND ? LIMIT {MOST_COUNTED}
"""


class Witness(Protocol):
    def marks(self, query: MarksQuery, /) -> Marks: ...

    def counts(self, query: CountsQuery, /) -> CountsPage: ...


@lru_cache(4096)
def series_checksum(*names: str) -> int:
    """Of kind, tag, digest, wrapper, key id, citizen and channel."""
    return zlib.crc32("\0".join(names).encode())


class CentralWitness:
    def __init__(self, home: Home) -> None:
        self._counts, self._hosts = Counts(home), Hosts(home)

    def knows(self, host: str) -> bool:
        return bool(self._hosts.db.rows("SELECT 1 FROM roster WHERE host = ?", (host,)))

    def marks(self, query: MarksQuery) -> Marks:
        heads = self._hosts.db.rows("SELECT outbox, name, head, chain FROM marks WHERE host = ?", (query.host,))
        counted = self._counts.receipts.unbroken().get(query.grades, 0)
        return Marks(heads=[PublishedHead(*head) for head in heads], counted=counted)

    def counts(self, query: CountsQuery) -> CountsPage:
        with self._counts.db.read() as connection:
            found = connection.execute(
                "SELECT id, ruler, kind, tag, digest, wrapper, key_id, citizen, channel FROM series"
                " WHERE host = ? AND ledger = ?",
                (query.host, query.ledger),
            )
            names = {series: (ruler, series_checksum(*rest)) for series, ruler, *rest in found}
            rows = connection.execute(_COUNTED, (str(list(names)), query.first, query.last))
            return CountsPage(answers=[Counted(seq, *names[series], *rest) for series, seq, *rest in rows])
