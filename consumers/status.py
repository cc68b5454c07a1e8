"""A home's state at a glance. It reads files and locks only, so it never waits and starts nothing."""

import sqlite3

import msgspec
from msgspec.structs import replace

from ..rules.builds import short_build
from ..rules.days import now_ms
from ..rules.stability import Stability
from ..store.backlog import Backlog
from ..store.builds import current_candidate, serving_build
from ..store.counts import Counts
from ..store.cycles import Cycles
from ..store.facts import Facts
from ..store.gauges import Gauges
from ..store.home import Home
from ..store.hosts import SILENT_MS, Hosts, HostState
from ..store.journal import outboxes
from ..store.rulers import ruler_in_force
from ..store.stability import stable_week


class HostLine(msgspec.Struct, frozen=True):
    """`problems` maps a code to a sentence."""

    host: str
    seconds_since_heard: int
    answers: int
    lag: int
    retired: bool
    problems: dict[str, str]


class Status(msgspec.Struct, frozen=True, kw_only=True):
    home: str
    host: str
    central: bool
    key_id: str
    ruler: str
    sqlite: str
    bus: str | None
    services: dict[str, bool]
    citizens: int
    answers: int
    ungraded: int
    unsent: int
    unrecorded: int
    poison: int
    serving: str | None
    candidate: str | None
    first_week: Stability | None
    release_in_doubt: bool
    hosts: list[HostLine]


def status_of(home: Home) -> Status:
    facts, central, address = Facts(home), home.settings.central, home.bus_address()
    ledgers = home.ledger_marks()
    marks = ledgers + [journal.mark() for journal in outboxes(home.host_db)]
    cycle = Cycles(home).current()
    registered = current_candidate(facts)
    candidate = registered.build if registered else None
    services = {name: home.lock(name).in_use() for name in home.services}
    states = Hosts(home).states() if central else []
    # A home with a private bus is silent between commands by design.
    resting = address is None and not services["grader"]
    backlog = Backlog(home)
    if resting and backlog.is_clear():
        # Its last heartbeat may have gone out before the last grade did.
        states = [replace(state, lag=0) if state.host == home.host else state for state in states]
    return Status(
        home=str(home.path),
        host=home.host,
        central=central,
        key_id=home.key.id,
        ruler=ruler_in_force(facts).id,
        sqlite=sqlite3.sqlite_version,
        bus=repr(address) if address else None,
        services=services,
        citizens=len(ledgers),
        answers=sum(mark.head for mark in ledgers),
        ungraded=backlog.ungraded(),
        unsent=sum(mark.head - mark.sent for mark in marks),
        unrecorded=Gauges(home).all().get("unrecorded", 0),
        poison=facts.receipts.poison_count() + (Counts(home).receipts.poison_count() if central else 0),
        serving=serving_build(facts),
        candidate=candidate,
        first_week=stable_week(home) if central else None,
        release_in_doubt=bool(cycle and cycle.release in ("started", "failed")),
        hosts=[_host_line(state, candidate, resting and state.host == home.host) for state in states],
    )


def _host_line(state: HostState, candidate: str | None, resting: bool) -> HostLine:
    problems: dict[str, str] = {problem.code: problem.detail for problem in state.problems}
    if resting:
        problems.pop("host_silent", None)
    gauges = state.heartbeat.gauges if state.heartbeat else {}
    answers = sum(mark.head for mark in state.heartbeat.ledgers) if state.heartbeat else 0
    idle_ms = state.heartbeat.ts_ms - gauges.get(f"shadowing:{candidate}", 0) if state.heartbeat else 0
    if candidate and answers and not state.retired and idle_ms > SILENT_MS:
        problems["not_shadowing"] = f"is not shadowing {short_build(candidate)}; run `onrecord shadow` there"
    if unrecorded := gauges.get("unrecorded"):
        problems["unrecorded"] = f"has served {unrecorded:,} answers that its proxy could not record"
    return HostLine(state.host, max(now_ms() - state.heard_ms, 0) // 1000, answers, state.lag, state.retired, problems)
