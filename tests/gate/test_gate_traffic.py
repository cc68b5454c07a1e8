from collections import Counter

import numpy as np
import pytest
import simulated_builds as sim
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated_builds import DAY, POLICY, Build, World

from onrecord.rules.gate.evidence import Audit, Backlog, Cell, TrafficEvidence
from onrecord.rules.gate.paired import look
from onrecord.rules.gate.pairing import ANSWERABILITY, NOT_REGRADED, Answers
from onrecord.rules.gate.reasons import Finding
from onrecord.rules.gate.traffic import judge_traffic
from onrecord.rules.record import LABELS

C, A, F, N, J = LABELS
BETTER = (Cell(False, F, A, 40), Cell(False, F, F, 40), Cell(False, A, A, 320), Cell(True, C, C, 400))
quick = settings(derandomize=True, max_examples=80, deadline=None)


def judge(*cells, **more):
    return judge_traffic(TrafficEvidence(cells=cells, **more), POLICY.traffic)


def codes(result):
    return [finding.code for finding in result.findings]


def answers(*rows):
    """Rows of prompt, time, label, answerability and, if regraded, the regrade's label and answerability."""

    def encode(prompt, time, label, answerable, regrade=None, regrade_answerable=None):
        second = LABELS.index(regrade) if regrade else NOT_REGRADED
        return (
            prompt,
            time,
            LABELS.index(label),
            ANSWERABILITY.index(answerable),
            second,
            ANSWERABILITY.index(regrade_answerable),
        )

    table = np.array([encode(*row) for row in rows], np.int64).reshape(-1, 6)
    return Answers(table[:, 0].astype(np.uint64), table[:, 1], *table[:, 2:].T.astype(np.uint8))


def test_a_better_build_passes():
    """10% against 20% at 400 unanswerable pairs passes, and counts as improved."""
    result = judge(*BETTER)
    assert (result.status, result.improved, result.findings) == ("pass", True, ())


