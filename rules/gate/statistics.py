"""The gate's bounds and tests. All are one-sided, and a positive difference means that the candidate is worse."""

from collections import Counter
from collections.abc import Iterable
from math import hypot, sqrt

import numpy as np
from scipy.special import bdtrc, ndtri

from ..rates import wilson

# Halving an interval of length 2 this often leaves less than 1e-12 of it.
_HALVINGS = 42


def tango_upper(worse: int, better: int, pairs: int, confidence: float) -> float:
    """Tango's score bound on the paired difference `(worse - better) / pairs`, where `pairs` is positive.

    `worse` and `better` count the pairs on which only the candidate, or only the serving build, went wrong.
    """
    z = float(ndtri(confidence))
    low, high = (worse - better) / pairs, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if pairs * middle - (worse - better) < z * sqrt(_tango_variance(worse, better, pairs, middle)):
            low = middle
        else:
            high = middle
    return high


def _tango_variance(worse: int, better: int, pairs: int, difference: float) -> float:
    """The variance of `worse - better` at the most likely cell probabilities that have this difference."""
    linear = (2 * pairs - worse + better) * difference - worse - better
    constant = -better * difference * (1 - difference)
    only_serving = (sqrt(max(linear * linear - 8 * pairs * constant, 0)) - linear) / (4 * pairs)
    return max(pairs * (2 * only_serving + difference * (1 - difference)), 0)


def sign_test(worse: int, better: int) -> float:
    """The exact chance of at least `worse` heads in `worse + better` tosses of a fair coin."""
    return float(bdtrc(worse - 1, worse + better, 0.5)) if worse else 1.0


def newcombe_lower(k1: int, n1: int, k2: int, n2: int, confidence: float) -> float:
    """Newcombe's hybrid score bound below `k1/n1 - k2/n2`, for independent samples that are not empty."""
    z = float(ndtri(confidence))
    first, second = k1 / n1, k2 / n2
    return first - second - hypot(first - wilson(k1, n1, z)[0], wilson(k2, n2, z)[1] - second)


def sign_flip_test(differences: Iterable[int]) -> float:
    """The exact chance of a sum at least this high, were each paired difference as likely to have the other sign."""
    signed = Counter(difference for difference in differences if difference)
    chances = np.ones(1)
    for difference in signed.elements():
        gap = np.zeros(abs(difference))
        chances = (np.concatenate([chances, gap]) + np.concatenate([gap, chances])) / 2
    observed = sum(difference * count for difference, count in signed.items() if difference > 0)
    return min(float(chances[observed:].sum()), 1.0)
