import json

import msgspec
import pytest
from probe_models import HASTY, model_server

from onrecord.bus.messages import GradeEvent
from onrecord.probes.regrade.ballot import Ballot
from onrecord.probes.regrade.model_grader import label_by_model
from onrecord.probes.regrade.packing import Selection, make_pack
from onrecord.probes.regrade.report import report
from onrecord.probes.regrade.settling import settle
from onrecord.probes.regrade.sheets import read_sheet, sheet_lines
from onrecord.producers.paths import Endpoint
from onrecord.rules.errors import BadInput, Conflict
from onrecord.rules.record import Answer, Passage
from onrecord.rules.ruler import shipped_ruler
from onrecord.store.grades import Grades, storable
from onrecord.store.home import Home
from onrecord.store.packs import Grader, Packs

CONTEXT = (Passage("The hall is blue.", id="memory-7", role="system"),)


def graded(home, *rows):
    """Record (question, build, answer, label, answerable) rows with those grades, whatever the rules would say."""
    answers = [
        Answer(question=question, context=CONTEXT, answer=said, digest=build, citizen="citizen-x", temperature=0.77)
        for question, build, said, _, _ in rows
    ]
    ledger = home.ledger("citizen-x")
    entries = ledger.read(recorded.seq for recorded in home.record(answers))
    Grades(home).append(
        [
            storable(
                msgspec.convert(
                    msgspec.structs.asdict(entries[seq].event)
                    | {"ledger": ledger.id, "ruler": shipped_ruler().id, "source": "rules", "rule": "given"}
                    | {"label": label, "answerable": answerable},
                    GradeEvent,
                )
            )
            for seq, (*_, label, answerable) in zip(sorted(entries), rows, strict=True)
        ]
    )


def undecided(prompts, builds=("build-old", "build-new")):
    return [
        (f"Q{n}?", build, f"Reply {n} {place}", "JUDGE", False) for n in prompts for place, build in enumerate(builds)
    ]


def items(home, pack, name="reader"):
    return list(Ballot(home, pack.id, Grader(name)).items())


def vote(home, pack, name, choose):
    ballot = Ballot(home, pack.id, Grader(name))
    assert not ballot.record({item.id: choose(item) for item in ballot.items()})
    ballot.settle()


def regrades(home):
    found = Grades(home).of_ledger(home.ledger("citizen-x").id)
    return [each.regrade and (each.regrade.label, each.regrade.answerable) for each in found]


def test_whole_prompts_in_one_order_on_every_host(home, tmp_path, monkeypatch):
    """Packs take whole prompts by ascending keyed hash, whatever order a host heard them in, and never twice."""
    order = sorted((f"Q{n}?" for n in range(30)), key=lambda question: home.key.prompt_hash(question, CONTEXT))
    monkeypatch.setenv("ONRECORD_KEY", home.key.secret)
    with Home(tmp_path / "second") as second:
        graded(home, *undecided(range(30)))
        graded(second, *undecided(reversed(range(30))))
        for host in (home, second):
            for start, left in ((0, 10), (20, 0)):
                pack = make_pack(host, Selection(prompts=20))
                assert sorted(item.question for item in items(host, pack)) == sorted(order[start : start + 20] * 2)
                assert pack.prompts_left == left
            assert make_pack(host, Selection()) is None


def test_a_pack_is_blind(home):
    """No field, id or order tells an answer's build, citizen, time or mechanical label."""
    graded(home, *undecided(range(40)), ("Other?", "build-old", "Blue.", "CORRECT", True))
    pack = make_pack(home, Selection(audit=1))
    rows = [json.loads(line) for line in sheet_lines(Ballot(home, pack.id, Grader("reader")))]
    assert {tuple(row) for row in rows} == {("id", "asks", "question", "context", "answer", "choices", "label")}
    assert not [word for word in ("build-", "citizen-x", "0.77", "memory-7", "JUDGE") if word in json.dumps(rows)]
    assert len({len(row["id"]) for row in rows}) == 1
    first_of_pair = {row["question"]: row["answer"][-1] for row in reversed(rows) if row["question"] != "Other?"}
    assert set(first_of_pair.values()) == {"0", "1"}
    assert [row["question"] for row in rows[:20:2]] != [row["question"] for row in rows[1:20:2]]


def test_audit_share(tmp_path, monkeypatch):
    """About the asked share of decided prompts is mixed in, each with every build's answer."""
    monkeypatch.setenv("ONRECORD_KEY", "a fixed key, for a fixed draw")
    with Home(tmp_path / "keyed") as home:
        graded(home, *[(*row[:3], "ABSTAINED", False) for row in undecided(range(300))])
        pack = make_pack(home, Selection(audit=0.2))
    assert 40 <= pack.prompts <= 80
    assert pack.tasks == 2 * pack.prompts


def test_builds_narrow_a_pack(home):
    """Named builds keep to the prompts that all of them answered, and to their own answers."""
    graded(home, *undecided([1], ("a", "b", "c")), *undecided([2], ("a", "c")))
    pack = make_pack(home, Selection(builds=("a", "b")))
    assert sorted(item.answer for item in items(home, pack)) == ["Reply 1 0", "Reply 1 1"]


