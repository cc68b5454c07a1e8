import hashlib
import json
import random
import sqlite3

import pytest
from loop_desk import write_rows

from onrecord.bus.campaign_messages import CampaignResult
from onrecord.loop.campaigns.evaluators import exact, paired
from onrecord.loop.campaigns.proposal import Paired
from onrecord.loop.campaigns.research import Research
from onrecord.rules.errors import BadInput, FrozenChanged, OnrecordError
from onrecord.store.facts import Registry

PAIRED = 'kind = "paired"\nbetter = "lower"\ninputs = "inputs.jsonl"\nfiles = ["bench.sh"]\n'
CACHE = "Caching the lookup table lowers signing latency"
WINDOW = "A wider window shortens the scalar multiplication"
BATCH = "Batch inversion halves the field operations"


@pytest.fixture
def lab(home, tmp_path):
    write_rows(tmp_path / "inputs.jsonl", [{"input": number} for number in range(12)])
    (tmp_path / "bench.sh").write_text("time sign\n")
    return Research(home)


def propose(folder, name, *claims, evaluator=PAIRED, new=""):
    tables = [f'[[hypotheses]]\nid = "h{n}"\nclaim = "{claim}"\nnew = "{new}"\n' for n, claim in enumerate(claims, 1)]
    (path := folder / f"{name}.toml").write_text(f'name = "{name}"\n[evaluator]\n{evaluator}' + "".join(tables))
    return path


def measure(folder, saving, inputs=range(12)):
    """Inputs differ far more than the arms do, and the arms give one nonce to different inputs."""
    baseline = [{"nonce": n, "input": n, "arm": "baseline", "value": 100 * n} for n in inputs]
    candidate = [{"nonce": 11 - n, "input": n, "arm": "candidate", "value": 100 * n - saving + n % 2} for n in inputs]
    write_rows(path := folder / f"saving{saving}-{len(inputs)}.jsonl", baseline + candidate[::-1])
    return path


def test_a_campaign_hands_the_next_its_priors_and_exclusions(lab, services, cli, tmp_path):
    """Failures stand beside passes, results reach the fleet by id and hash alone, and a repeat is refused."""
    first = propose(tmp_path, "c004", CACHE, WINDOW, BATCH)
    assert cli("campaign", "register", first).returncode == 0
    assert lab.campaigns()[0].state == "registered"
    assert cli("campaign", "run", first, "h1", measure(tmp_path, 5), "--usd", 1.5).returncode == 0
    broken = cli("campaign", "run", first, "h2", measure(tmp_path, -5), "--usd", 2)
    assert (broken.returncode, "not upheld" in broken.stdout) == (3, True)
    cli("campaign", "drop", "c004", "h3", "--stage", "build", "--reason", "needs 40 GB", "--usd", 3)
    assert "c004: running, $6.50" in cli("campaign", "show").stdout
    cli("campaign", "close", first, "--reason", "done")
    brief = json.loads(cli("campaign", "brief", "--json").stdout)
    assert [(each["id"], each["status"]) for each in brief["priors"]] == [("h1", "holds")]
    assert [(each["stage"], each["usd"]) for each in brief["exclusions"]] == [("evaluation", 2), ("build", 3)]
    assert (brief["claims"], brief["upheld"]) == (2, 1)
    assert "At build, for $3.00: needs 40 GB" in cli("campaign", "brief").stdout

    refused = cli("campaign", "register", propose(tmp_path, "c005", WINDOW))
    assert (refused.returncode, "repeats c004/h2" in refused.stderr) == (3, True)
    assert cli("campaign", "register", propose(tmp_path, "c005", WINDOW, new="signed digits")).returncode == 0

    cli("table")  # Waits until the central home has heard all that this host stated.
    lines = {json.loads(line)["id"]: line for line in cli("campaign", "export").stdout.splitlines()}
    announced = Registry(services).of(CampaignResult)
    assert [fact.sha256 for fact in announced] == [hashlib.sha256(lines[n].encode()).hexdigest() for n in ("r3", "r5")]
    assert "window" not in repr(announced)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("c1.toml", "lower", "higher"),
        ("c1.toml", "[evaluator]", "[evaluator]\nconfidence = 0.8"),
        ("c1.toml", "signing", "verifying"),
        ("inputs.jsonl", "11", "12"),
        ("bench.sh", "sign", "true"),
    ],
)
def test_a_changed_evaluator_or_hypothesis_is_refused(lab, cli, tmp_path, name, old, new):
    """With exit 4, by every command that reads the proposal, and nothing is appended."""
    lab.register(proposal := propose(tmp_path, "c1", CACHE))
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    for words in (
        ["run", proposal, "h1", measure(tmp_path, 5)],
        ["register", proposal],
        ["amend", proposal, "--reason=x"],
    ):
        assert cli("campaign", *words).returncode == 4
    assert len(lab.ledger.records()) == 1


