"""`onrecord ingest`: record the answers in files, and publish them."""

import signal
import sys
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..producers.files.answers import Reading
from ..producers.files.source import STDIN
from ..rules.errors import BadInput, BusError, Exit, OnrecordError
from ..rules.phrasing import counted
from .file_options import Refusals, file_options, left_out
from .render import note, print_json, progress
from .running import open_home, report_missing, run

if TYPE_CHECKING:
    from ..consumers.session import Session
    from ..producers.ingest import Ingest


@click.command()
@file_options
@click.option("--follow", is_flag=True, help="Go on recording as the files grow or are rotated, until stopped.")
@click.option("--json", "as_json", is_flag=True, help="Print the counts as JSON.")
def ingest(files: tuple[str, ...], reading: Reading, follow: bool, as_json: bool) -> None:
    """Record the answers in files, and publish their ids and hashes.

    It reads what `grade` reads. Repeating it counts nothing twice, with or without ids. A bad row is reported with
    its file and line, the good ones are kept, and the exit code is 1.

    \b
    Example:
      onrecord ingest answers.jsonl
      onrecord ingest --follow /var/log/kannaka/asks.jsonl
    """
    import logging

    from ..consumers.logs import configure_logs
    from ..consumers.session import Session
    from ..producers.ingest import Ingest
    from ..producers.recorder import Publisher

    # Standard input is always read as it arrives.
    follow = follow and files != (STDIN,)
    if follow:
        _check_followed(files)
    configure_logs(logging.WARNING)
    home = open_home()
    session, refusals = Session(home), Refusals(every=follow)
    with closing(Publisher(home)) as publisher, nullcontext(lambda _: None) if follow else progress("Recording") as bar:

        def recorded(rows: int, citizens: set[str]) -> None:
            bar(rows)
            if citizens:
                publisher.announce(citizens)
                # Services that cannot be started must not stop the recording; delivery reports why.
                with suppress(OnrecordError):
                    session.start_services()

        work = Ingest(home, reading, refusals.add, recorded)
        if follow:
            stopped = _until_signalled()
            note(f"Following {', '.join(files)}; Ctrl-C stops.")
            work.follow(files, stopped)
        else:
            work.read(files)
    _print_counts(work, refusals, as_json)
    run(_deliver(session, wanted=not follow and bool(work.new or work.repeated)))
    sys.exit(Exit.ERROR if refusals else Exit.DONE)


def _check_followed(files: tuple[str, ...]) -> None:
    if STDIN in files:
        raise click.UsageError("--follow takes files, or standard input alone.")
    for path in map(Path, files):
        if not path.parent.is_dir():
            raise BadInput(f"{path}: there is no folder {path.parent}")
        if not path.exists():
            note(f"{path} does not exist yet; waiting for it.")
        elif not path.is_file():
            raise BadInput(f"{path}: only a regular file can be followed; a pipe is read as it fills without --follow")


def _until_signalled() -> Callable[[], bool]:
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.append(number))
    return lambda: bool(received)


def _print_counts(work: "Ingest", refusals: Refusals, as_json: bool) -> None:
    if as_json:
        refused = {"bad_rows": refusals.rows, "bad_files": refusals.files}
        print_json({"recorded": work.new, "duplicates": work.repeated, "skipped": work.skipped, **refused})
        return
    repeated = [f"{work.repeated:,} already on record"] if work.repeated else []
    click.echo(
        "; ".join([f"Recorded {counted(work.new, 'answer')}", *repeated, *left_out(work.skipped, refusals)]) + "."
    )


async def _deliver(session: "Session", *, wanted: bool) -> None:
    from ..store.backlog import Backlog

    backlog = Backlog(session.home)
    try:
        if wanted and not (session.private and backlog.is_clear()):
            with progress("Grading", backlog.ungraded()) as advance:
                missing = await session.deliver(advance)
            report_missing(missing)
    except BusError as error:
        raise BusError(f"{error}. The answers are on record, and this host's grader will publish them") from None
    finally:
        await session.close()
