"""`onrecord fleet`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from ..rules.errors import BadInput
from .render import note, print_json, print_table
from .running import deliver, open_home, settle

if TYPE_CHECKING:
    from ..store.fleet import Fleet
    from ..store.home import Home

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.group()
def fleet() -> None:
    """Set up a fleet's bus and users, and add, retire or mend hosts.

    Run these on the central home.

    \b
    Example:
      onrecord fleet init bus.example:4222 --tls-cert server.pem --tls-key server.key --tls-ca ca.pem
      onrecord fleet add edge-1
    """


@fleet.command()
@click.argument("servers", nargs=-1, required=True, metavar="SERVER...")
@click.option("--tls-cert", metavar="FILE", help="The servers' certificate, at the path where they will find it.")
@click.option("--tls-key", metavar="FILE", help="Its private key.")
@click.option("--tls-ca", metavar="FILE", help="The authority that signed it, unless the system trusts that already.")
@click.option("--no-tls", is_flag=True, help="Send passwords in the clear, on a network that is private.")
@click.option("--out", type=_FOLDER, help="Where the configurations go.  [default: fleet/ in the home]")
def init(
    servers: tuple[str, ...],
    tls_cert: str | None,
    tls_key: str | None,
    tls_ca: str | None,
    no_tls: bool,
    out: Path | None,
) -> None:
    """Make this the central home, and write each NATS server's configuration.

    SERVER is HOST:PORT; three or more make a cluster. Each role gets a user with a random password and the least
    rights that it needs. The home keeps its records and its key. Run it again to change the servers: users stay.

    \b
    Example:
      onrecord fleet init 127.0.0.1:4222
    """
    from ..bus.server_config import Tls, read_servers
    from ..store.fleet import set_up

    urls = [url.strip() for given in servers for url in given.split(",") if url.strip()]
    found, tls = read_servers(urls), None
    if tls_cert and tls_key and not no_tls:
        tls = Tls(*(path and str(Path(path).absolute()) for path in (tls_cert, tls_key, tls_ca or "")))
    elif tls_cert or tls_key or tls_ca or any(url.startswith("tls://") for url in urls):
        raise click.UsageError("TLS needs both --tls-cert and --tls-key, and no --no-tls.")
    elif not no_tls and not all(server.is_loopback for server in found):
        raise click.UsageError("Passwords would cross the network: give --tls-cert and --tls-key, or --no-tls.")
    home = open_home()
    made = set_up(home, found, tls, out, home.fleet_bus.prefix)
    click.echo(f"{home.path} is the central home of the fleet at {made.network.url}. Start, each on its machine:")
    for path in made.configs(home):
        click.echo(f"  nats-server -c {path}")
    click.echo("Then run `onrecord up` here, and `onrecord fleet add NAME` for each further host.")


@fleet.command()
@click.argument("name")
@click.option("--trusted/--untrusted", default=None, help="Let it decide for the fleet and run probes.  [default: no]")
@click.option("--out", type=_FOLDER, default=".", help="Where the invitations go.  [default: here]")
def add(name: str, trusted: bool | None, out: Path) -> None:
    """Give a host its users, and write its invitation for `onrecord join`.

    NAME.json is for the host's home. NAME.citizen.json is for a citizen that runs apart from that home, and can only
    announce answers. A host that exists keeps its passwords.

    \b
    Example:
      onrecord fleet add edge-1
    """
    from ..store.fleet import add_host, invitation
    from ..store.joining import write_invitation

    home = open_home()
    made = add_host(home, name, trusted)
    write_invitation(path := out / f"{name}.json", invitation(home, made, made.hosts[name], name))
    write_invitation(out / f"{name}.citizen.json", invitation(home, made, "citizen", name))
    click.echo(f"Wrote {path} and {name}.citizen.json, which hold the hash key and passwords.")
    _ask_for_reload(home, made)
    click.echo(f"Then, on the host: onrecord join {path.name}")


@fleet.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the subjects that each user is allowed.")
def users(as_json: bool) -> None:
    """List the bus's users, without their passwords.

    \b
    Example:
      onrecord fleet users --json
    """
    from ..bus.access import rights
    from ..bus.subjects import Subjects
    from ..store.fleet import require_fleet

    network = require_fleet(open_home()).network
    if not as_json:
        print_table(("user", "role", "host"), [(user.name, user.role, user.host) for user in network.users])
        return
    subjects = Subjects(network.prefix)
    print_json(
        [
            {"user": user.name, "role": user.role, "host": user.host, "rights": rights(user.role, subjects, user.host)}
            for user in network.users
        ]
    )


@fleet.command()
@click.argument("role", type=click.Choice(["asker", "colony"]))
def env(role: Literal["asker", "colony"]) -> None:
    """Print the sign-in of a client that has no home in the fleet.

    An asker may ask the gate and hear verdicts. A colony may report outcomes.

    \b
    Example:
      (umask 077; onrecord fleet env asker > asker.env)
    """
    from ..store.fleet import require_fleet

    made = require_fleet(open_home())
    address = made.address(role)
    click.echo(f"NATS_URL={address.url}\nNATS_USER={address.user}\nNATS_PASSWORD={address.password}")
    click.echo(f"ONRECORD_PREFIX={address.prefix}")
    if made.ca:
        note("Also set NATS_CA there, to a copy of the authority's certificate.")


@fleet.command()
@click.argument("name")
@click.option("--revoke", is_flag=True, help="Also remove its users; adding it again makes new passwords.")
def retire(name: str, revoke: bool) -> None:
    """Stop the gate from waiting for a host. Its counted answers stay.

    \b
    Example:
      onrecord fleet retire edge-1 --revoke
    """
    from ..store.fleet import revoke_host

    home = open_home()
    _check_known(home, name)
    # First, so that a leaked password is withdrawn even while the bus is down.
    if revoke:
        _ask_for_reload(home, revoke_host(home, name))
    _set_retired(home, name, True)
    click.echo(f"The gate no longer waits for {name}.")


@fleet.command()
@click.argument("name")
def restore(name: str) -> None:
    """Have the gate wait for a retired host again.

    \b
    Example:
      onrecord fleet restore edge-1
    """
    home = open_home()
    _check_known(home, name)
    _set_retired(home, name, False)
    click.echo(f"The gate waits for {name} again.")


@fleet.command("accept-loss")
@click.argument("name")
def accept_loss(name: str) -> None:
    """Give up what a host lost by going back to a backup, so that the gate stops holding for it.

    \b
    Example:
      onrecord fleet accept-loss edge-1
    """
    from ..store import restores

    home = open_home()
    accepted = restores.accept_loss(home, name)
    deliver(home)
    heads = ", ".join(f"{chain} {head:,}" for chain, head in accepted.heads.items())
    click.echo(f"Accepted, and put on record. Before the loss, {name} had reached: {heads}.")


def _check_known(home: "Home", name: str) -> None:
    from ..store.fleet import read_fleet
    from ..store.hosts import Hosts

    # Only the home that runs the aggregator has a roster to check a name against.
    known = {state.host for state in Hosts(home).states()} | set(made.hosts if (made := read_fleet(home)) else ())
    if name not in known and (known or not home.fleet_bus.url):
        raise BadInput(f"no host is named {name!r}; `onrecord status` lists the hosts")


def _set_retired(home: "Home", name: str, retired: bool) -> None:
    from ..bus.facts import HostRetired
    from ..store.facts import Facts

    Facts(home).state(HostRetired(name, retired))
    deliver(home)
    if home.lock("aggregator").in_use():
        settle(home)


def _ask_for_reload(home: "Home", made: "Fleet") -> None:
    files = ", ".join(map(str, made.configs(home)))
    click.echo(f"Have each server read its new configuration, by SIGHUP or a restart: {files}")
