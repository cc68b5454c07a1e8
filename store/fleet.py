"""The central home's record of its fleet, and the files made from it: server configurations and invitations."""

import secrets
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..bus.access import Role, user_name
from ..bus.address import Address
from ..bus.server_config import Network, Server, Tls, User, server_config
from ..bus.subjects import token
from ..rules.errors import BadInput, StoreError
from .home import Home, write_private
from .joining import Invitation, keep_file
from .trust import save_trusted

_SHARED_ROLES: tuple[Role, ...] = ("central", "asker", "colony")


class Fleet(msgspec.Struct, frozen=True, kw_only=True):
    """`folder`, from the home, takes the servers' configurations. `ca` is the certificate that hosts are given."""

    network: Network
    folder: str
    ca: str = ""

    @property
    def hosts(self) -> dict[str, Role]:
        return {user.host: user.role for user in self.network.users if user.role in ("host", "trusted-host")}

    def configs(self, home: Home) -> list[Path]:
        return [home.path / self.folder / f"nats-{number}.conf" for number, _ in enumerate(self.network.servers, 1)]

    def address(self, role: Role, host: str = "") -> Address:
        network, name = self.network, user_name(role, host)
        password = next(user.password for user in network.users if user.name == name)
        return Address(url=network.url, user=name, password=password, prefix=network.prefix, replicas=network.replicas)


def read_fleet(home: Home) -> Fleet | None:
    path = home.path / "fleet.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=Fleet)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise StoreError(f"{path}: {error}") from None


def require_fleet(home: Home) -> Fleet:
    if fleet := read_fleet(home):
        return fleet
    raise BadInput(f"{home.path} runs no fleet; use the central home, or make this one with `onrecord fleet init`")


def set_up(home: Home, servers: tuple[Server, ...], tls: Tls | None, folder: Path | None, prefix: str) -> Fleet:
    """Make this home a fleet's central one, or move its fleet to other servers. Users keep their passwords."""
    if not home.settings.central:
        raise BadInput(f"{home.path} joined a fleet as a host; run this on the central home")
    Address(prefix=prefix)
    with home.lock("fleet").held():
        earlier = read_fleet(home)
        network = Network(
            servers=servers,
            prefix=prefix,
            tls=tls,
            route_password=earlier.network.route_password if earlier else _password(),
            users=earlier.network.users if earlier else tuple(User(role, "", _password()) for role in _SHARED_ROLES),
        )
        place = str(folder.resolve()) if folder else earlier.folder if earlier else "fleet"
        ca = Path(tls.ca).read_text(encoding="ascii") if tls and tls.ca else ""
        return _save(home, Fleet(network=network, folder=place, ca=ca))


def add_host(home: Home, host: str, trusted: bool | None = None) -> Fleet:
    """Give a host and its citizens a user each. One that has them keeps its passwords and, unless told, its trust."""
    if token(host) != host:
        raise BadInput("a host's name is at most 64 letters, digits, '-' and '_', and begins with a letter or digit")
    if host == home.host:
        raise BadInput(f"{host} is the central home's own name; give the new host another")
    with home.lock("fleet").held():
        fleet = require_fleet(home)
        trusted = fleet.hosts.get(host) == "trusted-host" if trusted is None else trusted
        roles: tuple[Role, ...] = ("trusted-host" if trusted else "host", "citizen")
        kept = {user.name: user.password for user in fleet.network.users}
        own = [User(role, host, kept.get(user_name(role, host)) or _password()) for role in roles]
        return _save(home, _with_users(fleet, host, own))


def revoke_host(home: Home, host: str) -> Fleet:
    with home.lock("fleet").held():
        return _save(home, _with_users(require_fleet(home), host, []))


def invitation(home: Home, fleet: Fleet, role: Role, host: str) -> Invitation:
    address = fleet.address(role, host)
    return Invitation(host=host, key=home.key.secret, bus=address, trusted=role == "trusted-host", ca=fleet.ca)


def _with_users(fleet: Fleet, host: str, own: Iterable[User]) -> Fleet:
    users = (*(user for user in fleet.network.users if user.host != host), *own)
    return replace(fleet, network=replace(fleet.network, users=users))


def _save(home: Home, fleet: Fleet) -> Fleet:
    (home.path / fleet.folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(home.path / "fleet.json", msgspec.json.format(msgspec.json.encode(fleet)) + b"\n")
    save_trusted(home, [home.host, *(host for host, role in fleet.hosts.items() if role == "trusted-host")])
    for number, path in enumerate(fleet.configs(home), 1):
        write_private(path, server_config(fleet.network, number).encode())
    address = replace(fleet.address("central"), tls_ca=keep_file(home, "ca.pem", fleet.ca.encode()))
    home.save_settings(replace(home.settings, bus=address))
    return fleet


def _password() -> str:
    return f"p{secrets.token_hex(24)}"
