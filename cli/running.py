"""How commands run coroutines, open the home, and hand their writes to the bus."""

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .render import note, progress

if TYPE_CHECKING:
    from ..store.home import Home

Result = TypeVar("Result")

wait_option = click.option(
    "--wait",
    type=click.FloatRange(0),
    default=20,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for this home's answers to be counted, once progress has stopped.",
)


def open_home() -> "Home":
    """The home of `ONRECORD_HOME`, closed when the command ends."""
    from ..store.home import Home

    return click.get_current_context().with_resource(Home())


def run(work: Coroutine[Any, Any, Result], *, service: bool = False) -> Result:
    """Run a coroutine. A service logs what it does; any other command, only what goes wrong."""
    import logging

    import uvloop

    from ..consumers.logs import configure_logs

    configure_logs(logging.INFO if service else logging.WARNING)
    return uvloop.run(work)


def deliver(home: "Home") -> None:
    """Publish what a command has just stored. Raises BusError where the bus cannot be reached; nothing is lost."""
    from ..consumers.session import session
    from ..rules.errors import BusError

    async def work() -> str:
        async with session(home) as opened:
            return await opened.deliver()

    try:
        report_missing(run(work()))
    except BusError as error:
        raise BusError(f"{error}. It is stored, and this host's grader will publish it") from None


def settle(home: "Home", wait: float = 20) -> bool:
    """Wait for what this home has recorded to be graded and counted, and say what is missing. True if nothing is."""
    from ..store.backlog import Backlog

    backlog = Backlog(home)
    if (not home.fleet_bus.url or home.lock("aggregator").in_use()) and backlog.is_clear():
        return True
    from ..consumers.session import session

    async def work() -> str:
        async with session(home) as opened:
            with progress("Grading", backlog.ungraded()) as advance:
                return await opened.settle(wait, advance)

    return report_missing(run(work()))


def report_missing(missing: str) -> bool:
    if missing:
        note(f"Still missing: {missing}.")
    return not missing
