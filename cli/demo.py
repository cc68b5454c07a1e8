"""`onrecord demo`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..rules.errors import BadInput, BusError
from ..rules.marks import marked
from .marking import with_marks
from .render import printable, progress
from .running import run
from .table import print_rows
from .verdicts import print_figures, print_verdict, say

if TYPE_CHECKING:
    from ..consumers.session import Session

_FABRICATIONS_SHOWN = 3
_START_SECONDS = 60


@click.command()
@click.option(
    "--keep", type=click.Path(file_okay=False, path_type=Path), help="Leave the demo's homes in this new folder."
)
def demo(keep: Path | None) -> None:
    """Show the whole job, from answers to a HOLD, a REJECT and a PROMOTE. It needs no model.

    It runs in a scratch home on a private JetStream server, and touches neither your home nor your bus.

    \b
    Example:
      onrecord demo
    """
    if keep and keep.exists() and any(keep.iterdir()):
        raise BadInput(f"{keep} is not empty; give --keep a new folder")
    with _own_environment(), nullcontext(keep) if keep else tempfile.TemporaryDirectory(prefix="onrecord-") as folder:
        run(_show(Path(folder or ".")))
    _heading("Next")
    if keep:
        say(f"Look around with: ONRECORD_HOME={keep / 'real'} onrecord up")
    say("Try your own answers with: onrecord ingest FILE && onrecord table")


@contextmanager
def _own_environment() -> Iterator[None]:
    """The private services inherit the environment, which may name the user's own bus, key or host."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(("NATS_", "ONRECORD_"))}
    try:
        yield
    finally:
        os.environ.update(hidden)


async def _show(folder: Path) -> None:
    from ..consumers.session import session
    from ..store.home import Home

    for name, part in (("real", _show_real), ("simulated", _show_simulated)):
        with Home(folder / name) as home:
            async with session(home) as opened:
                await part(opened)


async def _show_real(session: "Session") -> None:
    from ..loop.demo import recorded
    from ..rules.ruler import shipped_ruler
    from ..store.tables import Tables

    _heading("1. Real answers, graded and counted over JetStream")
    answers = recorded.record_real_answers(session.home)
    say(
        f"{answers} real answers of two SmolLM2-Instruct models to invented records, dated yesterday. The 360M model "
        "behind a persona is serving. The 1.7B model, told to answer only from the record, shadows it."
    )
    await _settle(session)
    click.echo()
    print_rows(Tables(session.home).rows())

    _heading("2. Some fabrications, with the offending span marked")
    for answer, grade in recorded.fabrications(session.home, _FABRICATIONS_SHOWN):
        say(f"Q: {answer.question}")
        click.echo(f"A: {with_marks(marked(answer.answer, grade.evidence, 'answer'))}")
        say(f"{grade.rule}: {shipped_ruler().describe(grade.rule)}", "   ")
        click.echo()

    _heading("3. The gate, asked over the bus, on this real evidence alone", first=True)
    await _ask(session, recorded.CANDIDATE)


async def _show_simulated(session: "Session") -> None:
    from ..loop.demo import simulated

    _heading("4. The gate on SIMULATED evidence")
    rates = ", ".join(f"{name} on {rate:.0%}" for name, rate in simulated.FABRICATION.items())
    say(
        f"A verdict needs more than that, so all evidence from here on is simulated: a back-dated week of "
        f"{simulated.PROMPTS} prompts, the answers to a probe set, and {simulated.OUTCOMES} colony outcomes a build. "
        f"Seeded stand-ins fabricate on a set share of unanswerable prompts: {rates}. "
        "Shadowing, probing, grading, the bus and the gate are the real ones."
    )
    with session.home.lock("import").held(shared=True), progress("Simulating", len(simulated.FABRICATION)) as advance:
        await session.bus()
        await simulated.simulate_week(session.home, advance)
    await _settle(session)
    for build in (simulated.WORSE, simulated.BETTER):
        click.echo()
        await _ask(session, build, explain=build == simulated.BETTER)


async def _settle(session: "Session") -> None:
    if missing := await session.settle():
        raise BusError(f"the demo's services stopped short: {missing}")


async def _ask(session: "Session", candidate: str, explain: bool = False) -> None:
    from ..consumers.gate_client import ask_gate
    from ..store.verdicts import Verdicts

    verdict = await ask_gate(await session.bus(), candidate, start_seconds=_START_SECONDS)
    print_verdict(verdict)
    if explain:
        from ..consumers.standing import replay

        _heading("5. The simulated figures behind that verdict, which only the operator sees (gate --explain)")
        case = Verdicts(session.home).find(verdict.id)
        print_figures(case, replay(case))


def _heading(text: str, first: bool = False) -> None:
    click.secho(printable(text) if first else f"\n{printable(text)}", bold=True)
