"""`onrecord forget`."""

from datetime import date
from typing import TYPE_CHECKING

import click

from ..rules.days import DAY_MS, to_day
from ..rules.errors import BusError
from .dates import Day
from .render import note, print_json, progress
from .running import open_home, settle, wait_option

if TYPE_CHECKING:
    from ..store.home import Home


@click.command()
@click.option("--answer", "ids", multiple=True, metavar="ID", help="This answer. May be repeated.")
@click.option("--citizen", "citizens", multiple=True, metavar="NAME", help="This citizen's answers. May be repeated.")
@click.option("--before", type=Day(), help="Answers dated before this UTC day; 90d means older than 90 days.")
@click.option("--probe-run", "runs", multiple=True, metavar="ID", help="This probe run's samples.")
@click.option("--dry-run", is_flag=True, help="Count what would be erased, and erase nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@wait_option
def forget(
    ids: tuple[str, ...],
    citizens: tuple[str, ...],
    before: date | None,
    runs: tuple[str, ...],
    dry_run: bool,
    as_json: bool,
    wait: float,
) -> None:
    """Erase text for good, by answer, citizen or age.

    The question, context, answer and stored request go, with their shadow copies, from this host's files, their free
    pages and their logs. Ids, hashes, grades, counts and chains stand. An answer must meet every option given;
    --before alone also erases older probe runs' samples. Backups and exported files keep their copies.

    \b
    Example:
      onrecord forget --citizen ada --before 90d
    """
    from ..store import forgetting

    if not (ids or citizens or before or runs):
        raise click.UsageError("Say what to erase, with --answer, --citizen, --before or --probe-run.")
    before_ms = to_day(before) * DAY_MS if before else None
    selection = forgetting.Selection(ids=ids, citizens=citizens, before_ms=before_ms, runs=runs)
    home = open_home()
    if not dry_run:
        _grade_first(home, wait)
    with progress("Erasing", len(home.ledger_names())) as advance:
        done = forgetting.forget(home, selection, dry_run=dry_run, on_ledger=advance)
    if as_json:
        print_json(done)
        return
    click.echo(
        f"{'Would erase' if dry_run else 'Erased'}: answers {done.answers:,}, shadow copies {done.shadow_copies:,},"
        f" probe samples {done.probe_samples:,}."
        + (f" Erased before: {done.already_erased:,}." if done.already_erased else "")
    )


def _grade_first(home: "Home", wait: float) -> None:
    """An answer erased before it is graded could only be counted as JUDGE. Erasure never depends on the bus, though."""
    from ..store.backlog import Backlog

    if backlog := Backlog(home).ungraded():
        try:
            settle(home, wait)
        except BusError as error:
            note(f"{error}. Of {backlog:,} answers that wait for a grade, those erased now will count as JUDGE.")