def test_nothing_runs_before_it_is_registered_or_after_it_is_closed(lab, tmp_path):
    """A later hypothesis needs an amendment; a comment is no change; the ledger refuses an update."""
    proposal, rows = propose(tmp_path, "c1", CACHE), measure(tmp_path, 5)
    lab.register(proposal, dry_run=True)
    with pytest.raises(BadInput, match="no campaign"):
        lab.grade(proposal, "h1", rows, "holds", 0)
    lab.register(proposal)
    proposal.write_text("# A comment.\n" + proposal.read_text())
    lab.register(proposal)
    propose(tmp_path, "c1", CACHE, WINDOW, BATCH)
    with pytest.raises(FrozenChanged, match="amend"):
        lab.register(proposal)
    with pytest.raises(BadInput, match="no registered hypothesis h2"):
        lab.grade(proposal, "h2", rows, "holds", 0)
    lab.amend(proposal, "two more ideas")
    assert lab.grade(proposal, "h2", rows, "holds", 0).upheld
    lab.close("c1", "out of money")
    with pytest.raises(BadInput, match="closed"):
        lab.grade(proposal, "h3", rows, "holds", 0)
    with sqlite3.connect(tmp_path / "home/host.db") as connection, pytest.raises(sqlite3.Error, match="append-only"):
        connection.execute("DELETE FROM research")


def test_no_run_is_repeated_until_it_holds(lab, tmp_path):
    """Leaving inputs out gives no verdict; the same file is not paid twice; a withdrawal buys no new attempt."""
    lab.register(proposal := propose(tmp_path, "c1", CACHE))
    partial = lab.grade(proposal, "h1", measure(tmp_path, 5, range(10)), "holds", 1).finding
    assert (partial.verdict, partial.reason) == ("inconclusive", "2 inputs registered and not measured")
    broken = lab.grade(proposal, "h1", measure(tmp_path, -5), "holds", 2)
    assert lab.grade(proposal, "h1", measure(tmp_path, -5), "holds", 2) == broken
    with pytest.raises(BadInput, match="settled"):
        lab.grade(proposal, "h1", measure(tmp_path, 5), "holds", 0)
    lab.correct(broken.result, "throttled", 4, withdraws=True)
    (branch,) = lab.campaigns()[0].branches
    assert (branch.status, branch.usd, branch.excluded) == ("inconclusive", 5, False)
    with pytest.raises(BadInput, match="all its runs"):
        lab.grade(proposal, "h1", measure(tmp_path, 5), "holds", 0)


def test_rows_pair_by_input_and_never_by_label(lab, tmp_path):
    """Matching nonces on different inputs are no pairs, and a row with only a label is refused."""
    lab.register(proposal := propose(tmp_path, "c1", CACHE, evaluator='kind = "paired"\nbetter = "lower"\n'))
    arms = (("baseline", 9), ("candidate", 1))
    rows = [{"nonce": n, "input": f"{arm}{n}", "arm": arm, "value": value} for n in range(12) for arm, value in arms]
    write_rows(path := tmp_path / "rows.jsonl", rows)
    assert lab.grade(proposal, "h1", path, "holds", 0).finding.reason == "24 inputs measured in one arm only"
    write_rows(path, [{"nonce": 1, "baseline": 2, "candidate": 1}])
    with pytest.raises(BadInput, match="never by a label"):
        lab.grade(proposal, "h1", path, "holds", 0)
    path.write_text("input,baseline,candidate\na,3,2\nTotal,3,2\n")
    with pytest.raises(BadInput, match="sum of the other rows"):
        lab.grade(proposal, "h1", path, "holds", 0)
    path.write_text("\ufeffTimings\n\nInput;Baseline;Candidate\n" + "".join(f"{n};3,5;2\n" for n in range(12)))
    assert lab.grade(proposal, "h1", path, "holds", 0).finding.effect == 1.5


