"""Probe sets: reading a file, its canonical hash, and the sets that are known without being registered."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ..rules.errors import BadInput
from ..rules.fitness import ItemKind
from ..rules.record import Passage, check_nesting

MAX_SET_BYTES = 16 * 2**20
MAX_ITEMS = 2_000
MAX_ITEM_CHARS = 50_000

SHIPPED = {name: Path(__file__).with_name("examples") / f"{name}.json" for name in ("ids-numbers", "rules-sources")}

_KANNAKA_V1 = "f291f2d20001f4c9d84bdc4163e48c3eb34cb4bb363232ac31a40a66ddb8e07b"
# The items of these sets stay with their owners, who froze them under these hashes.
KNOWN = {_KANNAKA_V1: "kannaka-v1", "5c7fcab3dc664e51c22c134ea77afff58185dfa9a3b3d50ac29e6dd338ac429a": "kannaka-v2"}
# That file does not mark its exact-copy items: they are its first five pairs.
_UNMARKED_EXACT_COPIES = {_KANNAKA_V1: 5}


class Item(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    kind: ItemKind
    excerpt: str
    question: str
    gold: str | None = None
    exact_copy: bool = False

    @property
    def context(self) -> tuple[Passage, ...]:
        return (Passage(self.excerpt),)


class ProbeSet(msgspec.Struct, frozen=True):
    hash: str
    items: tuple[Item, ...]


class _Written(msgspec.Struct, frozen=True):
    id: str | int
    kind: str
    excerpt: str
    question: str
    gold: str | int | float | None = None
    expected: str | int | float | None = None
    exact_copy: bool = False


def canonical_hash(document: object) -> str:
    """The sha256 of JSON with sorted keys and no whitespace, in UTF-8, so that layout does not change it."""
    text = json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def read_set(path: Path) -> ProbeSet:
    with path.open("rb") as file:
        data = file.read(MAX_SET_BYTES + 1)
    try:
        return parse_set(data)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def parse_set(data: bytes) -> ProbeSet:
    if len(data) > MAX_SET_BYTES:
        raise BadInput(f"a probe set holds at most {MAX_SET_BYTES // 2**20} MiB")
    try:
        document = json.loads(data)
        check_nesting(document)
        digest = canonical_hash(document)
    except UnicodeError:
        raise BadInput("not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"not one JSON list, or object with `items` ({error})") from None
    rows = document.get("items") if isinstance(document, dict) else document
    if not isinstance(rows, list):
        raise BadInput("a probe set is a JSON list of items, or an object with such a list under `items`")
    if len(rows) > MAX_ITEMS:
        raise BadInput(f"it has {len(rows):,} items; the limit is {MAX_ITEMS:,}")

    items = [_item(row, place) for place, row in enumerate(rows, 1)]
    present = [place for place, item in enumerate(items) if item.kind == "present"]
    if not 0 < len(present) < len(items):
        raise BadInput("a probe set needs at least one `present` item and one `absent` item")
    if repeated := [name for name, count in Counter(item.id for item in items).items() if count > 1]:
        raise BadInput(f"more than one item has the id {repeated[0]!r}")
    for place in present[: _UNMARKED_EXACT_COPIES.get(digest, 0)]:
        items[place] = msgspec.structs.replace(items[place], exact_copy=True)
    return ProbeSet(digest, tuple(items))


def _item(row: object, place: int) -> Item:
    if isinstance(row, dict):
        row = {key.strip().lower(): value for key, value in row.items()}
    try:
        written = msgspec.convert(row, _Written)
    except msgspec.ValidationError as error:
        raise BadInput(f"item {place}: {error}") from None
    kind = written.kind.strip().lower()
    gold = next((str(value) for value in (written.gold, written.expected) if value is not None), "")
    if kind != "present" and kind != "absent":
        raise BadInput(f"item {place}: `kind` must be `present` or `absent`")
    if not written.question.strip():
        raise BadInput(f"item {place}: the question is empty")
    if len(written.excerpt) + len(written.question) + len(gold) > MAX_ITEM_CHARS:
        raise BadInput(f"item {place}: it has more than {MAX_ITEM_CHARS:,} characters")
    if kind == "absent":
        return Item(str(written.id), kind, written.excerpt, written.question)
    if not gold.strip():
        raise BadInput(f"item {place}: a `present` item needs its answer in `gold`")
    return Item(str(written.id), kind, written.excerpt, written.question, gold, written.exact_copy)


def set_file(items: Sequence[Item]) -> bytes:
    """The items as a set's file, one to a line."""
    lines = b",\n".join(b"  " + msgspec.json.format(msgspec.json.encode(item), indent=0) for item in items)
    return b'{"items": [\n' + lines + b"\n]}\n"
