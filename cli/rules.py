"""`onrecord rules`."""

from datetime import date
from pathlib import Path

import click

from ..rules.days import DAY_MS, to_day, to_moment
from .dates import Day
from .render import note, print_json, print_table
from .running import deliver, open_home


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.pass_context
def rules(context: click.Context, as_json: bool) -> None:
    """List the registered rulers, add phrases to the rules, or grade older days again.

    \b
    Example:
      onrecord rules register phrases.toml
    """
    if context.invoked_subcommand:
        return
    from ..bus.facts import RulerRegistered
    from ..store.facts import Facts
    from ..store.rulers import ruler_in_force

    facts = Facts(open_home())
    in_force = ruler_in_force(facts)
    listed = {in_force.id: {"ruler": in_force.id, "file_hash": in_force.file_hash, "registered": None}}
    for stated in reversed(facts.stated(RulerRegistered)):
        fact, day = stated.fact, str(to_moment(stated.ts_ms).date())
        listed[fact.ruler] = {"ruler": fact.ruler, "file_hash": fact.file_hash, "registered": day}
    if as_json:
        print_json([row | {"in_force": ruler == in_force.id} for ruler, row in listed.items()])
        return
    print_table(
        ["ruler", "rules file", "registered", ""],
        [
            (ruler, row["file_hash"][:16], row["registered"] or "on first use", "in force" * (ruler == in_force.id))
            for ruler, row in listed.items()
        ],
    )


@rules.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--shipped", is_flag=True, help="Go back to the shipped rules alone.")
def register(file: Path | None, shipped: bool) -> None:
    """Put the shipped rules plus FILE's phrases in force on every host.

    The file's content is registered, so later edits change nothing until it is registered again. Each grader then
    grades the gate's window again under the new ruler; the old grades and tables stand.

    \b
    Example:
      onrecord rules register phrases.toml
    """
    from ..bus.facts import RulerRegistered
    from ..rules.errors import BadInput
    from ..rules.ruler import load_ruler
    from ..store.facts import Facts
    from ..store.rulers import ruler_in_force

    if shipped == bool(file):
        raise click.UsageError("give either FILE or --shipped")
    try:
        phrases = file.read_text(encoding="utf-8-sig") if file else ""
        if file and not phrases.strip():
            raise BadInput("the file is empty; to go back to the shipped rules, give --shipped")
        ruler = load_ruler(phrases)
    except (BadInput, UnicodeDecodeError) as error:
        raise BadInput(f"{file}: {error}") from None
    home = open_home()
    facts = Facts(home)
    if ruler.id != ruler_in_force(facts).id:
        facts.state(RulerRegistered(ruler.id, ruler.file_hash, phrases, chosen=True))
        deliver(home)
    click.echo(f"Ruler {ruler.id} is in force.")


@rules.command()
@click.option("--since", type=Day(), required=True, help="The first day to grade: 2027-01-31, or 30d.")
def apply(since: date) -> None:
    """Grade this host's older answers under the ruler in force, where it has not yet.

    \b
    Example:
      onrecord rules apply --since 30d
    """
    from ..store.facts import Facts
    from ..store.grades import Grades
    from ..store.rulers import ruler_in_force

    home = open_home()
    ruler = ruler_in_force(Facts(home)).id
    Grades(home).start_pass(ruler, to_day(since) * DAY_MS)
    deliver(home)
    note(f"This host's grader covers the days from {since} under ruler {ruler}.")
