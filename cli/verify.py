"""`onrecord verify`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from ..rules.errors import BusError, Exit, StoreError
from .render import note, print_json, printable, progress
from .running import open_home, run

if TYPE_CHECKING:
    from ..store.home import Home
    from ..store.verification.findings import Report
    from ..store.witness import Witness


@click.command()
@click.option("--offline", is_flag=True, help="On a host of a fleet, leave out what needs the central home.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the head of every chain.")
def verify(offline: bool, as_json: bool) -> None:
    """Check that no record was altered or removed.

    It follows every hash chain, holds each text against its hash and each chain against its published head, and
    traces each answer through its grade to the counts and the stored tables. It names the first altered or missing
    record of each chain, and then exits with 4. The home may be in use.

    \b
    Example:
      onrecord verify
    """
    import msgspec

    from ..store.verification.home import verify_home

    home = open_home()
    witness = _own_witness(home)
    with progress("Verifying", len(home.ledger_names())) as advance:
        if witness or not home.fleet_bus.url:
            report = verify_home(home, witness, advance)
        elif offline:
            report = verify_home(home, None, advance)
            note("The published heads and the central counts were not checked.")
        else:
            report = run(_verify_by_bus(home, advance))
    if as_json:
        print_json({"intact": not report.findings, **msgspec.structs.asdict(report)})
    else:
        click.echo(printable("\n".join(map(str, report.findings)) or _summary(report)))
    click.get_current_context().exit(Exit.FROZEN if report.findings else Exit.DONE)


def _own_witness(home: "Home") -> "Witness | None":
    from ..store.witness import CentralWitness

    try:
        witness = CentralWitness(home)
        return witness if not home.fleet_bus.url or (home.settings.central and witness.knows(home.host)) else None
    except StoreError:
        # The verification names the file.
        return None


async def _verify_by_bus(home: "Home", advance: Callable[[float], None]) -> "Report":
    import asyncio

    from ..consumers.audit import RemoteWitness
    from ..consumers.session import session
    from ..store.verification.home import verify_home

    try:
        async with session(home) as opened:
            return await asyncio.to_thread(verify_home, home, RemoteWitness(await opened.bus()), advance)
    except BusError as error:
        raise BusError(f"{error}. With --offline, the home is checked against itself alone") from None


def _summary(report: "Report") -> str:
    figures = {
        "chained records": report.records,
        "answers": report.answers,
        "answers that match the counts": report.counted,
        "answers not counted yet": report.pending,
        "texts erased by `forget`": report.erased,
        "chains that match a published head": report.published_heads,
        "stored tables": report.tables,
    }
    return "\n".join(["Intact: nothing is altered or missing.", *(f"{n:>12,}  {what}" for what, n in figures.items())])