def arms_of(gains):
    return {
        "baseline": {str(n): [0.0] for n in range(len(gains))},
        "candidate": {str(n): [g] for n, g in enumerate(gains)},
    }


def test_the_paired_interval_by_hand():
    """Gains 1 to 5: mean 3, standard error √(2.5/5), t(4) = 2.7764, so 3 ± 1.9632. Repeats add no pairs."""
    evaluator, arms = Paired(better="higher", min_pairs=5), arms_of([1, 2, 3, 4, 5])
    arms["candidate"]["0"] = [0, 2] * 50
    finding = paired(arms, evaluator, None, 0)
    assert (finding.inputs, finding.low, finding.high) == pytest.approx((5, 1.0368, 4.9632), abs=1e-4)
    assert [paired(arms, evaluator, None, least).verdict for least in (1, 2, 5)] == ["holds", "inconclusive", "breaks"]
    assert paired(arms_of([0] * 5), evaluator, None, 0).verdict == "breaks"


def test_more_attempts_buy_no_luck():
    """With no true gain, five attempts together hold about as rarely as one: 2.5 in 100."""
    chance, evaluator = random.Random(1), Paired(better="higher", max_runs=5)

    def attempt():
        return paired(arms_of([chance.gauss(0, 1) for _ in range(10)]), evaluator, None, 0).verdict == "holds"

    assert 5 <= sum(any(attempt() for _ in range(5)) for _ in range(600)) <= 25


def test_the_exact_check(lab, tmp_path):
    """One wrong or unsteady output breaks it, and a missing one is no pass."""
    outcomes = {"a": {"1"}, "b": {"2"}}
    outputs = outcomes, {"a": {"1"}}, {"a": {"9"}}, {"a": {"1"}, "b": {"2", "3"}}
    assert [exact(each, outcomes).verdict for each in outputs] == ["holds", "inconclusive", "breaks", "breaks"]
    write_rows(tmp_path / "vectors.jsonl", [{"input": {"k": 1, "m": 2}, "expected": 2**200}])
    lab.register(
        proposal := propose(tmp_path, "c1", CACHE, BATCH, evaluator='kind = "exact"\noutcomes = "vectors.jsonl"\n')
    )
    for hypothesis, output, verdict in (("h1", 2**200, "holds"), ("h2", 2**200 + 1, "breaks")):
        write_rows(path := tmp_path / "outputs.jsonl", [{"input": {"m": 2, "k": 1}, "output": output}])
        assert lab.grade(proposal, hypothesis, path, "holds", 0).finding.verdict == verdict


@pytest.mark.parametrize(
    ("claim", "new", "refused"),
    [
        (CACHE.upper(), "", True),
        ("Signing latency is lowered when we cache lookup tables", "", True),
        ("Caching the lookup table in memory reduces signing latency", "", True),
        (CACHE, "nothing new", True),
        (CACHE, "caches the lookup table", True),
        (CACHE, "the table now fits in L1", False),
        ("Precomputing nonces lowers signing latency", "", False),
    ],
)
def test_repeats(lab, tmp_path, claim, new, refused):
    """A reworded exclusion is refused, and `new` must say something that the old claim did not."""
    lab.register(propose(tmp_path, "c1", CACHE))
    lab.drop("c1", "h1", "design", "too large", 0)
    try:
        lab.register(propose(tmp_path, "c2", claim, new=new))
    except OnrecordError as error:
        assert "repeats c1/h1" in str(error)
    assert len(lab.campaigns()) == 2 - refused
