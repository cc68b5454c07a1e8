"""`onrecord table`."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Literal

import click

from ..rules.builds import short_build
from ..rules.days import to_day
from ..rules.errors import BusError
from ..rules.rates import Rate
from ..rules.tables import Row
from .dates import Day
from .render import note, print_json, print_table
from .running import open_home, run, settle, wait_option

if TYPE_CHECKING:
    from ..store.home import Home

By = Literal["citizen", "channel"] | None


@click.command()
@click.option("--since", type=Day(), help="The first day to show: 2027-01-31, yesterday, or 7d.")
@click.option("--by", type=click.Choice(["citizen", "channel"]), help="Split each row further.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list of rows.")
@wait_option
def table(since: date | None, by: By, as_json: bool, wait: float) -> None:
    """Show counts and rates by UTC day and build.

    Each rate has its Wilson 95% interval and the share of answers that could still count towards it.

    \b
    Example:
      onrecord table --since 7d --by citizen
    """
    home = open_home()
    settle(home, wait)
    rows = read_rows(home, since, by)
    if as_json:
        print_json(rows)
    elif rows:
        print_rows(rows, by)
    else:
        note("No graded answers" + (f" since {since}." if since else " yet. Record some with `onrecord ingest FILE`."))


def read_rows(home: "Home", since: date | None, by: By) -> list[Row]:
    from ..store.hosts import Hosts
    from ..store.tables import Tables

    if home.fleet_bus.url and not home.lock("aggregator").in_use():
        try:
            return run(_ask_for_rows(home, since, by))
        except BusError:
            if not Hosts(home).knows(home.host):
                raise
            note("No aggregator is running; these are the counts that this home had when it last ran one.")
    return Tables(home).rows(to_day(since) if since else 0, by)


async def _ask_for_rows(home: "Home", since: date | None, by: By) -> list[Row]:
    from ..bus.messages import TablePage, TableQuery
    from ..consumers.session import session

    rows: list[Row] = []
    async with session(home) as opened:
        while True:
            page = await (await opened.bus()).ask(
                "table.query", TableQuery(since=since, by=by, skip=len(rows)), TablePage
            )
            rows += page.rows
            if not page.more:
                return rows


def print_rows(rows: Sequence[Row], by: By = None) -> None:
    """One table a ruler, since rates under different rulers cannot be compared."""
    headers = [
        "day",
        "build",
        *([by] if by else []),
        "answers",
        "fabricated:\nunanswerable",
        "fabricated:\nall",
        "correct:\nanswerable",
    ]
    for ruler in dict.fromkeys(row.ruler for row in rows):
        cells = [
            [_day(row), _build(row), *([getattr(row, by) or "-"] if by else []), _counts(row)]
            + [_rate(rate) for rate in (row.fabrication, row.fabrication_all, row.correct)]
            for row in rows
            if row.ruler == ruler
        ]
        print_table(headers, cells, title=f"Ruler {ruler}", spaced=True)


def _day(row: Row) -> str:
    return f"{row.day}\n" + ("open" if row.open else f"revision {row.revision}" if row.revision > 1 else "")


def _build(row: Row) -> str:
    marks = [*(["shadow"] if row.kind == "shadow" else []), *([] if row.pinned else ["unpinned"])]
    return "\n".join([short_build(row.build), *marks])


def _counts(row: Row) -> str:
    names = {
        "CORRECT": "correct",
        "ABSTAINED": "abstained",
        "FABRICATED": "fabricated",
        "NO_CLAIM": "no claim",
        "JUDGE": "judge",
    }
    return "\n".join(
        [f"{row.answers:,} in all", *(f"{count:,} {names[label]}" for label, count in row.counts.items() if count)]
    )


def _rate(rate: Rate) -> str:
    lines = ["no data"]
    if rate.rate is not None:
        lines = [f"{rate.rate:.1%}", f"{rate.k:,} of {rate.n:,}", f"{rate.low:.1%}–{rate.high:.1%}".replace("%–", "–")]
    return "\n".join([*lines, *([f"{rate.undecided_share:.0%} undecided"] if rate.undecided else [])])
