"""Joining a fleet: the invitation that the central home writes, and what a host keeps of it."""

import json
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..bus.address import Address
from ..bus.subjects import token
from ..rules.errors import BadInput
from .home import Home, Settings, write_private
from .journal import journals
from .key import Key
from .trust import save_trusted

_MOST_BYTES = 2**20
_FILES = {"credentials": "user.creds", "tls_ca": "ca.pem", "tls_cert": "client.pem", "tls_key": "client.key"}


class Invitation(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """All that a host needs, secrets included. `ca` is the text of the certificate that vouches for the servers."""

    host: str
    key: str
    bus: Address
    trusted: bool = False
    ca: str = ""

    def __post_init__(self) -> None:
        if token(self.host) != self.host or not self.bus.url:
            raise ValueError("it needs a plain `host` name and a `bus.url`")
        Key(self.key)

    def __repr__(self) -> str:
        return f"Invitation({self.host})"


def write_invitation(path: Path, invitation: Invitation) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(path, msgspec.json.format(msgspec.json.encode(invitation)) + b"\n")


def read_invitation(path: Path) -> Invitation:
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES)
    try:
        # The standard reader takes byte-order marks and UTF-16, which a copy made through Windows may have.
        return msgspec.convert(json.loads(data), Invitation)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not an invitation from `onrecord fleet add`: {error}") from None


def check_joinable(home: Home, invitation: Invitation) -> None:
    if (home.path / "fleet.json").exists():
        raise BadInput(f"{home.path} is the fleet's central home; set ONRECORD_HOME to another folder for the host")
    if (home.host, home.key.secret) == (invitation.host, invitation.key):
        return
    # Stored events name their host and carry keyed hashes, and can never be rewritten.
    if holds_records(home):
        what = "hash key" if home.host == invitation.host else "host name"
        raise BadInput(
            f"{home.path} already holds records as host {home.host}, so its {what} cannot change; set ONRECORD_HOME"
            " to a new folder, join there, and ingest the answers again"
        )
    if home.lock("grader").in_use():
        raise BadInput(f"services are running on {home.path}; stop them, then join")


def join_fleet(home: Home, invitation: Invitation) -> None:
    """Store the invitation's settings, with the home's own copy of each file that they name."""
    check_joinable(home, invitation)
    given = {field: Path(path).read_bytes() for field in _FILES if (path := getattr(invitation.bus, field))}
    files = {"tls_ca": invitation.ca.encode()} | given
    address = replace(invitation.bus, **{field: keep_file(home, _FILES[field], data) for field, data in files.items()})
    save_trusted(home, [invitation.host] if invitation.trusted else [])
    home.save_settings(Settings(host=invitation.host, key=invitation.key, central=False, bus=address))


def keep_file(home: Home, name: str, data: bytes) -> str:
    """Store a certificate or credential in the home and give its path, or nothing for no data."""
    if not data:
        return ""
    (home.path / "credentials").mkdir(mode=0o700, exist_ok=True)
    write_private(path := home.path / "credentials" / name, data)
    return str(path)


def follow_move(home: Home, path: Path) -> None:
    """Point the settings at the home's own credentials as they will lie once the home is at `path`."""
    bus = home.settings.bus
    kept = {field: name for field, name in _FILES.items() if Path(getattr(bus, field)).match(f"credentials/{name}")}
    moved = replace(bus, **{field: str(path / "credentials" / name) for field, name in kept.items()})
    home.save_settings(replace(home.settings, bus=moved))


def holds_records(home: Home) -> bool:
    databases = [home.host_db, *(home.ledger_named(name).db for name in home.ledger_names())]
    return any(journal.mark().head for db in databases if db.path.exists() for journal in journals(db))
