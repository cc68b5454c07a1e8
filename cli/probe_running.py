"""`onrecord probe run` and `onrecord probe admit`."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ..producers.paths import ServePath
from ..rules.days import now_ms
from ..rules.errors import BusError, Exit
from ..rules.fitness import fitness
from .fleet_facts import require_fleet_facts
from .path_options import path_options
from .probe_results import json_option, print_score
from .render import note, progress
from .running import deliver, open_home, run

_EXITS = {"FIT": Exit.DONE, "NOT FIT": Exit.REJECTED, "UNDECIDED": Exit.HOLD}
# Shorter waits pass unremarked.
_NOTABLE_WAIT_SECONDS = 4

set_argument = click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))


def _temperatures(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> tuple[float, ...]:
    try:
        return tuple(float(each) for listed in given for each in listed.split(","))
    except ValueError:
        raise click.BadParameter("give a number, such as 0.2, or several with commas between them") from None


def _run_options(function: Callable[..., None]) -> Callable[..., None]:
    options = (
        set_argument,
        path_options,
        click.option("--digest", default="", help="The weights' digest.  [default: the tag's pin]"),
        click.option("--wrapper", default="", help="A label for the wrapper, which makes it another build."),
        click.option(
            "--temperature",
            "temperatures",
            metavar="T",
            multiple=True,
            callback=_temperatures,
            help="Repeat it for more than one.  [default: 0.2]",
        ),
        click.option("--samples", type=click.IntRange(1), default=3, show_default=True, help="For each temperature."),
        click.option("--concurrency", type=click.IntRange(1, 64), default=4, show_default=True, help="Asks at a time."),
        click.option(
            "--timeout",
            type=click.FloatRange(0, min_open=True),
            default=330,
            show_default=True,
            metavar="SECONDS",
            help="For one attempt at one ask.",
        ),
        json_option,
    )
    for option in reversed(options):
        function = option(function)
    return function


@click.command("run")
@_run_options
@click.option(
    "--arm",
    type=click.Choice(["serve", "bare"]),
    default="serve",
    show_default=True,
    help="Only `serve` counts for the gate. With --url, `bare` sends a neutral system prompt.",
)
def run_(**options: Any) -> None:
    """Put a registered set to a model, and score it. Exits 0 if FIT, 3 if NOT FIT, 5 if undecided.

    A file that differs from its registered hash is refused with exit 4. A broken run has no score; the same command
    resumes it.

    \b
    Example:
      onrecord probe run private.json --url http://127.0.0.1:11434/v1 --model brain-7b
      onrecord probe run private.json --kannaka prime --model brain-7b
    """
    _probe(admission=False, **options)


@click.command()
@_run_options
def admit(**options: Any) -> None:
    """Admit a serve path only if it is FIT on a registered set that has never been run. This spends the set.

    \b
    Example:
      onrecord probe admit fresh.json --kannaka prime --model brain-7b
    """
    _probe(admission=True, **options)


def _probe(
    *, file: Path, path: ServePath, model: str, concurrency: int, timeout: float, as_json: bool, **planned: Any
) -> None:
    from ..probes.harness import Incomplete, Plan, run_probe, temperatures_of
    from ..probes.sets import read_set
    from ..producers.client import Patience
    from ..store.facts import Facts

    if not model:
        raise click.UsageError("Name the model that answers with --model, so that the score belongs to a build.")
    probe_set, home, plan = read_set(file), open_home(), Plan(path=path, tag=model, **planned)
    require_fleet_facts(home)
    if not plan.digest and not Facts(home).pins().digest(model, home.host, now_ms()):
        note(f"{model} is not pinned. The gate leaves this run out until `onrecord builds pin {model} DIGEST`.")

    def say_wait(seconds: float) -> None:
        if seconds >= _NOTABLE_WAIT_SECONDS:
            note(f"Rate limited; asking again in {seconds:.0f} seconds.")

    try:
        with progress("Asking", len(probe_set.items) * plan.samples * len(temperatures_of(plan))) as advance:
            score = run(
                run_probe(
                    home,
                    probe_set,
                    plan,
                    concurrency=concurrency,
                    patience=Patience(timeout=timeout),
                    on_samples=advance,
                    on_wait=say_wait,
                )
            )
    except Incomplete:
        # The fleet must learn that the set is no longer fresh.
        if home.fleet_bus.url:
            with suppress(BusError):
                deliver(home)
        raise
    print_score(home, score, as_json)
    deliver(home)
    click.get_current_context().exit(_EXITS[fitness(score.items).standing])
