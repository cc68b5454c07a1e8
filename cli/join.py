"""`onrecord join`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..rules.errors import BusError
from .running import open_home, run

if TYPE_CHECKING:
    from ..store.joining import Invitation

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--url", help="Reach the servers at this address instead of the invitation's.")
@click.option("--creds", "credentials", type=_FILE, help="Sign in with this credentials file instead of the password.")
@click.option("--tls-ca", type=_FILE, help="Trust this certificate authority instead of the invitation's.")
@click.option("--tls-cert", type=_FILE, help="A client certificate, for servers that ask for one.")
@click.option("--tls-key", type=_FILE, help="The client certificate's private key.")
@click.option("--offline", is_flag=True, help="Join without first signing in to the bus.")
def join(file: Path, offline: bool, **given: str | None) -> None:
    """Make this home a host of a fleet.

    FILE is an invitation from `onrecord fleet add` on the central home. It gives the home its host name, the fleet's
    hash key and its sign-in. Join again to take new credentials; a home that holds records keeps its name and key.

    \b
    Example:
      onrecord join edge-1.json && onrecord up
    """
    from msgspec.structs import replace

    from ..store.joining import check_joinable, join_fleet, read_invitation

    invitation = read_invitation(file)
    changes = {field: value for field, value in given.items() if value}
    if "credentials" in changes:
        changes["password"] = ""
    invitation = replace(invitation, bus=replace(invitation.bus, **changes))
    home = open_home()
    check_joinable(home, invitation)
    if not offline:
        run(_sign_in(invitation))
    join_fleet(home, invitation)
    click.echo(f"{home.path} is now host {invitation.host} of the fleet at {invitation.bus!r}.")
    click.echo(f"Delete {file}, which holds the secrets. The host's grader runs with `onrecord up`.")


async def _sign_in(invitation: "Invitation") -> None:
    from tempfile import NamedTemporaryFile

    from msgspec.structs import replace

    from ..bus.connection import connected

    with NamedTemporaryFile("w", encoding="ascii") as authority:
        authority.write(invitation.ca)
        authority.flush()
        address = replace(invitation.bus, tls_ca=invitation.bus.tls_ca or (invitation.ca and authority.name))
        try:
            async with connected(address, "join"):
                pass
        except BusError as error:
            raise BusError(
                f"{error}. Nothing was changed. Check that the servers were reloaded after `onrecord fleet add`, or"
                " join with --offline"
            ) from None
