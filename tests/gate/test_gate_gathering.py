import msgspec
import pytest
from simulated_builds import POLICY

from onrecord.consumers.gate_traffic import Fleet, gather_traffic, read_corpus
from onrecord.rules.builds import Pin, Pins
from onrecord.rules.gate.naming import Named, Names, Source
from onrecord.store.bindings import CorpusPart
from onrecord.store.counts import JUDGE, OPEN, PACKED, Packed


def pack(digest, prompts, host="here", ruler="one", key="key"):
    rows = b"".join(PACKED.pack(prompt.to_bytes(8), 0, 0, 1, JUDGE, OPEN, 0) for prompt in prompts)
    return Packed(0, host, "served", "", digest, "", key, ruler, rows)


def both(prompts, **how):
    return [pack("new", prompts, **how), pack("old", prompts, **how)]


def part(prompts, place=0, parts=1, key="key"):
    hashes = msgspec.json.encode([f"{prompt:016x}{'f' * 16}" for prompt in prompts])
    return CorpusPart("new", "corpus", key, place, parts, msgspec.Raw(hashes))


@pytest.mark.parametrize(
    ("packs", "corpus", "retired", "expected"),
    [
        (both([1, 2]) + both([1, 2], ruler="two"), [], [], ([], "two", 2)),
        (both([1, 2]) + both([1], ruler="two"), [], [], ([], "one", 2)),
        (both([1, 2]) + both([3], host="there", ruler="two"), [], [], (["mixed_rulers"], "one", 2)),
        (both([1, 2]) + both([3], host="there", ruler="two"), [], ["there"], ([], "one", 2)),
        (both([1, 2]) + both([3], host="there"), [], ["there"], ([], "one", 3)),
        (both([1, 2]) + both([3], host="there", key="other"), [], [], (["mixed_keys"], "one", 3)),
        ([pack("old", [1, 2], host="there"), pack("new", [1, 2])], [], [], ([], "one", 2)),
        ([*both([1]), pack("old", [2], host="there")], [], [], (["host_not_shadowing"], "one", 2)),
        (both([1, 2, 2**63 + 5]), [part([2**63 + 5], 1, 2), part([1], 0, 2)], [], ([], "one", 1)),
        (both([1, 2]), [part([1], 0, 2)], [], (["corpus_incomplete"], "one", 1)),
        (both([1, 2]), [part([9], key="other")], [], (["mixed_keys"], "one", 2)),
    ],
)
def test_what_keeps_traffic_from_being_trusted(packs, corpus, retired, expected):
    """One ruler must cover the window and one key the prompts; a retired host's paired prompts still count."""
    fleet = Fleet("two", "key", frozenset(retired))
    evidence, ruler = gather_traffic(packs, ("new", "old"), 0, Pins(), read_corpus(corpus), fleet, POLICY.traffic)
    assert ([one.code for one in evidence.obstacles], ruler, sum(cell.prompts for cell in evidence.cells)) == expected


@pytest.mark.parametrize(
    ("name", "at_ms", "expected"),
    [
        ("moved", 5, Named("sha256:aaaaaaaa1")),
        ("moved+persona", 15, Named("sha256:aaaaaaaa2+persona")),
        ("carried", 0, Named("sha256:cccccccc")),
        ("ccccccc", 0, Named("sha256:cccccccc")),
        ("sha256:c", 0, Named("sha256:c", "unknown")),
        ("aaaaaaaa", 0, Named("aaaaaaaa", "ambiguous", ("sha256:aaaaaaaa1", "sha256:aaaaaaaa2"))),
        ("split", 0, Named("split", "ambiguous", ("d1", "d2"))),
        ("bare", 0, Named("bare", "unpinned")),
    ],
)
def test_a_name_means_one_build_or_says_why_not(name, at_ms, expected):
    """Tags follow their pins in time, and nothing is guessed between two digests."""
    pins = [
        Pin("moved", "sha256:aaaaaaaa1"),
        Pin("moved", "sha256:aaaaaaaa2", since_ms=10),
        Pin("split", "d1"),
        Pin("split", "d2", "there"),
    ]
    names = Names(pins, [Source("carried", "sha256:cccccccc", ""), Source("bare", "", "")])
    assert names.resolve(name, at_ms) == expected
