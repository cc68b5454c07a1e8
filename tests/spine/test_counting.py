import random
from collections import Counter

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onrecord.bus.messages import Batch, GradeEvent
from onrecord.rules.builds import Pin, Pins
from onrecord.rules.days import DAY_MS, to_date, today
from onrecord.rules.rates import rate, wilson
from onrecord.rules.record import LABELS
from onrecord.rules.tables import row
from onrecord.store.counts import Counts
from onrecord.store.home import Home
from onrecord.store.tables import Tables

DAY = today() - 2


def event(seq, label="CORRECT", answerable=True, hour=12, **fields):
    fields = {"kind": "served", "source": "rules", "tag": "m", "ruler": "r", **fields}
    ts_ms = DAY * DAY_MS + hour * 3_600_000
    common = {"ledger": "l", "citizen": "ada", "prompt": f"{seq:032x}", "key_id": "k", "rule": "x"}
    return GradeEvent(seq=seq, ts_ms=ts_ms, label=label, answerable=answerable, **common, **fields)


def batch(first, *events, host="h"):
    return Batch(host=host, outbox=f"outbox-{host}", first=first, chain="", events=list(events))


def test_wilson_matches_worked_values():
    """4 of 20 is (4 + 1.92 ± 1.96 √(3.2 + 0.96)) / 23.84, and no data has no rate."""
    assert wilson(4, 20) == pytest.approx((0.081, 0.416), abs=5e-4)
    assert wilson(0, 10) == pytest.approx((0, 0.2775), abs=5e-5)
    assert (rate(0, 0).rate, rate(0, 0).high) == (None, None)


def test_rates_leave_undecided_answers_out_and_say_how_many():
    """NO_CLAIM is in the denominator but never a success; open answerability is undecided for both split rates."""
    tally = Counter(
        {
            ("FABRICATED", False): 4,
            ("ABSTAINED", False): 15,
            ("NO_CLAIM", False): 1,
            ("JUDGE", False): 3,
            ("CORRECT", True): 6,
            ("ABSTAINED", True): 2,
            ("FABRICATED", None): 2,
            ("NO_CLAIM", None): 5,
        }
    )
    made = row(tally, day=to_date(DAY), build="b", pinned=True, kind="served", ruler="r", open=False, revision=1)
    rates = (made.fabrication, made.correct, made.fabrication_all)
    assert [(each.k, each.n, each.undecided) for each in rates] == [(4, 20, 5), (6, 8, 2), (6, 35, 3)]


@settings(derandomize=True, max_examples=15, database=None, deadline=None)
@given(st.integers(0, 10**6))
def test_counts_do_not_depend_on_order_or_repeats(tmp_path_factory, seed):
    """A regrade may come before its grade, and an older regrade after a newer one."""
    chance = random.Random(seed)
    grades = [event(seq, chance.choice(LABELS), chance.choice([True, False, None])) for seq in range(1, 21)]
    regrades = [event(chance.randint(1, 20), chance.choice(LABELS), None, source="regrade") for _ in range(12)]
    batches = [batch(n, each) for n, each in enumerate(grades + regrades, 1)]
    batches += chance.sample(batches, 10)
    chance.shuffle(batches)
    last = {regrade.seq: regrade.label for regrade in regrades}
    expected = Counter(last[g.seq] if last.get(g.seq, "JUDGE") != "JUDGE" else g.label for g in grades)
    with Home(tmp_path_factory.mktemp("home")) as home:
        Counts(home).add(batches)
        (only,) = Counts(home).rows(DAY, Pins())
    assert +Counter(only.counts) == expected


def test_rulers_and_shadow_get_rows_of_their_own_and_probe_asks_none(home):
    """Rates never mix rulers, and a wrapper makes another build."""
    events = [event(1), event(1, ruler="s"), event(2, kind="shadow"), event(3, kind="probe"), event(4, wrapper="w")]
    Counts(home).add([batch(1, *events)])
    assert [(each.build, each.kind, each.ruler, each.answers) for each in Counts(home).rows(DAY, Pins())] == [
        ("m", "served", "r", 1),
        ("m", "served", "s", 1),
        ("m", "shadow", "r", 1),
        ("m+w", "served", "r", 1),
    ]


def test_a_tag_that_moves_during_a_day_splits_it(home):
    """A pin holds from its time and on its host; an answer's own digest outranks it."""
    Counts(home).add([batch(1, event(1, hour=1), event(2, hour=9), event(3, hour=20), event(4, digest="own"))])
    Counts(home).add([batch(1, event(1, hour=20), host="other")])
    pins = Pins([Pin("m", "old", since_ms=DAY * DAY_MS + 7_200_000), Pin("m", "new", "h", DAY * DAY_MS + 36_000_000)])
    assert {each.build: (each.answers, each.pinned) for each in Counts(home).rows(DAY, pins)} == {
        "m": (1, False),
        "old": (2, True),
        "new": (1, True),
        "own": (1, True),
    }


def test_a_revision_is_appended_only_when_the_table_differs(home):
    """The first revision stays as it was stored."""
    counts, tables = Counts(home), Tables(home)
    counts.add([batch(1, event(1))])
    first = tables.seal(DAY)
    assert tables.seal(DAY) is None
    counts.add([batch(2, event(1, "FABRICATED", source="regrade"))])
    assert (first.revision, tables.seal(DAY).revision) == (1, 2)
    assert tables.rows()[0].counts["FABRICATED"] == 1
    assert tables.journal.between(1, 1)[0][3] == msgspec.json.encode(first)
