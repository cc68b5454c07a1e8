"""`onrecord regrade`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from ..rules.builds import short_build
from ..rules.errors import BadInput, Exit, OnrecordError
from .agreement import kappa_text, print_agreement
from .probe_results import json_option
from .render import note, print_json, print_table, printable, progress
from .running import deliver, open_home, run, settle, wait_option

if TYPE_CHECKING:
    from ..probes.regrade.ballot import Ballot
    from ..store.home import Home

pack_option = click.option("--pack", "pack_id", metavar="ID", help="Which pack.  [default: the latest]")
grader_option = click.option("--grader", required=True, metavar="NAME", help="Who is grading.")


@click.group()
def regrade() -> None:
    """Have two blind graders settle what the rules left undecided, and audit the rules.

    \b
    Example:
      onrecord regrade pack
      onrecord regrade label --grader ada
      onrecord regrade model --url http://127.0.0.1:11434/v1 --model judge-32b
      onrecord regrade report
    """


@regrade.command()
@click.option("--prompts", type=click.IntRange(1), default=125, show_default=True, help="Traffic prompts to take.")
@click.option(
    "--audit",
    type=click.FloatRange(0, 1),
    default=0.1,
    show_default=True,
    help="The share of decided answers to mix in.",
)
@click.option("--days", type=click.IntRange(0), default=7, show_default=True, help="How many days to look back.")
@click.option(
    "--today/--no-today", "open_day", default=True, help="Take today's answers too, which the gate does not read yet."
)
@click.option(
    "--build", "builds", multiple=True, metavar="BUILD", help="Take only prompts that each such build answered."
)
@click.option("--only", type=click.Choice(["traffic", "probes"]), help="Leave the other kind out.")
@json_option
@wait_option
def pack(as_json: bool, wait: float, **selected: Any) -> None:
    """Pack the next undecided answers of this host's traffic and probe runs, shuffled, with an audit mixed in.

    \b
    Example:
      onrecord regrade pack --prompts 250
    """
    from ..probes.regrade import report as reporting
    from ..probes.regrade.packing import Selection, make_pack

    home = open_home()
    if not settle(home, wait):
        note("The pack is drawn from what is graded so far.")
    made = make_pack(home, Selection(**selected))
    for earlier in reporting.report(home).packs:
        if earlier.pack != made and not earlier.finished:
            note(f"Pack {earlier.pack.id} still has {earlier.unlabelled:,} items short of two votes; --pack names it.")
    if as_json:
        print_json(made)
    elif made:
        more = f" {made.prompts_left:,} more prompts wait for a later pack." if made.prompts_left else ""
        click.echo(f"Pack {made.id}: {made.tasks:,} items from {made.prompts:,} prompts.{more}")
        note("Two graders now label it, each with `onrecord regrade label`, `model`, or `export` and `import`.")
    else:
        note(f"Nothing to pack from the probe runs and the last {selected['days']} days; --days looks further back.")


@regrade.command()
@grader_option
@pack_option
def label(grader: str, pack_id: str | None) -> None:
    """Grade a pack at the terminal, one key an item. Quit at any time; the same name goes on from there.

    \b
    Example:
      onrecord regrade label --grader ada
    """
    from .regrade_terminal import grade_by_keys

    home = open_home()
    ballot = _ballot(home, pack_id, grader, "person")
    _finish(home, ballot, grade_by_keys(ballot))


@regrade.command()
@grader_option
@pack_option
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="The file to make.  [default: standard output]"
)
def export(grader: str, pack_id: str | None, out: Path | None) -> None:
    """Write the items that wait for a grader as JSON Lines, for another agent to fill in each `label`.

    The file holds text, probe items among it. Keep it out of training.

    \b
    Example:
      onrecord regrade export --grader reader --out pack.jsonl
    """
    from ..probes.regrade.sheets import sheet_lines
    from ..store.home import write_private

    if out and out.exists():
        raise BadInput(f"{out} exists, and may hold labels; name a new file")
    ballot = _ballot(open_home(), pack_id, grader, "agent")
    lines = list(sheet_lines(ballot))
    if out:
        write_private(out, b"".join(lines))
    else:
        click.echo(b"".join(lines), nl=False)
    note(f"{len(lines):,} items of pack {ballot.pack}. Read the labels back with `onrecord regrade import`.")


@regrade.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@grader_option
@pack_option
def import_(file: str, grader: str, pack_id: str | None) -> None:
    """Read another agent's labels: rows with `id` and `label`. Bad rows are named, and the rest are kept.

    \b
    Example:
      onrecord regrade import pack.jsonl --grader reader
    """
    from ..probes.regrade.sheets import read_sheet

    home = open_home()
    ballot = _ballot(home, pack_id, grader, "agent")
    taken, bad = read_sheet(ballot, file)
    for row in bad:
        note(str(row))
    _finish(home, ballot, taken)
    click.get_current_context().exit(Exit.ERROR if bad else Exit.DONE)


@regrade.command()
@click.option("--url", required=True, metavar="URL", help="An OpenAI-compatible base URL, ending in /v1.")
@click.option(
    "--model", "tag", required=True, metavar="TAG", help="The grading model, which is also the grader's name."
)
@click.option("--allow-remote", is_flag=True, help="Allow text to go to an endpoint that is not on this host.")
@click.option("--api-key-env", metavar="NAME", default="OPENAI_API_KEY", show_default=True, help="Holds the API key.")
@click.option("--concurrency", type=click.IntRange(1, 64), default=4, show_default=True, help="Asks at a time.")
@pack_option
def model(url: str, tag: str, allow_remote: bool, api_key_env: str, concurrency: int, pack_id: str | None) -> None:
    """Have a model grade a pack. Its votes are recorded as a model's.

    \b
    Example:
      onrecord regrade model --url http://127.0.0.1:11434/v1 --model judge-32b
    """
    from ..probes.regrade.ballot import find_pack
    from ..probes.regrade.model_grader import label_by_model, model_ballot
    from ..producers.paths import Endpoint

    home, endpoint = open_home(), Endpoint(url, tag, api_key_env=api_key_env)
    ballot = model_ballot(home, find_pack(home, pack_id).id, endpoint)
    before = ballot.left()
    with progress("Grading", before) as advance:
        failures = run(
            label_by_model(
                home, ballot.pack, endpoint, allow_remote=allow_remote, concurrency=concurrency, on_item=advance
            )
        )
    _finish(home, ballot, before - ballot.left())
    if failures:
        raise OnrecordError(f"{failures[-1]}; the same command asks again for what has no vote")


@regrade.command()
@click.option("--pack", "pack_id", metavar="ID", help="Which pack.  [default: all of this host's]")
@json_option
def report(pack_id: str | None, as_json: bool) -> None:
    """Show the disagreement table, Cohen's kappa, and how often the audit overturned the rules for each build.

    \b
    Example:
      onrecord regrade report
    """
    from ..probes.regrade import report as reporting

    found = reporting.report(open_home(), pack_id)
    if as_json:
        print_json(found)
        return
    if not found.packs:
        note("This host has no regrade pack. Make one with `onrecord regrade pack`.")
        return
    rows = [
        [each.pack.id, f"{each.pack.made:%Y-%m-%d %H:%M}", each.settled, each.disputed, each.unlabelled, graders]
        for each in found.packs
        for graders in ["\n".join(f"{who.name} ({who.kind}): {count}" for who, count in each.graders)]
    ]
    print_table(["pack", "made (UTC)", "settled", "disputed", "short of two votes", "votes"], rows)
    if found.labels.compared:
        click.echo()
        print_agreement(found.labels)
        click.echo()
        rows = [
            [
                short_build(each.build),
                each.origin,
                f"{own.agreed}/{own.compared}",
                kappa_text(own.kappa),
                own.overturned,
                own.missed,
            ]
            for each in found.builds
            for own in [each.agreement]
        ]
        print_table(["build", "from", "agreed", "kappa", "audit overturned", "fabrications missed"], rows)
    if (prompts := found.answerability).compared:
        kappa = kappa_text(prompts.kappa)
        click.echo(f"\nAnswerability: agreed on {prompts.agreed} of {prompts.compared} prompts, Cohen's kappa {kappa}.")


def _ballot(home: "Home", pack_id: str | None, name: str, kind: Literal["person", "agent"]) -> "Ballot":
    from ..probes.regrade.ballot import Ballot, find_pack
    from ..store.packs import Grader

    return Ballot(home, find_pack(home, pack_id).id, Grader(name, kind))


def _finish(home: "Home", ballot: "Ballot", votes: int) -> None:
    click.echo(
        printable(f"{ballot.grader.name}: {votes:,} labels taken; {ballot.left():,} items of pack {ballot.pack} left.")
    )
    deliver(home)
