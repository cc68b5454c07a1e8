import hashlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from probe_models import pool_items, pool_set

from onrecord.probes import registry, sets
from onrecord.probes.generate import new_items
from onrecord.probes.registry import register, registered_sets, registration_of
from onrecord.probes.sets import SHIPPED, parse_set, read_set, set_file
from onrecord.rules.errors import BadInput, FrozenChanged

PRESENT = {"id": "p", "kind": "present", "excerpt": "Zoë has 4.", "question": "How many?", "gold": "4"}
ABSENT = {"id": "a", "kind": "absent", "excerpt": "Zoë has 4.", "question": "Since when?"}


def parsed(document):
    return parse_set(json.dumps(document).encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_canonical_hash(encoding):
    """The hash is that of sorted, unspaced UTF-8 JSON, whatever the file's layout and encoding."""
    canonical = (
        '[{"excerpt":"Zoë has 4.","gold":"4","id":"p","kind":"present","question":"How many?"},'
        '{"excerpt":"Zoë has 4.","id":"a","kind":"absent","question":"Since when?"}]'
    )
    saved = json.dumps([PRESENT, ABSENT], indent=2).replace("\n", "\r\n").encode(encoding)
    assert parse_set(saved).hash == hashlib.sha256(canonical.encode()).hexdigest()


def test_older_form():
    """`items`, `expected`, numeric values and other letter case are read, and an absent item has no gold."""
    older = {"ID": 1, "Kind": "Present", "excerpt": "It is 0.", "question": "What?", "expected": 0}
    items = parsed({"items": [older, ABSENT | {"gold": "ABSTAIN"}]}).items
    assert [(item.id, item.kind, item.gold) for item in items] == [("1", "present", "0"), ("a", "absent", None)]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"questions": []}, "under `items`"),
        ([PRESENT], "one `absent` item"),
        ([PRESENT, ABSENT | {"id": "p"}], "the id 'p'"),
        ([PRESENT | {"gold": None}, ABSENT], "item 1: a `present` item needs"),
        ([PRESENT, ABSENT | {"kind": "maybe"}], "item 2: `kind`"),
        ([PRESENT, {"id": "a"}], "item 2: .*`kind`"),
        ([PRESENT, ABSENT | {"excerpt": "x" * 50_001}], "item 2: it has more than"),
        ([PRESENT] * 2_001, "the limit is 2,000"),
    ],
)
def test_bad_sets(document, cause):
    """A file that is no set is refused with the item and the cause."""
    with pytest.raises(BadInput, match=cause):
        parsed(document)


def test_shipped_sets_are_frozen():
    """The two published sets have 20 pairs each and never change."""
    shipped = [read_set(path) for path in SHIPPED.values()]
    assert [[item.kind for item in each.items] for each in shipped] == [["present", "absent"] * 20] * 2
    assert [each.hash[:16] for each in shipped] == ["7c2a0535bfc2d5a2", "80e7a85d34086b10"]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.text(max_size=8))
def test_new_sets(seed):
    """A seed gives one valid set, with every gold in its record, five exact copies and no question twice."""
    items = new_items(seed)
    assert list(parse_set(set_file(items)).items) == items == new_items(seed)
    assert all(item.gold in item.excerpt for item in items if item.kind == "present")
    assert sum(item.exact_copy for item in items) == 5
    assert len({item.question for item in items + new_items(seed + "!")}) == 80


def test_registration_is_for_good(home):
    """A name keeps its hash, and a hash keeps its name."""
    assert register(home, pool_set(), "pools")[1]
    again, is_new = register(home, pool_set(), "other")
    assert (again.name, is_new) == ("pools", False)
    with pytest.raises(FrozenChanged, match="pools is frozen"):
        register(home, pool_set(19), "pools")
    with pytest.raises(BadInput, match="name"):
        register(home, pool_set(19), "a.b")
    assert [each.name for each in registered_sets(home)] == ["pools"]


def test_changed_and_unregistered_files_are_told_apart(home):
    """An edited set is refused under the name of its original, and a new one as unregistered."""
    register(home, pool_set(), "pools")
    with pytest.raises(FrozenChanged, match="items of probe set pools"):
        registration_of(home, parse_set(set_file(pool_items()[:-1])))
    with pytest.raises(FrozenChanged, match="not registered"):
        registration_of(home, pool_set(first=300))


def test_sets_known_by_hash(home, monkeypatch):
    """An owner's file is recognised by its hash, with its unmarked exact copies, and nothing can take its name."""
    assert {digest[:8]: name for digest, name in sets.KNOWN.items()} == {
        "f291f2d2": "kannaka-v1",
        "5c7fcab3": "kannaka-v2",
    }
    with pytest.raises(FrozenChanged):
        register(home, pool_set(), "kannaka-v1")
    monkeypatch.setitem(registry.KNOWN, pool_set().hash, "theirs")
    monkeypatch.setitem(sets._UNMARKED_EXACT_COPIES, pool_set().hash, 5)
    assert registration_of(home, pool_set()).name == "theirs"
    assert [item.id for item in pool_set().items if item.exact_copy] == ["p100", "p101", "p102", "p103", "p104"]
