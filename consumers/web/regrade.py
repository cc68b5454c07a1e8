"""Blind regrade: the packs and their report for the operator, and one item at a time for a grader."""

from itertools import islice

from ...probes.regrade.ballot import CHOICES, KEYS, Ballot, find_pack
from ...probes.regrade.report import report
from ...store.packs import Grader, Packs
from .access import grader_link
from .site import Asked, Shown, Site

_EVERY_PACK = "all"


def packs(site: Site, asked: Asked) -> Shown:
    if not (made := Packs(site.home).all()):
        return {"packs": []}
    pack = None if asked.text("pack") == _EVERY_PACK else find_pack(site.home, asked.text("pack") or None).id
    name = asked.text("grader")
    return {
        "packs": made[::-1],
        "pack": pack,
        "every_pack": _EVERY_PACK,
        "report": report(site.home, pack),
        "grader_link": grader_link(site.home, asked.address, name, pack) if name else None,
    }


def _ballot(site: Site, asked: Asked) -> Ballot:
    return Ballot(site.home, asked.visitor.pack, Grader(asked.visitor.grader))


def next_item(site: Site, asked: Asked) -> Shown:
    """`skip` counts the items that the grader has passed over, which stay at the head of those that wait."""
    ballot, skip = _ballot(site, asked), asked.number("skip")
    item = next(islice(ballot.items(), skip, None), None)
    return {
        "item": item,
        "left": ballot.left(),
        "voted": Packs(site.home).graders(ballot.pack).get(ballot.grader, 0),
        "skip": skip,
        "choices": [(key, choice, CHOICES[item.asks][choice]) for key, choice in KEYS[item.asks].items()]
        if item
        else [],
    }


def cast_vote(site: Site, asked: Asked) -> None:
    _ballot(site, asked).vote(asked.text("item"), asked.text("choice"))
