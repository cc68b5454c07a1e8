import re
import tempfile
from collections import Counter
from itertools import islice

from hypothesis import given, settings
from hypothesis import strategies as st
from page_samples import grade
from spine_samples import answer

from onrecord.consumers.web.charts import Point, chart, colours
from onrecord.rules.builds import Pin
from onrecord.rules.days import DAY_MS, today
from onrecord.rules.rates import rate
from onrecord.store.answer_index import AnswerIndex, Place
from onrecord.store.facts import Facts
from onrecord.store.grades import Grades
from onrecord.store.home import Home

COUNTS = st.integers(0, 10**7)
RATES = st.builds(lambda k, rest, undecided: rate(k, k + rest, undecided), COUNTS, COUNTS, COUNTS)


def corners(path):
    return [(float(x), float(y)) for x, y in re.findall(r"[ML](\S+) ([\d.]+)", path)]


def test_a_chart_is_drawn_to_scale():
    """4 of 20 reaches 41.6%, so the axis runs to 50% over 180 units: 20% is at 118, and the band spans 161.0-40.2."""
    drawn = chart([[Point(10, rate(4, 20, 5))]], 10, 10)
    (trace,) = drawn.traces
    assert [label for _, label in drawn.rates.ticks] == ["0%", "10%", "20%", "30%", "40%", "50%"]
    assert {y for _, y in corners(trace.line)} == {118}
    assert {y for _, y in corners(trace.band)} == {161.0, 40.2}
    assert (trace.undecided_dots[0].y, "20%") == drawn.undecided.ticks[-1]


def test_colours_are_shared_only_across_time():
    """A year of weekly builds is drawn whole, with neighbours apart; a seventh build at one time is left out."""
    weekly = colours([(week * 7, week * 7 + 6) for week in range(52)])
    assert None not in weekly
    assert all(len(set(weekly[week : week + 6])) == 6 for week in range(47))
    assert colours([(0, 5)] * 7 + [(20, 21)]) == [0, 1, 2, 3, 4, 5, None, 0]


def test_a_day_without_data_breaks_the_line():
    """Neither a missing day nor one with nothing decided is drawn as a zero, or bridged."""
    rates = {1: rate(1, 2), 2: rate(1, 2), 3: rate(0, 0, 4), 4: rate(1, 2), 6: rate(1, 2), 7: rate(1, 2)}
    (trace,) = chart([[Point(*each) for each in rates.items()]], 1, 7).traces
    assert [dot.point.day for dot in trace.dots] == [1, 2, 4, 6, 7]
    assert trace.line.count("M") == trace.band.count("M") == 3


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.dictionaries(st.integers(0, 364), RATES, min_size=1, max_size=5), min_size=1, max_size=6))
def test_every_shape_stays_inside_its_axes(builds):
    """Whatever the rates and days, nothing is clipped, and no two ticks read the same."""
    days = [day for rates in builds for day in rates]
    drawn = chart([[Point(*each) for each in sorted(rates.items())] for rates in builds], min(days), max(days))
    for trace in drawn.traces:
        for axis, path in ((drawn.rates, trace.band + trace.line), (drawn.undecided, trace.undecided)):
            assert all(
                drawn.left - 2 <= x <= drawn.right + 2 and axis.ceiling <= y <= axis.floor for x, y in corners(path)
            )
            assert len({label for _, label in axis.ticks}) == axis.steps + 1


ANSWERS = st.tuples(
    st.integers(0, 2), st.sampled_from([3, 20]), st.sampled_from([None, "31000"]), st.sampled_from("ab")
)
REGRADES = st.tuples(st.integers(0, 99), st.sampled_from(["CORRECT", "FABRICATED", "JUDGE"]))


@settings(derandomize=True, max_examples=8, deadline=None)
@given(
    st.lists(
        st.tuples(st.lists(ANSWERS, min_size=5, max_size=40), st.lists(REGRADES, max_size=8)), min_size=3, max_size=3
    )
)
def test_the_index_agrees_with_reading_every_grade(rounds):
    """Through new answers, regrades and a tag that moves at noon, its counts and pages are those of a full scan."""
    noon = (today() - 1) * DAY_MS + DAY_MS // 2
    with tempfile.TemporaryDirectory() as folder, Home(folder) as home:
        index, grades = AnswerIndex(home), Grades(home)

        def everything():
            return [each for name in home.ledger_names() for each in grades.of_ledger(home.ledger_named(name).id)]

        for turn, (answers, regrades) in enumerate(rounds):
            home.record(
                [answer(id="", days_ago=ago, hour=hour, text=text, citizen=who) for ago, hour, text, who in answers]
            )
            if turn == 1:
                Facts(home).state(Pin("m", "sha256:moved", since_ms=noon))
            grade(home)
            events = [each.event for each in everything()]
            for place, label in regrades:
                event = events[place % len(events)]
                grades.regrade([(event.ledger, event.seq, label, None)])

            scanned = sorted(everything(), key=lambda each: (each.event.ts_ms // DAY_MS, each.n), reverse=True)
            keys = [(each.label, "sha256:moved" if turn and each.event.ts_ms >= noon else "m") for each in scanned]
            counts = index.counts()
            for key, expected in Counter(keys).items():
                groups = {group for group in counts if (group.label, group.build) == key}
                assert sum(counts[group] for group in groups) == expected
                listed, after = [], Place()
                while page := list(islice(index.listing(groups, after), 7)):
                    listed, after = listed + page, Place(page[-1].event.ts_ms // DAY_MS, page[-1].n)
                assert listed == [each for each, own in zip(scanned, keys, strict=True) if own == key]
            assert counts.total() == len(scanned)
