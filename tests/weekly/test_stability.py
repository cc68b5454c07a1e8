from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from onrecord.rules.days import to_date
from onrecord.rules.gate.policy import default_policy
from onrecord.rules.stability import homogeneity, stability
from onrecord.rules.tables import row

TODAY = 20_000


def days(counts, last=TODAY - 1, **names):
    names = {"build": "b", "pinned": True, "kind": "served", "ruler": "r", "open": False, "revision": 1} | names
    return [
        row(
            Counter({("FABRICATED", False): k, ("ABSTAINED", False): n - k, ("JUDGE", False): 9}),
            day=to_date(day),
            **names,
        )
        for day, (k, n) in enumerate(counts, last - len(counts) + 1)
    ]


def judged(rows):
    return stability(rows, "r", TODAY, default_policy().stability)


@pytest.mark.parametrize(
    ("rows", "days_left"),
    [
        ([], 7),
        (days([(4, 20)] * 7), 0),
        (days([(0, 20)] * 7), 0),
        (days([(4, 20)] * 6), 1),
        (days([(4, 20)] * 7, last=TODAY), 1),
        (days([(4, 20)] * 4 + [(4, 19)] + [(4, 20)] * 2), 5),
        # Far from the week's 20%, but no more than chance gives at 20 a day.
        (days([(1, 20), (7, 20)] + [(4, 20)] * 5), 0),
        # Not homogeneous at this size, but every day is within exactly five points.
        (days([(1500, 10_000), (2500, 10_000)] + [(2000, 10_000)] * 5), 0),
        (days([(1490, 10_000), (2510, 10_000)] + [(2000, 10_000)] * 5), 1),
        (days([(10, 100)] * 4 + [(60, 100)] * 3), 4),
        (days([(4, 20)] * 7, kind="shadow"), 7),
        (days([(4, 20)] * 4, last=TODAY - 4, ruler="old") + days([(4, 20)] * 3), 4),
        (days([(2, 10)] * 7) + days([(2, 10)] * 7, build="other"), 0),
        (days([(60, 100)] * 7, last=TODAY - 4) + days([(10, 100)] * 3), 0),
    ],
)
def test_days_left(rows, days_left):
    """Seven closed days of served traffic under one ruler, each with 20 decided prompts and a steady rate."""
    found = judged(rows)
    assert (found.stable, found.days_left) == (days_left == 0, days_left)


def test_the_message_names_the_day_and_the_cause():
    """The operator learns how far off training is, and why."""
    assert judged(days([(1, 12), (4, 20), (4, 20)])).message == (
        "2 of 7 closed days are stable, so training is at least 5 days off: "
        "2024-10-01 has 12 decided unanswerable prompts of the 20 needed."
    )
    assert "homogeneity has p =" in judged(days([(10, 100), (60, 100)])).message


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 200), st.integers(1, 200)), min_size=2, max_size=7))
def test_homogeneity_is_pearsons_test(table):
    """It agrees with scipy's test on the days' table of counts."""
    expected = chi2_contingency(table, correction=False).pvalue
    assert homogeneity([(k, k + rest) for k, rest in table]) == pytest.approx(expected)
