"""`onrecord policy`."""

from pathlib import Path

import click

from ..rules.errors import BadInput
from ..rules.gate.policy import default_policy_text, parse_policy
from .render import note, print_json, print_table
from .running import open_home, settle

_MAX_POLICY_BYTES = 64 * 1024


@click.group(invoke_without_command=True)
@click.pass_context
def policy(context: click.Context) -> None:
    """List the gate's policies, show one, or register your own.

    \b
    Example:
      onrecord policy show --default > policy.toml
    """
    if context.invoked_subcommand:
        return
    from ..store.builds import known_policies, policy_in_force
    from ..store.facts import Facts

    facts = Facts(open_home())
    current = policy_in_force(facts)
    rows = [
        (one.name, one.hash[:12], ", ".join(one.evaluators), "in force" if one == current else "")
        for one in known_policies(facts).values()
    ]
    print_table(["policy", "hash", "evaluators", ""], rows)


@policy.command()
@click.argument("name", required=False)
@click.option("--default", "shipped", is_flag=True, help="Print the shipped file, with its comments, to start from.")
def show(name: str | None, shipped: bool) -> None:
    """Print every number of the policy NAME, or of the one in force, as JSON.

    \b
    Example:
      onrecord policy show
    """
    if shipped:
        click.echo(default_policy_text(), nl=False)
        return
    from ..store.builds import known_policies, policy_in_force
    from ..store.facts import Facts

    facts = Facts(open_home())
    known = known_policies(facts)
    if name and name not in known:
        raise BadInput(f"no policy is named {name!r}; there are {', '.join(known)}")
    print_json(known[name] if name else policy_in_force(facts))


@policy.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def register(file: Path) -> None:
    """Freeze a TOML policy under its `name` and hash, and put it in force.

    It binds builds whose first evidence comes later; the others keep theirs. A changed file under a registered
    name is refused with exit 4.

    \b
    Example:
      printf 'name = "no-colony"\\nevaluators = ["traffic", "probes"]\\n' > policy.toml
      onrecord policy register policy.toml
    """
    from ..store.builds import register_policy
    from ..store.facts import Facts

    if file.stat().st_size > _MAX_POLICY_BYTES:
        raise BadInput(f"{file} has more than {_MAX_POLICY_BYTES:,} bytes, which no policy needs")
    try:
        parsed = parse_policy(file.read_text("utf-8-sig"), str(file))
    except UnicodeDecodeError:
        raise BadInput(f"{file} is not UTF-8 text; save it as UTF-8") from None
    home = open_home()
    # Evidence that this host already holds must be counted first, or it would pass for later evidence.
    if not settle(home):
        raise BadInput("the policy was not registered, since earlier evidence is still on its way; try again")
    register_policy(Facts(home), parsed)
    settle(home)
    click.echo(f"The policy {parsed.name} ({parsed.hash[:12]}) is in force: {', '.join(parsed.evaluators)}.")
    note("Builds that already have evidence keep the policy that they were bound to.")
