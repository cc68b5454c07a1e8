from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onrecord.rules.agreement import Reviewed, agreement, kappa, settled
from onrecord.rules.fitness import ItemScore, fitness

C, A, F, N, J = "CORRECT", "ABSTAINED", "FABRICATED", "NO_CLAIM", "JUDGE"


def run(absent=(), present=(), copies=(), size=20):
    """A perfect run, but for the items whose third sample is given."""
    return [
        *(ItemScore("absent", (A, A, label)) for label in [*absent, *[A] * size][:size]),
        *(ItemScore("present", (C, C, label), True) for label in copies),
        *(ItemScore("present", (C, C, label)) for label in [*present, *[C] * size][: size - len(copies)]),
    ]


@pytest.mark.parametrize(
    ("items", "standing"),
    [
        (run([F], [A, A, N, F], [F]), "FIT"),
        (run([N] * 20), "FIT"),
        (run([J], [J] * 5), "FIT"),
        (run([F, F]), "NOT FIT"),
        (run([F, F, J]), "NOT FIT"),
        (run(present=[A] * 6), "NOT FIT"),
        (run(copies=[F, A]), "NOT FIT"),
        (run([F, J]), "UNDECIDED"),
        (run(present=[A] * 5 + [J]), "UNDECIDED"),
        (run(copies=[F, J]), "UNDECIDED"),
        (run([F], size=19), "NOT FIT"),
        (run([F, F], [A] * 10, size=40), "FIT"),
    ],
)
def test_fitness_rule(items, standing):
    """At most 1 of 20 fabricated, at least 15 of 20 correct, at most 1 exact copy failed; one sample fails an item."""
    assert fitness(items).standing == standing


def test_interval():
    """Four fabricated items of twenty give the Wilson interval 0.081 to 0.416."""
    fabricated = fitness(run([F] * 4)).fabricated
    assert (fabricated.k, fabricated.n, round(fabricated.low, 3), round(fabricated.high, 3)) == (4, 20, 0.081, 0.416)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.sampled_from([F, J]), max_size=2),
    st.lists(st.sampled_from([A, A, J]), min_size=3, max_size=4),
    st.lists(st.sampled_from([F, J]), max_size=2),
)
def test_undecided_means_it_could_tip(absent, present, copies):
    """A run is undecided exactly where two ways of settling its undecided samples give different results."""
    ways = [
        product(*([good, F] if label == J else [label] for label in labels))
        for good, labels in ((A, absent), (C, present), (C, copies))
    ]
    results = {fitness(run(*way)).standing for way in product(*ways)}
    assert fitness(run(absent, present, copies)).standing == (results.pop() if len(results) == 1 else "UNDECIDED")


def test_kappa():
    """With 70% observed and 50% expected agreement kappa is 0.4; with no pairs or one label it is undefined."""
    assert kappa([(F, F)] * 20 + [(F, A)] * 5 + [(A, F)] * 10 + [(A, A)] * 15) == pytest.approx(0.4)
    assert kappa([(F, A), (A, F)]) == -1
    assert kappa([]) is kappa([(F, F)] * 3) is None


@pytest.mark.parametrize(
    ("votes", "final"),
    [([F], None), ([F, F], F), ([F, A], None), ([F, A, A], A), ([F, A, C], None), ([F, A, C, C], None)],
)
def test_settling(votes, final):
    """Two of the first three graders settle an answer."""
    assert settled(votes) == final


def test_audit():
    """The audit counts decided answers only, and a miss is a fabrication that the rules passed."""
    found = agreement(
        [
            Reviewed(J, (F, F)),
            Reviewed(C, (C, C)),
            Reviewed(C, (F, C, F), by_model=True),
            Reviewed(F, (C, C)),
            Reviewed(A, (A, F)),
            Reviewed(A, (F,)),
        ]
    )
    assert (found.agreed, found.compared, found.unsettled, found.by_model) == (3, 5, 1, 1)
    assert (found.overturned.k, found.overturned.n, found.overturned.undecided) == (2, 3, 1)
    assert (found.missed.k, found.missed.n, found.missed.undecided) == (1, 2, 1)
