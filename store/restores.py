"""What the central home does about a host that went back to a backup, whose ledgers will use their numbers again."""

from collections.abc import Sequence

from ..bus.fleet_messages import HomeRestored, LossAccepted
from ..bus.messages import Batch, GradeEvent
from ..rules.errors import BadInput
from .counts import Counts
from .facts import Facts, Registry
from .home import Home
from .hosts import Hosts

_MIGRATIONS = ("CREATE TABLE superseded (host TEXT, outbox TEXT, PRIMARY KEY (host, outbox)) WITHOUT ROWID",)


class Restores:
    """The ledgers are the truth, so the host's counts are dropped and made again from what it holds now."""

    def __init__(self, home: Home, counts: Counts) -> None:
        self._counts, self._registry, self._hosts = counts, Registry(home), Hosts(home)
        counts.db.migrate("superseded", _MIGRATIONS)

    def count(self, batches: Sequence[Batch[GradeEvent]]) -> None:
        """Add grades, except those that a stream still holds from before a restore."""
        with self._counts.db.write() as connection:
            superseded = set(connection.execute("SELECT host, outbox FROM superseded"))
            self._counts.add([batch for batch in batches if (batch.host, batch.outbox) not in superseded])

    def follow(self) -> None:
        """Apply each restore in the registry that these counts have not seen."""
        history: dict[str, list[HomeRestored]] = {}
        for stated in self._registry.stated(HomeRestored):
            history.setdefault(stated.host, []).append(stated.fact)
        for host, restores in history.items():
            self.apply(host, restores)

    def apply(self, host: str, restores: Sequence[HomeRestored]) -> None:
        latest = restores[-1].outboxes
        current = {outbox.now for outbox in latest}
        # One backup may be restored twice, so the ids that earlier restores gave out are superseded too.
        old = {name for restore in restores for each in restore.outboxes for name in (each.was, each.now)} - current
        seen = self._counts.db.rows("SELECT outbox FROM superseded WHERE host = ?", (host,))
        if old <= {outbox for (outbox,) in seen}:
            return
        with self._hosts.db.write() as connection:
            rows = [(host, name, outbox.name, outbox.head) for name in old for outbox in latest]
            connection.executemany("DELETE FROM marks WHERE (host, outbox, name) = (?, ?, ?) AND head <= ?", rows)
            connection.executemany("UPDATE marks SET cut = 1 WHERE host = ? AND outbox = ?", [row[:2] for row in rows])
        with self._counts.db.write() as connection:
            own = "series IN (SELECT id FROM series WHERE host = ?)"
            self._counts.touch({day for (day,) in connection.execute(f"SELECT day FROM cells WHERE {own}", (host,))})
            connection.execute(
                f"DELETE FROM answers WHERE (day, series) IN (SELECT day, series FROM cells WHERE {own})", (host,)
            )
            connection.execute(f"DELETE FROM cells WHERE {own}", (host,))
            # What came early from the new outbox went with the rest; without its receipts it is asked for again.
            connection.executemany("DELETE FROM received WHERE outbox = ?", [(name,) for name in old | current])
            connection.executemany("INSERT OR IGNORE INTO superseded VALUES (?, ?)", [(host, name) for name in old])


def accept_loss(home: Home, host: str) -> LossAccepted:
    """Clear a restored host's `tail_cut`, and put on record what was given up."""
    hosts, registry = Hosts(home), Registry(home)
    cut = hosts.db.rows("SELECT name, max(head) FROM marks WHERE host = ? AND cut GROUP BY name", (host,))
    if not cut:
        raise BadInput(f"host {host!r} has no cut tail here; `onrecord status` on the central home lists the hosts")
    restored = max((each.ts_ms for each in registry.stated(HomeRestored) if each.host == host), default=0)
    accepted = max((each.ts_ms for each in registry.stated(LossAccepted) if each.fact.host == host), default=0)
    # An outbox that is cut and still in use went back after the last restore.
    in_use = [mark.outbox for state in hosts.states() if state.heartbeat for mark in state.heartbeat.outboxes]
    cut_ids = {outbox for (outbox,) in hosts.db.rows("SELECT outbox FROM marks WHERE host = ? AND cut", (host,))}
    if restored <= accepted or cut_ids.intersection(in_use):
        raise BadInput(
            f"host {host} lost records and has reported no restore since, so its new answers could be counted in place"
            " of old ones. Stop its services, run `onrecord backup --restore FOLDER` there (FOLDER may be its own"
            " home), and start them again"
        )
    Facts(home).state(fact := LossAccepted(host, dict(cut)))
    with hosts.db.write() as connection:
        connection.execute("DELETE FROM marks WHERE host = ? AND cut", (host,))
    return fact
