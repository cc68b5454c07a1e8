"""Who may see what: the operator's, a grader's and Prometheus's tokens, and the links that carry them."""

import hashlib
import hmac
import secrets
from pathlib import Path
from typing import Literal

import msgspec

from ...store.home import Home, write_private

Role = Literal["operator", "grader", "metrics"]

# Not derived from the fleet's hash key, which every host holds.
_KEY_FILE = "page.key"
METRICS_TOKEN_FILE = "metrics.token"


class Visitor(msgspec.Struct, frozen=True):
    """A grader's token names the grader and the one pack that it opens."""

    role: Role
    token: str
    pack: str = ""
    grader: str = ""

    @property
    def base(self) -> str:
        """The path under which this visitor's cookie holds.

        A browser sends a host's cookies to all of its ports. Under a path that cannot be guessed, no other server on
        loopback is sent this one, and an operator's and two graders' can share a browser.
        """
        return "/" + hashlib.sha256(self.token.encode()).hexdigest()[:16]


class Tokens:
    """The home's tokens as they stand now. They outlast restarts."""

    def __init__(self, home: Home) -> None:
        self._key, self.metrics = _secret(home, _KEY_FILE).encode(), _secret(home, METRICS_TOKEN_FILE)
        self.operator = self._sign("operator")

    def grader(self, pack: str, name: str) -> str:
        claim = f"{pack}-{name.encode().hex()}"
        return f"{claim}-{self._sign(claim)}"

    def visitor(self, token: str) -> Visitor | None:
        if not token.isascii():
            return None
        if hmac.compare_digest(token, self.operator):
            return Visitor("operator", token)
        if hmac.compare_digest(token.encode(), self.metrics.encode()):
            return Visitor("metrics", token)
        claim, _, signature = token.rpartition("-")
        if "-" in claim and hmac.compare_digest(signature, self._sign(claim)):
            pack, _, name = claim.partition("-")
            return Visitor("grader", token, pack, bytes.fromhex(name).decode())
        return None

    def _sign(self, claim: str) -> str:
        return hmac.new(self._key, claim.encode(), "sha256").hexdigest()[:40]


def renew_links(home: Home) -> None:
    """End the operator's link and every grader's. Prometheus keeps its token."""
    (home.path / _KEY_FILE).unlink(missing_ok=True)


def _secret(home: Home, name: str) -> str:
    path = home.path / name
    with home.lock("page-secrets").held():
        if not (secret := path.read_text().strip() if path.exists() else ""):
            write_private(path, (secret := secrets.token_hex(32)).encode())
    return secret


def address_path(home: Home) -> Path:
    return home.path / "run" / "page.url"


def page_address(home: Home) -> str | None:
    """Where this home's page is being served, if it is."""
    try:
        return address_path(home).read_text() if home.lock("page").in_use() else None
    except FileNotFoundError:
        return None


def operator_link(home: Home, address: str) -> str:
    return f"{address}/?token={Tokens(home).operator}"


def grader_link(home: Home, address: str, name: str, pack: str | None) -> str:
    """A link to one pack, by default the latest. Raises BadInput if there is no such pack, or the name cannot vote."""
    from ...probes.regrade.ballot import Ballot, find_pack
    from ...store.packs import Grader

    ballot = Ballot(home, find_pack(home, pack).id, Grader(name))
    return f"{address}/ballot?token={Tokens(home).grader(ballot.pack, ballot.grader.name)}"
