"""`onrecord shadow`."""

import math
from datetime import UTC, date, datetime, time
from functools import partial

import click

from ..producers.paths import ServePath
from ..rules.builds import short_build
from ..rules.errors import BadInput, OnrecordError
from .dates import Day
from .path_options import path_options
from .render import note, progress
from .running import deliver, open_home, run, settle


@click.command()
@path_options
@click.option("--digest", default="", help="With --model: the weights that the tag must stand for.")
@click.option("--wrapper", default="", help="With --model: the label of the wrapper that the candidate is behind.")
@click.option("--once", is_flag=True, help="Ask what is waiting, and stop.")
@click.option("--since", type=Day(), help="Also take older prompts, served from this day on.")
@click.option(
    "--rate",
    type=click.FloatRange(0, min_open=True),
    default=5,
    show_default=True,
    metavar="N",
    help="The most asks a second. They go one at a time.",
)
def shadow(path: ServePath, model: str, digest: str, wrapper: str, once: bool, since: date | None, rate: float) -> None:
    """Put this host's served prompts to a candidate, and record its answers as shadow traffic.

    It starts with the prompts recorded today, goes on where it last stopped, and follows the ledgers until it is
    interrupted. Each answer is dated as the served one. Without --model it follows the candidate of
    `onrecord builds candidate`. It exits with 4 if the tag stands for another digest.

    \b
    Example:
      onrecord shadow --url http://127.0.0.1:11434/v1 --model brain-7b-v2
    """
    from ..bus.connection import until_first
    from ..consumers.services import stop_signal
    from ..probes.recognise import probe_asks
    from ..producers.shadow import Pace, Target, follow_shadow, registered_target, shadow_once

    if not model and (digest or wrapper):
        raise click.UsageError("--digest and --wrapper need --model; a registered candidate brings its own.")
    if math.isnan(rate):
        raise click.UsageError("--rate takes a number of asks a second.")
    home = open_home()
    target = Target(model, digest, wrapper) if model else None
    pace = Pace(rate=rate, since=since and datetime.combine(since, time(), UTC))
    if not once:

        async def follow() -> None:
            await until_first(follow_shadow(home, path, target, lambda: probe_asks(home), pace), stop_signal().wait())

        run(follow(), service=True)
        return

    if not target:
        settle(home)
    if not (target := target or registered_target(home)):
        raise BadInput("no candidate is registered; give --model, or use `onrecord builds candidate TAG`")
    done = run(shadow_once(home, path, target, lambda: probe_asks(home), pace, partial(progress, "Shadowing")))
    click.echo(f"Recorded {done.answered:,} shadow answers of {short_build(done.build)}.")
    if not done.pinned:
        note(f"The gate holds this build until `onrecord builds pin {target.model} DIGEST`.")
    if done.answered:
        deliver(home)
    elif not done.waiting and not since:
        note("No prompt was waiting. --since takes those that were recorded before today.")
    if done.waiting:
        raise OnrecordError(f"{done.waiting:,} prompts are unanswered, and the next run asks them: {done.failure}")
