"""Make sure that a host of a fleet has heard the fleet's facts before a command relies on them."""

from typing import TYPE_CHECKING

from ..rules.errors import BusError, OnrecordError
from .render import note
from .running import run

if TYPE_CHECKING:
    from ..store.home import Home

_WAIT_SECONDS = 20


def require_fleet_facts(home: "Home") -> None:
    """Refuse where facts are known to be missing. Where the central home cannot be asked, say so and go on."""
    if not home.fleet_bus.url:
        return
    try:
        unheard = run(_unheard(home))
    except BusError as error:
        note(f"Going by the probe sets that this host knows, since the central home could not be asked: {error}.")
        return
    if unheard:
        raise OnrecordError(
            f"{unheard:,} of the fleet's facts, which hold its probe sets and their fingerprints, have not arrived on "
            "this host; they come through its grader, so run `onrecord serve grader` or `onrecord up`"
        )


async def _unheard(home: "Home") -> int:
    import asyncio
    import time

    from ..bus.messages import Progress, ProgressQuery
    from ..consumers.session import session
    from ..store.facts import Facts

    async with session(home) as opened:
        central = await (await opened.bus()).ask("progress.query", ProgressQuery(heads={}), Progress, timeout=5)
    receipts, deadline = Facts(home).receipts, time.monotonic() + _WAIT_SECONDS
    while unheard := receipts.missing(central.registry, central.registry_head):
        if not home.lock("grader").in_use() or time.monotonic() > deadline:
            break
        await asyncio.sleep(0.05)
    return unheard
