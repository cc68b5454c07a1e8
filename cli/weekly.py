"""`onrecord weekly`."""

import asyncio
import signal
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..rules.errors import BadInput, Exit, OnrecordError
from .render import note, print_json, print_table
from .running import open_home, run, settle
from .verdicts import print_verdict, say

if TYPE_CHECKING:
    from ..loop.weekly.desk import Desk
    from ..loop.weekly.run import Order, Outcome


@click.command()
@click.argument("config", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Run nothing; name the source of each step and evaluator, or its lack.")
@click.option("--released", is_flag=True, help="A release was in doubt, and the candidate is in service.")
@click.option("--not-released", is_flag=True, help="A release was in doubt, and did not happen: try it again.")
@click.option("--abandon", is_flag=True, help="Give up the cycle under way, and retire its candidate.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def weekly(
    config: Path | None, dry_run: bool, released: bool, not_released: bool, abandon: bool, as_json: bool
) -> None:
    """Take the cycle of training, trial and release as far as it can go. Run it daily.

    It exports a corpus, has your commands train and stage a candidate, probes it, waits for a week of shadow
    traffic and a regrade, asks the gate, and on PROMOTE runs your release command, once. CONFIG is by default
    weekly.toml in the home. The exit is 0 after a release, 3 if the candidate is rejected or retired, and 5 while
    the cycle waits.

    \b
    Example:
      onrecord weekly weekly.toml --dry-run
    """
    from ..loop.weekly.config import read_config
    from ..loop.weekly.desk import Desk

    if dry_run + released + not_released + abandon > 1:
        raise click.UsageError("Give only one of --dry-run, --released, --not-released and --abandon.")
    home = open_home()
    if not (config := config or home.path / "weekly.toml").exists() and not dry_run:
        raise BadInput(f"there is no {config}; name a configuration file, or see what one needs with --dry-run")
    desk = Desk(home, read_config(config if config.exists() else None), config.parent, note)
    if dry_run:
        click.get_current_context().exit(_dry_run(desk, as_json))
    order = "released" if released else "not-released" if not_released else "abandon" if abandon else None
    outcome = run(_until_terminated(desk, order))
    if as_json:
        print_json(outcome)
    else:
        _print_outcome(outcome)
    click.get_current_context().exit(outcome.exit_code)


async def _until_terminated(desk: "Desk", order: "Order | None") -> "Outcome":
    """SIGTERM ends the run as Ctrl-C does, taking the operator's command with it."""
    from ..loop.weekly.run import run_weekly

    work = asyncio.create_task(run_weekly(desk, order))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, work.cancel)
    try:
        return await work
    except asyncio.CancelledError:
        raise OnrecordError("stopped; `onrecord weekly` goes on from this step") from None


def _print_outcome(outcome: "Outcome") -> None:
    if outcome.verdict:
        print_verdict(outcome.verdict)
    if outcome.alarm:
        say(f"ALARM: {outcome.alarm}")
    cycle = f"Cycle {outcome.cycle}" if outcome.cycle else "Training"
    say(f"{cycle} {'waits' if outcome.state == 'waiting' else 'has ended'}. {outcome.message}")
    if outcome.report:
        click.echo(f"Report: {outcome.report}")


def _dry_run(desk: "Desk", as_json: bool) -> Exit:
    from ..loop.weekly.run import require_central
    from ..loop.weekly.sources import next_step, sources
    from ..store.stability import stable_week

    require_central(desk.home)
    settle(desk.home)
    found, week, step = sources(desk), stable_week(desk.home), next_step(desk)
    if as_json:
        print_json({"sources": found, "stability": week, "next": step})
    else:
        print_table(["step or evaluator", "source"], [(each.name, _shown(each.found, each.detail)) for each in found])
        click.echo()
        say(f"{week.message} Next: {step}.")
    return Exit.HOLD if any(not each.found for each in found) else Exit.DONE


def _shown(found: bool, detail: str) -> str:
    return textwrap.shorten(detail, 100, placeholder=" …") if found else f"NO SOURCE: {detail}"
