"""The hosts: how far behind each is, and when it was last heard."""

from typing import NamedTuple

from ...store.hosts import Hosts, HostState
from ..status import HostLine, Status, status_of
from .site import Asked, Shown, Site


class Load(NamedTuple):
    """A host's answers on record and those not yet graded, its rows not yet sent, and the answers that it lost."""

    recorded: int
    ungraded: int
    unsent: int
    unrecorded: int


class Member(NamedTuple):
    """`load` is None until the host's first heartbeat."""

    line: HostLine
    state: HostState
    load: Load | None


def own_load(status: Status) -> Load:
    """Read from the files, since the last heartbeat is out of date just when the bus is down."""
    return Load(status.answers, status.ungraded, status.unsent, status.unrecorded)


def _reported_load(line: HostLine, state: HostState) -> Load | None:
    if not (beat := state.heartbeat):
        return None
    ungraded = sum(max(mark.head - mark.graded, 0) for mark in beat.ledgers)
    unsent = sum(max(mark.head - mark.sent, 0) for mark in beat.ledgers + beat.outboxes)
    return Load(line.answers, ungraded, unsent, beat.gauges.get("unrecorded", 0))


def fleet(site: Site, status: Status) -> list[Member]:
    """Troubled hosts first, and retired ones last. Only the central home hears them."""
    states = {state.host: state for state in Hosts(site.home).states()} if status.hosts else {}
    lines = sorted(status.hosts, key=lambda line: (line.retired, not line.problems, line.host))
    return [Member(line, states[line.host], _reported_load(line, states[line.host])) for line in lines]


def hosts(site: Site, _: Asked) -> Shown:
    status = status_of(site.home)
    return {"own": status, "hosts": fleet(site, status)}
