"""`onrecord gate`."""

from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from ..rules.errors import BusError, Exit
from .render import note, print_json, progress
from .running import open_home, report_missing, run, wait_option
from .verdicts import heading, print_figures, print_verdict, say

if TYPE_CHECKING:
    from ..bus.gate_messages import Verdict
    from ..store.home import Home

_EXITS = {"PROMOTE": Exit.DONE, "REJECT": Exit.REJECTED, "HOLD": Exit.HOLD}
_PRIVATE_START_SECONDS = 60


@click.command()
@click.argument("candidate", required=False)
@click.option("--serving", metavar="BUILD", help="Compare with this build: a what-if, stored but not published.")
@click.option("--explain", is_flag=True, help="Show the figures and intervals. On the central home only.")
@click.option("--replay", "replay_id", metavar="ID", help="Reach a stored verdict again from its own evidence.")
@click.option("--history", is_flag=True, help="List the latest stored verdicts.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@wait_option
def gate(
    candidate: str | None,
    serving: str | None,
    explain: bool,
    replay_id: str | None,
    history: bool,
    as_json: bool,
    wait: float,
) -> None:
    """Ask whether CANDIDATE may replace the serving build.

    CANDIDATE is a digest or a pinned tag, with +WRAPPER if it has one; by default, the registered candidate.
    The exit is 0 for PROMOTE, 3 for REJECT and 5 for HOLD. No reply is an error. A verdict changes nothing:
    `onrecord builds serve` moves the baseline.

    \b
    Example:
      onrecord gate brain-7b-v2 --explain
    """
    from ..store.builds import current_candidate
    from ..store.facts import Facts
    from ..store.verdicts import Verdicts

    if sum([candidate is not None or serving is not None, replay_id is not None, history]) > 1:
        raise click.UsageError("Give only one of CANDIDATE, --replay and --history.")
    home = open_home()
    if history:
        _print_history(Verdicts(home).history(), as_json)
        return
    if replay_id is not None:
        verdict = Verdicts(home).find(replay_id).verdict
    elif candidate is not None:
        verdict = run(_ask(home, candidate, serving, wait))
    elif registered := current_candidate(Facts(home)):
        verdict = run(_ask(home, registered.build, serving, wait))
    else:
        raise click.UsageError("Name a CANDIDATE, or register one with `onrecord builds candidate`.")

    if not as_json:
        print_verdict(verdict)
    shown: object = verdict
    if explain or replay_id is not None:
        import msgspec

        from ..consumers.standing import replay

        case = Verdicts(home).find(verdict.id)
        decision = replay(case)
        if replay_id is not None:
            note("Replayed: the stored evidence and policy match their hashes, and give this verdict.")
        if explain and as_json:
            shown = msgspec.structs.asdict(verdict) | {"figures": decision, "grounds": case.evidence}
        elif explain:
            print_figures(case, decision)
    if as_json:
        print_json(shown)
    click.get_current_context().exit(_EXITS[verdict.verdict])


async def _ask(home: "Home", candidate: str, serving: str | None, wait: float) -> "Verdict":
    from ..consumers.gate_client import ask_gate
    from ..consumers.session import session
    from ..store.backlog import Backlog

    async with session(home) as opened:
        backlog, complete = Backlog(home), True
        # A home that only asks has nothing to wait for, and its user may have no right to any other subject.
        if opened.private or home.ledger_names() or any(backlog.heads().values()):
            ungraded = backlog.ungraded()
            with progress("Grading", ungraded) if ungraded else nullcontext(lambda _: None) as advance:
                complete = report_missing(await opened.settle(wait, advance))
        start_seconds = _PRIVATE_START_SECONDS if opened.private else min(wait, 3)
        verdict = await ask_gate(await opened.bus(), candidate, serving, start_seconds)
    if verdict.verdict == "PROMOTE" and not complete:
        raise BusError("the gate answered without all of this home's evidence; ask again once that is counted")
    return verdict


def _print_history(verdicts: list["Verdict"], as_json: bool) -> None:
    if as_json:
        print_json(verdicts)
        return
    if not verdicts:
        note("This home holds no verdicts.")
        return
    for verdict in verdicts:
        click.echo(f"{verdict.ts:%Y-%m-%d %H:%M} UTC  {verdict.id}")
        say(heading(verdict) + (f": {', '.join(verdict.reasons)}" if verdict.reasons else ""), "  ")
