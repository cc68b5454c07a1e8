"""A fleet's servers and users, and the nats-server configuration that they make."""

import ipaddress
import json
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec

from ..rules.errors import BadInput
from .access import Role, rights, user_name
from .subjects import DEFAULT_PREFIX, Subjects

_CLIENT_PORT = 4222
# As with the usual 4222 and 6222.
_ROUTE_OFFSET = 2000
_MOST_REPLICAS = 3


class Server(NamedTuple):
    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def at(self, offset: int = 0) -> str:
        return f"{f'[{self.host}]' if ':' in self.host else self.host}:{self.port + offset}"

    def listen(self, offset: int = 0) -> str:
        return self.at(offset) if self.is_loopback else f"0.0.0.0:{self.port + offset}"


class Tls(msgspec.Struct, frozen=True):
    """Paths, as the servers see them. Without `ca`, the system's authorities are trusted."""

    cert: str
    key: str
    ca: str = ""


class User(msgspec.Struct, frozen=True):
    role: Role
    host: str
    password: str

    @property
    def name(self) -> str:
        return user_name(self.role, self.host)


class Network(msgspec.Struct, frozen=True, kw_only=True):
    """Several servers make a cluster, whose members sign in to each other with `route_password`."""

    servers: tuple[Server, ...]
    prefix: str = DEFAULT_PREFIX
    tls: Tls | None = None
    route_password: str
    users: tuple[User, ...]

    @property
    def url(self) -> str:
        return ",".join(f"{'tls' if self.tls else 'nats'}://{server.at()}" for server in self.servers)

    @property
    def replicas(self) -> int:
        return min(len(self.servers), _MOST_REPLICAS)


def read_servers(urls: Iterable[str]) -> tuple[Server, ...]:
    servers = []
    for place, url in enumerate(urls, 1):
        try:
            parts = urlsplit(url if "://" in url else f"nats://{url}")
            server = Server(parts.hostname or "", parts.port or _CLIENT_PORT)
            usable = server.host and parts.scheme in ("nats", "tls") and not parts.username
        except ValueError:
            server, usable = Server("", 0), False
        if not usable:
            raise BadInput(f"server {place} must be written as HOST:PORT, nats://HOST:PORT or tls://HOST:PORT")
        servers.append(server)
    servers = list(dict.fromkeys(servers))
    if len(servers) in (0, 2):
        raise BadInput("name one server, or three or more: a cluster of two stops when either does")
    if len(servers) > 1 and max(server.port for server in servers) + _ROUTE_OFFSET > 65_535:
        raise BadInput(f"a cluster's members talk on their port plus {_ROUTE_OFFSET}, so choose lower ports")
    return tuple(servers)


def server_config(network: Network, number: int) -> str:
    """The whole configuration of server `number`, counted from 1."""
    server, subjects = network.servers[number - 1], Subjects(network.prefix)
    lines = [
        "# Written by `onrecord fleet`, which replaces it whole. It holds passwords.",
        f"server_name: nats-{number}",
        f"listen: {_quoted(server.listen())}",
        "# Relative to the server's working directory.",
        f'jetstream {{ store_dir: "nats-{number}" }}',
        *_tls(network.tls),
    ]
    if len(network.servers) > 1:
        routes = [f"nats://route:{network.route_password}@{each.at(_ROUTE_OFFSET)}" for each in network.servers]
        lines += _block(
            "cluster {",
            "name: onrecord",
            f"listen: {_quoted(server.listen(_ROUTE_OFFSET))}",
            f"authorization {{ user: route, password: {_quoted(network.route_password)} }}",
            *_list("routes", routes),
            *_tls(network.tls),
        )
    users = [line for user in network.users for line in _user(user, subjects)]
    return "\n".join([*lines, *_block("authorization {", *_block("users: [", *users))]) + "\n"


def _user(user: User, subjects: Subjects) -> list[str]:
    allowed = rights(user.role, subjects, user.host)
    return _block(
        "{",
        f"user: {_quoted(user.name)}",
        f"password: {_quoted(user.password)}",
        *_block("permissions {", *_list("publish", allowed.publish), *_list("subscribe", allowed.subscribe)),
    )


def _tls(tls: Tls | None) -> list[str]:
    if not tls:
        return []
    files = {"cert_file": tls.cert, "key_file": tls.key, "ca_file": tls.ca}
    return _block("tls {", *(f"{name}: {_quoted(path)}" for name, path in files.items() if path))


def _list(name: str, values: Iterable[str]) -> list[str]:
    return _block(f"{name}: [", *map(_quoted, values))


def _block(opening: str, *lines: str) -> list[str]:
    return [opening, *(f"  {line}" for line in lines), "]" if opening.endswith("[") else "}"]


def _quoted(value: str) -> str:
    # The server knows no \u escapes.
    return json.dumps(value, ensure_ascii=False)
