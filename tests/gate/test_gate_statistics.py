from itertools import product
from math import comb, log, sqrt

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from onrecord.rules.gate.statistics import newcombe_lower, sign_flip_test, sign_test, tango_upper

Z_99 = 2.3263478740408408
quick = settings(derandomize=True, max_examples=60, deadline=None)


@pytest.mark.parametrize(
    ("worse", "better", "pairs", "low", "high"), [(1, 7, 21, -0.517, -0.026), (86, 150, 1600, -0.059, -0.021)]
)
def test_tango_gives_the_textbook_intervals(worse, better, pairs, low, high):
    """Two one-sided 97.5% bounds make the well-known 95% intervals."""
    assert tango_upper(worse, better, pairs, 0.975) == pytest.approx(high, abs=5e-4)
    assert -tango_upper(better, worse, pairs, 0.975) == pytest.approx(low, abs=5e-4)


def test_tango_without_discordant_pairs():
    """The bound is z²/(n + z²), so that identical answers first clear 0.02 at 266 pairs."""
    assert tango_upper(0, 0, 100, 0.99) == pytest.approx(Z_99**2 / (100 + Z_99**2))
    assert tango_upper(0, 0, 265, 0.99) > 0.02 >= tango_upper(0, 0, 266, 0.99)
    assert tango_upper(5, 0, 5, 0.99) == 1


@quick
@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 400))
def test_tango_agrees_with_a_numerical_likelihood(worse, better, same):
    """At the bound, the score statistic under a numerically maximised likelihood is the critical value."""
    pairs = worse + better + same
    bound = tango_upper(worse, better, pairs, 0.99)
    best = minimize_scalar(
        lambda q: -(worse * log(q + bound) + better * log(q) + same * log(1 - 2 * q - bound)),
        bounds=(max(0, -bound), (1 - bound) / 2),
        options={"xatol": 1e-10},
    )
    score = (pairs * bound - worse + better) / sqrt(pairs * (2 * best.x + bound * (1 - bound)))
    assert score == pytest.approx(Z_99, abs=1e-4)


@pytest.mark.parametrize(("worse", "better"), [(0, 0), (0, 4), (7, 0), (8, 0), (15, 3), (600, 500)])
def test_sign_test_is_the_binomial_tail(worse, better):
    """The p-value equals the tail summed in whole numbers."""
    n = worse + better
    assert sign_test(worse, better) == pytest.approx(sum(comb(n, k) for k in range(worse, n + 1)) / 2**n)


@pytest.mark.parametrize(
    ("counts", "low", "high"), [((56, 70, 48, 80), 0.0524, 0.3339), ((9, 10, 3, 10), 0.1705, 0.8090)]
)
def test_newcombe_gives_the_textbook_intervals(counts, low, high):
    """9/10 has Wilson 0.5958–0.9821 and 3/10 has 0.1078–0.6032: 0.6 - hypot(0.3042, 0.3032) is 0.1705."""
    assert newcombe_lower(*counts, 0.975) == pytest.approx(low, abs=1e-4)
    assert -newcombe_lower(*counts[2:], *counts[:2], 0.975) == pytest.approx(high, abs=1e-4)


@quick
@given(st.lists(st.integers(-3, 3), max_size=8))
def test_sign_flip_equals_enumeration(differences):
    """The p-value is the share of all assignments of signs that sum as high."""
    sums = [sum(signs) for signs in product(*((value, -value) for value in differences))]
    assert sign_flip_test(differences) == pytest.approx(sum(total >= sum(differences) for total in sums) / len(sums))