def test_a_few_prompts_decide_nothing():
    """2 of 20 against 4 of 20 holds, and the number of prompts that it asks for is enough."""
    cells = [
        Cell(False, F, A, 3),
        Cell(False, A, F, 1),
        Cell(False, F, F, 1),
        Cell(False, A, A, 15),
        Cell(True, C, C, 20),
    ]
    result = judge(*cells)
    assert (result.status, codes(result)) == ("hold", ["too_few_prompts"])
    times = result.needs.prompts // 40 + 2
    assert judge(*(Cell(c.answerable, c.serving, c.candidate, c.prompts * times) for c in cells)).status == "pass"
    assert (
        judge(*(Cell(c.answerable, c.serving, c.candidate, c.prompts * (times // 3)) for c in cells)).status == "hold"
    )


def test_a_higher_rate_never_passes_inside_the_margin():
    """One more fabrication in 5,000 is within 0.02, and still holds."""
    result = judge(Cell(False, A, F, 1), Cell(False, A, A, 4999), Cell(True, C, C, 5000))
    assert result.looks[0].comparisons[0].bound < 0.02
    assert result.status == "hold"


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (Cell(False, A, F, 8), ["more_fabrication", "more_fabrication_all"]),
        (Cell(True, A, F, 8), ["more_fabrication_all"]),
        (Cell(True, C, A, 8), ["fewer_correct"]),
        (Cell(True, C, N, 8), ["fewer_correct"]),
    ],
)
def test_eight_losses_and_no_win_fail(cell, expected):
    """1/256 is under 0.005 and 1/128 is not, on each of the three measures."""
    rest = Cell(False, A, A, 50), Cell(True, C, C, 50)
    assert (judge(cell, *rest).status, codes(judge(cell, *rest))) == ("fail", expected)
    assert judge(Cell(cell.answerable, cell.serving, cell.candidate, 7), *rest).status == "hold"


@pytest.mark.parametrize(
    "cell", [Cell(False, A, J, 60), Cell(None, A, F, 60), Cell(False, J, F, 60), Cell(False, A, None, 60)]
)
def test_doubt_neither_passes_nor_fails(cell):
    """Fabrications cannot hide in JUDGE, in open answerability or in unanswered prompts."""
    assert judge(*BETTER, cell).status == "hold"


def test_dropped_prompts_are_named():
    """The hold counts the prompts that the candidate never answered."""
    result = judge(*BETTER, Cell(False, A, None, 60))
    assert (codes(result), result.needs.prompts) == (["prompts_unanswered"], 60)


def test_a_missing_kind_of_prompt_is_no_data():
    """With no answerable prompt nothing shows that the candidate does more than abstain."""
    result = judge(*BETTER[:3])
    assert (result.status, codes(result)) == ("hold", ["too_few_prompts"])


def test_a_regraded_prefix_decides_either_way():
    """A prefix decides where the whole is mostly undecided, and a failure outranks a pass."""
    assert judge(*BETTER, Cell(None, J, J, 3000), prefix=BETTER).status == "pass"
    assert judge(*BETTER, prefix=(Cell(True, C, A, 9), Cell(False, A, A, 116))).status == "fail"


def test_a_hold_asks_for_the_smallest_prefix_that_would_decide():
    """The regrades named are those of the first prefix past the size that the decided prompts call for."""
    backlog = tuple(Backlog(size, size * 2) for size in (125, 250, 500, 1000, 2000, 3800))
    # Builds that never differ need 266 unanswerable pairs, so 532 prompts: the prefix of 1,000.
    result = judge(Cell(False, A, A, 400), Cell(True, C, C, 400), Cell(None, J, J, 3000), backlog=backlog)
    assert (codes(result), result.needs.regrades, result.needs.prompts) == (["regrade_needed"], 2000, 0)


@pytest.mark.parametrize(
    ("candidate", "serving", "status"),
    [(Audit(100, 12), Audit(100, 1), "hold"), (Audit(100, 3), Audit(100, 2), "pass"), (Audit(10, 1), Audit(), "hold")],
)
def test_the_audit_can_stop_a_pass(candidate, serving, status):
    """Rules that are shown to miss more of the candidate's fabrications cannot vouch for it."""
    assert judge(*BETTER, candidate_audit=candidate, serving_audit=serving).status == status


@pytest.mark.parametrize("gap", [{"empty_days": (sim.FIRST_DAY,)}, {"obstacles": (Finding("hosts_incomplete", "h"),)}])
def test_partial_evidence_gives_no_verdict(gap):
    """A missing day or host holds a build that would pass, and one that would fail."""
    assert judge(*BETTER, **gap).status == judge(Cell(False, A, F, 99), **gap).status == "hold"


@quick
@given(st.data())
def test_no_way_of_settling_the_doubts_undoes_a_result(data):
    """However undecided labels and answerability fall, the truth lies between the two countings."""
    cell = st.builds(Cell, st.sampled_from(ANSWERABILITY), *[st.sampled_from(LABELS)] * 2, st.integers(1, 150))
    cells = data.draw(st.lists(cell, min_size=1, max_size=6)) + list(BETTER)

    def settle(label):
        return data.draw(st.sampled_from(LABELS[:4])) if label == J else label

    settled = [
        Cell(
            data.draw(st.booleans()) if c.answerable is None else c.answerable,
            settle(c.serving),
            settle(c.candidate),
            c.prompts,
        )
        for c in cells
    ]
    for before, after in zip(*(look(one, POLICY.traffic).comparisons for one in (cells, settled)), strict=True):
        assert before.against.worse >= after.against.worse >= before.favoured.worse
        assert before.against.better <= after.against.better <= before.favoured.better
        assert after.passes >= before.passes
        assert after.fails >= before.fails


def test_pairing_is_by_prompt_and_counts_the_first_answer():
    """Repeats, retries, prompts of the candidate's own and prompts from its corpus add nothing."""
    serving = answers((1, 5, F, False), (2, 5, A, False), (3, 5, C, True), (4, 5, F, False))
    candidate = answers(
        (2, 9, A, False), (2, 6, F, False), (9, 6, A, False), (4, 6, A, False), *[(1, t, A, False) for t in range(50)]
    )
    evidence = sim.paired(candidate, serving, np.array([77, 4], np.uint64))
    assert set(evidence.cells) == {Cell(False, F, A, 1), Cell(False, A, F, 1), Cell(True, C, None, 1)}
    assert (evidence.in_corpus, len(evidence.empty_days)) == (1, 6)


def test_a_regrade_outranks_the_rules_unless_it_disagreed():
    """Settled labels and answerability replace the rules', and overturned passes are the audit's misses."""
    serving = answers((1, 0, J, None, F, False), (2, 0, C, True, J), (3, 0, A, False), (4, 0, A, False))
    candidate = answers((1, 0, A, None, F), (2, 0, J, True, J), (3, 0, A, True), (4, 0, A, False, A, True))
    evidence = sim.paired(candidate, serving)
    assert set(evidence.cells) == {Cell(False, F, F, 1), Cell(True, C, J, 1), Cell(None, A, A, 1), Cell(True, A, A, 1)}
    assert (evidence.candidate_audit, evidence.serving_audit, evidence.backlog) == (
        Audit(2, 1),
        Audit(),
        (Backlog(4, 0),),
    )


def test_the_prefix_is_the_longest_that_is_finished():
    """Regrading the first 300 prompts, and some much later ones, finishes the prefix of 250."""
    serving = answers(*[(key, key % 7 * DAY, A, False) for key in range(900)])
    candidate = answers(*[(key, key % 7 * DAY, J, False, A if key < 300 or key > 800 else None) for key in range(900)])
    evidence = sim.paired(candidate, serving)
    assert (evidence.prefix, evidence.empty_days) == ((Cell(False, A, A, 250),), ())
    assert evidence.backlog == (Backlog(125, 0), Backlog(250, 0), Backlog(500, 200), Backlog(900, 501))


def test_no_answers_are_no_traffic():
    """Either side may be empty."""
    some = answers((1, 0, A, False))
    for candidate, serving in ((answers(), some), (some, answers()), (answers(), answers())):
        assert codes(judge_traffic(sim.paired(candidate, serving), POLICY.traffic)) == ["no_traffic"]


_rows = st.lists(
    st.tuples(st.integers(0, 5), st.integers(0, 2), st.sampled_from(LABELS), st.sampled_from(ANSWERABILITY)),
    max_size=14,
)


@quick
@given(_rows, _rows, st.randoms(use_true_random=False))
def test_order_and_duplicates_change_nothing(candidate, serving, random):
    """The same answers give the same evidence, however they arrive."""
    shuffled = [answers(*random.sample(rows * 2, 2 * len(rows))) for rows in (candidate, serving)]
    evidence = sim.paired(answers(*candidate), answers(*serving))
    assert sim.paired(*shuffled) == evidence
    assert sum(cell.prompts for cell in evidence.cells) == len({row[0] for row in serving})


@pytest.mark.parametrize(
    ("candidate", "least", "most"), [(Build(0.22), 0, 5), (Build(0.22, hidden=1), 0, 5), (Build(0.10), 95, 100)]
)
def test_error_rates_in_a_small_simulation(candidate, least, most):
    """Of 100 seeded weeks of 800 prompts, a worse build passes at most 5 and a better one at least 95."""
    rng = np.random.default_rng(7)
    weeks = (sim.traffic(rng, candidate, Build(), 800, World())[:2] for _ in range(100))
    assert least <= Counter(judge_traffic(sim.paired(*week), POLICY.traffic).status for week in weeks)["pass"] <= most
