"""`onrecord loop`: the agent loop, and its ruler alone."""

import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from ..rules.errors import Exit
from .render import note, print_json, print_table, printable
from .running import open_home

_config = click.argument("config", type=click.Path(dir_okay=False, path_type=Path), default="loop.toml")
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


@click.group()
def loop() -> None:
    """Let a coding agent improve a repository, judged on rows that it cannot see.

    \b
    Example:
      onrecord loop init && git add . && git commit -m "Add a loop"
      onrecord loop run loop.toml
    """


def _words(_context: click.Context, _option: click.Parameter, line: str | None) -> list[str]:
    try:
        return shlex.split(line or "")
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@loop.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--agent", metavar="COMMAND", callback=_words, help="The agent; by default, Claude Code in print mode.")
@click.option("--run", metavar="COMMAND", callback=_words, help="What answers the rows; by default, a sample program.")
@click.option("--may-edit", metavar="PATH", multiple=True, help="A file, folder or pattern that the agent may change.")
@click.option("--pool", metavar="FILE", help="Rows for A and B; by default, sample rows.")
@click.option("--gold", metavar="FILE", help="Rows for C.")
@click.option("--metric", type=click.Choice(["accuracy", "macro_f1", "grounded"]), default="accuracy")
def init(
    folder: Path,
    agent: list[str],
    run: list[str],
    may_edit: tuple[str, ...],
    pool: str | None,
    gold: str | None,
    metric: str,
) -> None:
    """Write loop.toml and PROMPT.md in FOLDER, with a sample task for whatever is not given.

    Paths are relative to FOLDER.

    \b
    Example:
      onrecord loop init --run "python3 classify.py" --may-edit prompt.txt \\
        --pool ../data/pool.jsonl --gold ../data/gold.jsonl
    """
    from ..loop.agent.scaffold import AGENT, scaffold

    if bool(pool) != bool(gold):
        raise click.UsageError("give both --pool and --gold, or neither")
    data = (pool, gold) if pool and gold else None
    for path in scaffold(folder, agent=agent or AGENT, run=run, metric=metric, data=data, may_edit=may_edit):
        click.echo(f"Wrote {path}")
    click.echo(f"Commit them, then: onrecord loop run {shlex.quote(str(folder / 'loop.toml'))}")


@loop.command()
@_config
@click.option("--fresh", is_flag=True, help="Close an interrupted run and start anew, instead of resuming it.")
@click.option("--push", is_flag=True, help="Push the loop's own branch at the end, if it has commits.")
@_json
def run(config: Path, fresh: bool, push: bool, as_json: bool) -> None:
    """Run the agent on a branch of its own, keeping each edit that does not lower the hidden split.

    An interrupted run is resumed. Exits with 4 if the prompt, configuration, metric or data changed.

    \b
    Example:
      onrecord loop run loop.toml --json
    """
    from ..loop.agent.outcome import HEADERS
    from ..loop.agent.runner import run_loop

    with _interruptible():
        outcome = run_loop(config, open_home().path, note, fresh=fresh, push=push)
    if as_json:
        print_json(outcome)
        for warning in outcome.warnings:
            note(warning)
    else:
        print_table(HEADERS, outcome.table(), title=f"{outcome.run}, by {outcome.metric}")
        pushed = [f"Pushed to {outcome.pushed}."] if outcome.pushed else []
        files = [f"Ledger   {outcome.ledger}", f"Summary  {outcome.summary}", f"Chart    {outcome.chart}"]
        click.echo(printable("\n".join(["", *outcome.sentences(), *pushed, *outcome.warnings, "", *files])))
    if outcome.push_error:
        note(f"onrecord: the run is published, but its branch was not pushed: {outcome.push_error}")
        sys.exit(Exit.ERROR)
    if outcome.stopped == "ruler_changed":
        note(f"onrecord: the run is halted: {outcome.detail}")
        sys.exit(Exit.FROZEN)


@loop.command()
@_config
@click.option("--against", metavar="COMMIT", default="HEAD", show_default=True, help="What to compare with.")
@click.option("--scores", is_flag=True, help="Show A, B and C. Keep this output from any agent.")
@_json
def check(config: Path, against: str, scores: bool, as_json: bool) -> None:
    """Judge the checkout as it stands against a commit: exit 0 accept, 3 regression, 4 frozen region changed.

    \b
    Example:
      onrecord loop check loop.toml --against main
    """
    from ..loop.agent.check import check as check_checkout
    from ..loop.agent.outcome import figures

    with _interruptible():
        result = check_checkout(config, open_home().path, against, with_scores=scores)
    if as_json:
        print_json(result)
    else:
        click.echo(printable(f"{'ACCEPT' if result.accepted else 'REJECT'}: {result.reason}"))
        if result.against and result.checkout:
            print_table(("", *"ABC"), [(against, *figures(result.against)), ("checkout", *figures(result.checkout))])
    if not result.accepted:
        sys.exit(Exit.FROZEN if result.gate == "frozen_region" else Exit.REJECTED)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Treat a closed terminal or a `kill` as Ctrl-C, so that the agent is ended and the ledger keeps the time."""
    numbers = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
