"""Which hosts may state the facts that decide for the whole fleet: policy, baseline, ruler, probe sets, outcomes."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from ..bus.campaign_messages import CampaignResult
from ..bus.facts import RulerRegistered
from ..bus.fleet_messages import HomeRestored
from ..bus.gate_messages import CorpusPrompts
from ..rules.builds import Pin
from ..rules.errors import BadInput, StoreError
from .home import Home, write_private


class Trust:
    """A home that neither made nor joined a fleet has no list, and trusts whoever its bus lets in."""

    def __init__(self, home: Home) -> None:
        self._host, self._hosts = home.host, None
        try:
            self._hosts = msgspec.json.decode(_path(home).read_bytes(), type=frozenset[str])
        except FileNotFoundError:
            pass
        except msgspec.DecodeError as error:
            raise StoreError(f"{_path(home)}: {error}") from None

    def allows(self, host: str, fact: msgspec.Struct) -> bool:
        return self._hosts is None or host in self._hosts or _speaks_for_itself(host, fact)

    def require(self, facts: Iterable[msgspec.Struct]) -> None:
        """Refuse here what the central home would drop, so that this host cannot come to differ from the fleet."""
        if not all(self.allows(self._host, fact) for fact in facts):
            raise BadInput(
                f"host {self._host} may not decide this for the fleet. Run the command on the central home, or trust"
                f" the host there with `onrecord fleet add {self._host} --trusted` and join again"
            )


def save_trusted(home: Home, hosts: Iterable[str]) -> None:
    write_private(_path(home), msgspec.json.encode(sorted(hosts)) + b"\n")


def _path(home: Home) -> Path:
    return home.path / "trusted.json"


def _speaks_for_itself(host: str, fact: msgspec.Struct) -> bool:
    match fact:
        case Pin():
            return fact.host == host
        case RulerRegistered():
            return not fact.chosen and not fact.phrases
        case _:
            return isinstance(fact, CorpusPrompts | CampaignResult | HomeRestored)
