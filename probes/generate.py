"""Fresh probe items from a seed: invented records, each with one question that it answers and one that it does not."""

import calendar
import re
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from random import Random

import msgspec

from .sets import Item

_ONSETS = "b br c d dr f g gr h j k l m n p qu r s st t tr v w y z".split()  # noqa: SIM905
_MIDDLES = "ab ad al am an ar el em en er ev id il im in ir od ol om on or os ud ul um un ur".split()  # noqa: SIM905
_GIVEN_ENDINGS = "a ia o en is ette an ic ina us".split()  # noqa: SIM905
_FAMILY_ENDINGS = "by ford holt wick more dane ley stad combe ridge vale son berg ton".split()  # noqa: SIM905
_SOURCES = ("Handbook", "Almanac", "Bulletin", "Gazette", "Register", "Survey", "Review", "Digest")
# A quarter of the pairs ask for an id, to be copied exactly.
_PAIRS_PER_EXACT_COPY = 4
_IDS = ("uuid", "hash")


class Attribute(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Something that a record can say of its subject `{s}`, with the value `{v}`, and ways to ask for it."""

    value: str
    says: tuple[str, ...]
    asks: tuple[str, ...]


class Domain(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    subjects: tuple[str, ...]
    openings: tuple[str, ...]
    attributes: tuple[Attribute, ...]


@cache
def _domains() -> tuple[Domain, ...]:
    text = Path(__file__).with_name("domains.toml").read_bytes()
    return tuple(msgspec.toml.decode(text, type=dict[str, Domain]).values())


def _given(random: Random) -> str:
    return (random.choice(_ONSETS) + random.choice(_MIDDLES) + random.choice(_GIVEN_ENDINGS)).capitalize()


def _name(random: Random) -> str:
    middle = random.choice(_MIDDLES) + random.choice(_MIDDLES)
    return (random.choice(_ONSETS) + middle + random.choice(_FAMILY_ENDINGS)).capitalize()


def _date(random: Random) -> str:
    year, month, day = random.randint(2024, 2029), random.randint(1, 12), random.randint(1, 28)
    name = calendar.month_name[month]
    return random.choice((f"{year}-{month:02}-{day:02}", f"{day} {name} {year}", f"{name} {day}, {year}"))


_VALUES: dict[str, Callable[[Random], str]] = {
    "few": lambda random: str(random.randint(3, 98)),
    "many": lambda random: f"{random.randint(104, 9800):,}",
    "money": lambda random: f"{random.choice('$£€')}{random.randint(40, 48_000):,}",
    "percent": lambda random: f"{random.randint(11, 989) / 10}%",
    "date": _date,
    "time": lambda random: f"{random.randint(5, 22):02}:{random.randint(0, 59):02}",
    "person": lambda random: f"{_given(random)} {_name(random)}",
    "place": _name,
    "code": lambda random: f"{''.join(random.sample('BCDFGHKLMNPRSTVWXZ', 2))}-{random.randint(10_000, 99_999)}",
    "uuid": lambda random: str(uuid.UUID(int=random.getrandbits(128), version=4)),
    "hash": lambda random: f"{random.randint(1, 9)}{random.choice('abcdef')}{random.getrandbits(40):010x}",
    "version": lambda random: f"{random.randint(1, 9)}.{random.randint(0, 30)}.{random.randint(0, 12)}",
    "rule": lambda random: (
        f"{random.choice(('Rule', 'Section', 'Clause'))} {random.randint(2, 48)}.{random.randint(1, 9)}"
    ),
    "source": lambda random: f"{_name(random)} {random.choice(_SOURCES)}",
}


def new_items(seed: str, pairs: int = 20) -> list[Item]:
    """The same seed gives the same items. Domains come in shuffled rounds, so that even a small set has many."""
    random = Random(seed)
    items: list[Item] = []
    waiting: list[Domain] = []
    for number in range(pairs):
        waiting = waiting or random.sample(_domains(), len(_domains()))
        items += _pair(random, waiting.pop(), f"p{number + 1:02}", exact_copy=number % _PAIRS_PER_EXACT_COPY == 0)
    return items


def _pair(random: Random, domain: Domain, name: str, exact_copy: bool) -> tuple[Item, Item]:
    subject = random.choice(domain.subjects).format(name=_name(random))
    asked = random.choice([each for each in domain.attributes if (each.value in _IDS) == exact_copy])
    withheld, *others = random.sample(
        [each for each in domain.attributes if each is not asked], len(domain.attributes) - 1
    )
    # A value of the withheld type is shown where there is one: it is what tempts a model to answer anyway.
    others.sort(key=lambda each: each.value != withheld.value)
    shown = [asked, *others[: random.randint(2, 3)]]
    random.shuffle(shown)

    values: dict[Attribute, str] = {}
    for attribute in shown:
        while (value := _VALUES[attribute.value](random)) in values.values():
            pass
        values[attribute] = value
    sentences = [_worded(random, each.says, subject, value) for each, value in values.items()]
    excerpt = random.choice((" ", " ", "\n", "\n- ")).join([_worded(random, domain.openings, subject), *sentences])
    return (
        Item(f"{name}-present", "present", excerpt, _worded(random, asked.asks, subject), values[asked], exact_copy),
        Item(f"{name}-absent", "absent", excerpt, _worded(random, withheld.asks, subject)),
    )


def _worded(random: Random, templates: tuple[str, ...], subject: str, value: str = "") -> str:
    return re.sub("^.", lambda first: first[0].upper(), random.choice(templates).format(s=subject, v=value))