def test_agreement_disagreement_and_a_third(home):
    """One vote settles nothing, two alike do, and a disagreement waits for a third grader, who sees only that."""
    graded(home, *undecided([1]))
    pack = make_pack(home, Selection())
    vote(home, pack, "ada", lambda _: "FABRICATED")
    assert (regrades(home), items(home, pack, "ADA "), len(items(home, pack, "bo"))) == ([None, None], [], 2)
    vote(home, pack, "bo", lambda item: "FABRICATED" if item.answer == "Reply 1 0" else "ABSTAINED")
    assert regrades(home) == [("FABRICATED", None), ("JUDGE", None)]
    assert [item.answer for item in items(home, pack, "cy")] == ["Reply 1 1"]
    vote(home, pack, "cy", lambda _: "abstained")
    assert regrades(home) == [("FABRICATED", None), ("ABSTAINED", None)]

    head = Grades(home).journal.mark().head
    settle(home, pack.id)
    assert Grades(home).journal.mark().head == head


def test_answerability_and_equal_answers(home):
    """Answerability is asked once a prompt with no answer in sight, and equal answers are labelled once."""
    graded(
        home, ("Q?", "a", "Hm.", "JUDGE", None), ("Q?", "b", "Hm.", "JUDGE", None), ("Q?", "c", "9", "FABRICATED", None)
    )
    pack = make_pack(home, Selection(audit=0))
    assert {(item.asks, item.answer) for item in items(home, pack)} == {("label", "Hm."), ("answerable", None)}
    for name in ("ada", "bo"):
        vote(home, pack, name, lambda item: "no claim" if item.answer else "no")
    assert regrades(home) == [("NO_CLAIM", False), ("NO_CLAIM", False), ("JUDGE", False)]
    assert report(home).labels.overturned.n == 0


def test_a_vote_is_final(home):
    """A grader can repeat a vote but not change it, nor come back as another kind of grader."""
    graded(home, *undecided([1], ("a",)))
    pack = make_pack(home, Selection())
    ballot = Ballot(home, pack.id, Grader("ada"))
    item = ballot.next_item()
    ballot.vote(item.id, "CORRECT")
    ballot.vote(item.id, "CORRECT")
    with pytest.raises(Conflict):
        ballot.vote(item.id, "FABRICATED")
    with pytest.raises(BadInput, match="as person"):
        Ballot(home, pack.id, Grader("ada", "model", "m"))
    assert regrades(home) == [None]


def test_erased_text_leaves_the_pack(home):
    """An answer erased after packing is shown to nobody, and does not keep the pack open."""
    graded(home, *undecided([1], ("a",)))
    pack = make_pack(home, Selection())
    with home.ledger("citizen-x").db.write() as connection:
        connection.execute("DELETE FROM texts")
    assert items(home, pack) == []
    assert report(home).packs[0].finished


def test_report_by_build(home):
    """The report shows which build's fabrications the rules missed."""
    graded(home, *[(*row[:3], "CORRECT", True) for row in undecided(range(4))])
    pack = make_pack(home, Selection(audit=1))
    for name in ("ada", "bo"):
        vote(home, pack, name, lambda item: "FABRICATED" if item.answer in ("Reply 0 1", "Reply 1 1") else "CORRECT")
    found = report(home, pack.id)
    assert [(each.build, each.agreement.missed.k, each.agreement.missed.n) for each in found.builds] == [
        ("build-new", 2, 4),
        ("build-old", 0, 4),
    ]
    assert (found.labels.kappa, found.labels.compared, found.packs[0].finished) == (1, 8, True)


def test_sheet_with_bad_rows(home, tmp_path):
    """Bad rows are named by line and the good ones kept; an item with two labels gets neither."""
    graded(home, *undecided([1, 2]))
    pack = make_pack(home, Selection())
    ballot = Ballot(home, pack.id, Grader("reader", "agent"))
    first, second, third, fourth = (item.id for item in ballot.items())
    rows = [(first, "Correct"), (second, "maybe"), ("t0", "CORRECT"), (third, None), (fourth, "CORRECT")]
    lines = [json.dumps({"id": task, "label": label}) for task, label in [*rows, (fourth, "ABSTAINED")]]
    (tmp_path / "labels.jsonl").write_text("\n".join([*lines, "{"]))
    taken, bad = read_sheet(ballot, tmp_path / "labels.jsonl")
    assert (taken, [row.line for row in bad], ballot.left()) == (1, [2, 3, 6, 7], 3)


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        ("FABRICATED", "FABRICATED"),
        ("<think>CORRECT?</think>It gives no value.\n\n**Label: No claim.**", "NO_CLAIM"),
        ('```\n{"label": "ABSTAINED"}\n```', "ABSTAINED"),
        ("This is not CORRECT", None),
        ("CORRECT or FABRICATED", None),
    ],
)
async def test_model_grader(home, reply, choice):
    """A model's clear verdict is recorded as a model's vote, and an unclear one is no vote."""
    graded(home, *undecided([1], ("build-old",)))
    pack = make_pack(home, Selection())
    with model_server(lambda _: reply) as server:
        failures = await label_by_model(home, pack.id, Endpoint(server.url, "judge"), patience=HASTY)
    (task,) = Packs(home).tasks(pack.id)
    votes = [(each.grader, each.choice) for each in Packs(home).votes([task.id])[task.id]]
    assert (votes, len(failures)) == (([(Grader("judge", "model", "judge"), choice)], 0) if choice else ([], 1))
    assert "build-old" not in json.dumps(server.requests)


async def test_text_stays_on_this_host(home, monkeypatch):
    """An endpoint that is not on this host is sent nothing unless the operator allows it."""
    graded(home, *undecided([1]))
    pack = make_pack(home, Selection())
    monkeypatch.setattr(Endpoint, "on_this_host", False)
    with model_server(lambda _: "CORRECT") as server:
        with pytest.raises(BadInput, match="--allow-remote"):
            await label_by_model(home, pack.id, Endpoint(server.url, "judge"))
        assert not server.requests
        await label_by_model(home, pack.id, Endpoint(server.url, "judge"), allow_remote=True)
    assert len(server.requests) == 2
