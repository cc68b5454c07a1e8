"""`onrecord probe`: the group, and its commands on sets and leaks."""

import secrets
from pathlib import Path

import click

from ..rules.errors import BadInput, Exit
from .fleet_facts import require_fleet_facts
from .probe_results import compare, list_, rescore, show
from .probe_running import admit, run_, set_argument
from .render import note, print_json, printable
from .running import deliver, open_home


@click.group(commands=[run_, admit, list_, show, compare, rescore])
def probe() -> None:
    """Score builds on frozen, held-out question sets, and keep those sets out of training.

    \b
    Example:
      onrecord probe new --out private.json
      onrecord probe register private.json --name private
      onrecord probe run private.json --url http://127.0.0.1:11434/v1 --model brain-7b
    """


@probe.command()
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="The file to make.  [default: standard output]"
)
@click.option(
    "--pairs", type=click.IntRange(1, 1000), default=20, show_default=True, help="How many records to ask about."
)
@click.option("--seed", help="Whoever knows the seed can make the set again.  [default: random, and not kept]")
@click.option("--example", type=click.Choice(["ids-numbers", "rules-sources"]), help="Copy a published set instead.")
def new(out: Path | None, pairs: int, seed: str | None, example: str | None) -> None:
    """Make a fresh, private set: for each invented record, one question that it answers and one that it does not.

    \b
    Example:
      onrecord probe new --out private.json
    """
    from ..probes.generate import new_items
    from ..probes.sets import SHIPPED, set_file
    from ..store.home import write_private

    if example and (seed is not None or pairs != 20):
        raise click.UsageError("A published set is fixed; --example takes no --seed or --pairs.")
    if out and out.exists():
        raise BadInput(f"{out} exists, and a registered set cannot be made again; name a new file")
    items = None if example else new_items(secrets.token_hex(16) if seed is None else seed, pairs)
    data = set_file(items) if items else SHIPPED[example or ""].read_bytes()
    if out:
        write_private(out, data)
        note(f"Wrote {2 * pairs} items to {out}. Freeze them with `onrecord probe register {out} --name NAME`.")
    else:
        click.echo(data, nl=False)
    if example:
        note("This set is published: an example, not a secret. A model may have been trained on it.")


@probe.command()
@set_argument
@click.option("--name", required=True, help="What the set is called from now on, on every host.")
def register(file: Path, name: str) -> None:
    """Freeze a set: store its name, hash and leak fingerprints, once and for good. Its text stays in the file.

    \b
    Example:
      onrecord probe register private.json --name private
    """
    from ..probes import registry
    from ..probes.sets import read_set

    probe_set, home = read_set(file), open_home()
    require_fleet_facts(home)
    registration, is_new = registry.register(home, probe_set, name)
    verb = "Registered" if is_new else "Already registered as"
    click.echo(f"{verb} {registration.name}: {registration.items} items, sha256 {registration.hash}")
    deliver(home)


@probe.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list of file, line, set, item and part.")
def leaks(files: tuple[str, ...], as_json: bool) -> None:
    """Find registered items, or paraphrases of them, in corpora and prompts. Exits 3 if there are any.

    A folder is searched with all that it holds, bar hidden files. No set's file is needed, and no item is printed.

    \b
    Example:
      onrecord probe leaks train.jsonl prompts/
    """
    import msgspec

    from ..probes.leaks import files_under, leak_guard, scan_file

    home = open_home()
    require_fleet_facts(home)
    guard = leak_guard(home)
    if not guard.sets:
        raise BadInput("no probe set is registered, so there is nothing to look for; see `onrecord probe register`")
    found, count, unchecked = [], 0, 0
    for file in files_under(files):
        try:
            for line, leak in scan_file(guard, file):
                count += 1
                if as_json:
                    found.append({"file": file, "line": line} | msgspec.structs.asdict(leak))
                else:
                    click.echo(printable(f"{file}:{line}: {leak}"))
        except BadInput as error:
            unchecked += 1
            note(f"onrecord: {error}")
    if as_json:
        print_json(found)
    if count or not unchecked:
        note(f"{count or 'No'} {'leak' if count == 1 else 'leaks'} of {', '.join(guard.sets)}.")
    click.get_current_context().exit(Exit.REJECTED if count else Exit.ERROR if unchecked else Exit.DONE)
