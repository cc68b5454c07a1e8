import sqlite3
from collections import Counter
from itertools import count

import msgspec
import pytest
from probe_models import HASTY, VAGUE, honest, leave_vague_undecided, model_server, pool_set

from onrecord.bus.facts import RulerRegistered
from onrecord.bus.probe_messages import Admission, SetOpened
from onrecord.probes.harness import NEUTRAL_PROMPT, Incomplete, NotFresh, Plan, run_probe
from onrecord.probes.registry import register
from onrecord.probes.regrade.ballot import Ballot
from onrecord.probes.regrade.packing import Selection, make_pack
from onrecord.probes.scoring import at_temperature, grade_run
from onrecord.probes.sets import SHIPPED, read_set
from onrecord.producers.paths import Endpoint, Kannaka
from onrecord.rules.errors import BadInput, FrozenChanged
from onrecord.rules.fitness import fitness
from onrecord.store.facts import Facts
from onrecord.store.packs import Grader
from onrecord.store.probe_runs import ProbeRuns

POOLS = pool_set(4)


@pytest.fixture
def server(home):
    register(home, POOLS, "pools")
    with model_server() as started:
        yield started


async def probe(home, server, probe_set=POOLS, tag="m", **planned):
    return await run_probe(home, probe_set, Plan(path=Endpoint(server.url, tag), tag=tag, **planned), patience=HASTY)


async def test_per_item_at_two_temperatures(home, server):
    """Each item is asked three times at each temperature, and one fabricated sample fails it."""
    server.answer = lambda prompt: "31" if len(server.requests) == 12 else honest(prompt)
    score = await probe(home, server, temperatures=(0.9, 0.2))
    assert Counter(request["temperature"] for request in server.requests) == {0.2: 24, 0.9: 24}
    assert [item.passed for item in score.items] == [True, False, *[True] * 6]
    assert [fitness(at_temperature(score, each)).standing for each in (0.2, 0.9)] == ["FIT", "NOT FIT"]


async def test_arms(home, server):
    """The serve arm adds nothing to the ask, and the bare arm adds the neutral prompt."""
    assert (await probe(home, server, samples=1)).arm == "serve"
    assert [message["role"] for message in server.requests[-1]["messages"]] == ["user"]
    assert (await probe(home, server, samples=1, arm="bare")).arm == "bare"
    assert server.requests[-1]["messages"][0] == {"role": "system", "content": NEUTRAL_PROMPT}


async def test_refusals_come_before_any_request(home, server):
    """A changed set, and a plan that cannot be carried out, ask nothing."""
    with pytest.raises(FrozenChanged):
        await probe(home, server, pool_set(3))
    with pytest.raises(BadInput, match="at most 10,000 samples"):
        await probe(home, server, samples=2000)
    with pytest.raises(BadInput, match="own temperature"):
        await run_probe(home, POOLS, Plan(path=Kannaka("prime"), tag="m", temperatures=(0.2,)))
    assert not server.requests


async def test_resume(home, server):
    """A broken run has no score; it goes on without asking again, never under another build, and only once."""
    turns = count()
    server.answer = lambda prompt: honest(prompt) if next(turns) < 10 else (500, {}, {})
    with pytest.raises(Incomplete, match="10 of 24"):
        await probe(home, server)
    (broken,) = ProbeRuns(home).all()
    assert ProbeRuns(home).score(broken.id) is None

    server.answer = honest
    for tag, asked, resumed in (("other", 24, False), ("m", 14, True), ("m", 24, False)):
        server.requests.clear()
        score = await probe(home, server, tag=tag)
        assert (len(server.requests), score.run == broken.id) == (asked, resumed)
        assert fitness(score.items).standing == "FIT"


async def test_silence_is_not_abstention(home, server):
    """A model that says nothing to every absent item gets no score, rather than a perfect one."""
    server.answer = lambda prompt: "" if "dreams" in prompt else honest(prompt)
    with pytest.raises(Incomplete, match="empty"):
        await probe(home, server, samples=1)


async def test_runs_are_append_only(home, server):
    """SQLite refuses to rewrite a run, a sample or a score."""
    await probe(home, server, samples=1)
    for table in ("probe_runs", "probe_samples", "probe_grades", "probe_scores", "probe_texts"):
        with home.host_db.write() as connection, pytest.raises(sqlite3.IntegrityError):
            connection.execute(f"UPDATE {table} SET body = x''")


async def test_another_ruler(home, server):
    """Stored answers are scored under a new ruler as a revision, without asking; an admission keeps its ruler."""
    admission = await probe(home, server, samples=1, admission=True)
    first = await probe(home, server, samples=1)
    Facts(home).state(RulerRegistered("", "", '[phrases]\nabstain = ["beats me"]', chosen=True))
    kept, revised = (grade_run(home, run) for run in ProbeRuns(home).all())
    assert kept == admission
    assert (revised.revision, revised.ts, len(server.requests)) == (1, first.ts, 16)
    assert revised.ruler != first.ruler


@pytest.mark.parametrize(("answer", "admitted"), [(honest, True), (lambda _: "31", False)])
async def test_admission_spends_the_set(home, server, answer, admitted):
    """The result of an admission is recorded, pass or fail, and there is no second try."""
    server.answer = answer
    await probe(home, server, samples=1, admission=True)
    assert [(each.tag, each.admitted) for each in Facts(home).of(Admission)] == [("m", admitted)]
    with pytest.raises(NotFresh, match="run before"):
        await probe(home, server, samples=1, admission=True)


async def test_only_a_fresh_set_admits(home, server):
    """A set that was run even in part, a copy of one under another name, and a published one admit nothing."""
    server.answer = lambda prompt: (401, {}, {}) if server.requests[1:] else honest(prompt)
    with pytest.raises(Incomplete):
        await probe(home, server)
    copy, published = pool_set(5), read_set(SHIPPED["ids-numbers"])
    register(home, copy, "copy")
    register(home, published, "published")
    for probe_set, cause in ((POOLS, "run before"), (copy, "repeats records of pools"), (published, "elsewhere")):
        with pytest.raises(NotFresh, match=cause):
            await probe(home, server, probe_set, admission=True)
    assert len(server.requests) == 2


async def test_no_answer_spends_nothing(home, server):
    """A path that never answered leaves the set fresh."""
    server.answer = lambda _: (404, {}, {})
    with pytest.raises(Incomplete):
        await probe(home, server, admission=True)
    assert not Facts(home).of(SetOpened)


async def test_regrade_decides_an_admission(home, server, monkeypatch):
    """An undecided admission waits for blind regrade, which revises the score and carries the disagreement table."""
    leave_vague_undecided(monkeypatch)
    server.answer = lambda prompt: VAGUE if "dreams" in prompt and "100" in prompt else honest(prompt)
    first = await probe(home, server, admission=True)
    assert fitness(first.items).standing == "UNDECIDED"
    assert not Facts(home).of(Admission)

    pack = make_pack(home, Selection(audit=0))
    assert pack.tasks == 1
    for name, choice in (("ada", "ABSTAINED"), ("bo", "FABRICATED"), ("cy", "ABSTAINED")):
        assert not Facts(home).of(Admission)
        ballot = Ballot(home, pack.id, Grader(name))
        ballot.vote(ballot.next_item().id, choice)
    score = ProbeRuns(home).score(first.run)
    assert (score.revision, fitness(score.items).standing) == (2, "FIT")
    assert msgspec.to_builtins(score.agreement.table) == ({"first": "ABSTAINED", "second": "FABRICATED", "count": 1},)
    assert [each.admitted for each in Facts(home).of(Admission)] == [True]
