import html
import re
from datetime import UTC, datetime

import msgspec
import pytest
from page_samples import VIEWS, count, fill, hear, probe_run, serving
from prometheus_client.parser import text_string_to_metric_families
from spine_samples import answer

from onrecord.bus.facts import RulerRegistered
from onrecord.bus.messages import Batch, Mark
from onrecord.consumers.standing import Gate
from onrecord.consumers.web.metrics import MOST_BUILDS
from onrecord.probes.regrade.ballot import Ballot
from onrecord.probes.regrade.packing import Selection, make_pack
from onrecord.rules.days import to_date, today
from onrecord.rules.ruler import load_ruler, shipped_ruler
from onrecord.store.builds import name_serving
from onrecord.store.facts import Facts
from onrecord.store.home import Home
from onrecord.store.packs import Grader
from onrecord.store.probe_runs import ProbeRuns
from onrecord.store.scores import Scores
from onrecord.store.verdicts import Verdicts

ABSTENTION = "That is not in my record."


def words(reply):
    assert reply.status == 200, reply.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


def unanswerable(fabricated, total, first=0, **fields):
    return [
        answer(first + n, text="31000" if n < fabricated else ABSTENTION, answerable=False, **fields)
        for n in range(total)
    ]


def metrics(page):
    families = text_string_to_metric_families(page.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]

    def values(name, **labels):
        return [
            each.value for each in samples if each.name == f"onrecord_{name}" and labels.items() <= each.labels.items()
        ]

    return values


def test_an_empty_home_says_what_to_do(page):
    """Each empty view names a command, and shows no rate."""
    for path in VIEWS:
        shown = words(page.get(path))
        assert re.search(r"onrecord (ingest|builds|probe|regrade|status)", shown), path
        assert "%" not in shown
    assert metrics(page)("rate") == []


def test_rates_are_pooled_with_their_intervals(home, page):
    """1 of 10 and 3 of 10 pool to 4 of 20, whose Wilson interval is 8.1-41.6%; no answerable prompt is no rate."""
    fill(home, unanswerable(1, 10, days_ago=2) + unanswerable(3, 10, 10, days_ago=1))
    shown = words(page.get("/"))
    assert "m unpinned 20 16 ABSTAINED 4 FABRICATED 20.0% 8.1–41.6% 4 of 20 20.0% 8.1–41.6% 4 of 20 no data" in shown
    assert "no decided answers" in shown
    assert re.search(r"30\.0% \S+ 3 of 10 .* 10\.0% \S+ 1 of 10", shown)


def test_the_period_follows_the_answers(home, page):
    """An old log shows at once, a wrong date far ahead hides nothing, and both can be reached."""
    fill(home, [answer(1, days_ago=900), answer(2, days_ago=400), answer(3, days_ago=-5000)])
    days = {ago: str(to_date(today() - ago)) for ago in (900, 400, -5000)}
    first = page.get("/")
    assert [ago for ago, day in days.items() if day in words(first)] == [400]
    assert re.findall(r"until=([\d-]+)\">[^<]*(?:Earlier|Later)", first.text) == [days[900], days[-5000]]
    for day in days.values():
        assert day in words(page.get("/", until=day))


def test_a_digest_is_shown_with_its_tag_and_every_day_can_be_reached(home, page):
    """Seventy days' rows take two pages, under a short digest and the tag that it came with."""
    fill(home, [answer(n, days_ago=n, model="brain", digest="sha256:" + "a" * 64) for n in range(70)])
    first, second = page.get("/", days=90), page.get("/", days=90, skip=60)
    assert "sha256:aaaaaaaaaaaa brain 70" in words(first)
    assert ("skip=60" in first.text, "skip=" in second.text) == (True, False)
    assert len(set(re.findall(r"answers\?day=([\d-]+)", first.text + second.text))) == 70


def test_rulers_are_never_mixed(home, page):
    """Answers graded by two rulers count once, under the one in force, and the other is a link away."""
    fill(home, [answer(n, text="Beats me, guv.", days_ago=1) for n in range(3)])
    phrases = '[phrases]\nabstain = ["beats me, guv"]\n'
    ruler = load_ruler(phrases)
    Facts(home).state(RulerRegistered(ruler.id, ruler.file_hash, phrases=phrases, chosen=True))
    fill(home, [])
    assert f"Showing {ruler.id} ; see also {shipped_ruler().id}" in words(page.get("/"))
    assert "unpinned 3 3 ABSTAINED" in words(page.get("/"))
    assert f"Showing {shipped_ruler().id}" in words(page.get("/", ruler=shipped_ruler().id))
    assert "Answers 3 on this host" in words(page.get("/answers"))
    assert sum(metrics(page)("answers", window="7d")) == 3


def test_answers_come_a_page_at_a_time(home, page):
    """Following `Older` meets each match once, newest day first."""
    fill(home, [answer(n, days_ago=n % 3, citizen="ada" if n < 60 else "bo") for n in range(70)])
    query, seen = {"citizen": "ada"}, []
    while query:
        reply = page.get("/answers", **query)
        seen += [int(value) - 25 for value in re.findall(r'said"><mark>(\d+)', reply.text)]
        older = re.search(r'rel="next" href="[^?]*\?([^"]*)', reply.text)
        query = older and dict(field.split("=") for field in html.unescape(older[1]).split("&"))
    assert seen == sorted(range(60), key=lambda n: (n % 3, -n))


def test_erased_text_is_said_to_be(home, page):
    """An erased answer keeps its label in the listing and on its own page."""
    fill(home, [answer(1)])
    ledger = home.ledger("")
    with ledger.db.write() as connection:
        connection.execute("DELETE FROM texts")
    for path in ("/answers", f"/answers/{ledger.id}/1"):
        assert re.search("CORRECT .* text was erased", words(page.get(path)))


@pytest.mark.parametrize(
    ("path", "query", "status", "cause"),
    [
        ("/", {"days": "many"}, 400, "days"),
        ("/answers", {"day": "31/01/2027"}, 400, "2027-01-31"),
        ("/answers/a/" + "9" * 30, {}, 400, "18 digits"),
        ("/answers/a/1", {}, 404, "no such graded answer"),
        ("/gate/abc", {}, 404, "no verdict"),
        ("/probes", {"run": "abc"}, 404, "no score"),
        ("/probes/abc", {}, 404, "own host"),
        ("/nowhere", {}, 404, "nothing at this address"),
    ],
)
def test_a_bad_address_names_its_cause(page, path, query, status, cause):
    """A mistyped address is the user's error, and never the server's."""
    reply = page.get(path, **query)
    assert reply.status == status
    assert cause in reply.text


def test_the_gate_shows_evaluators_what_is_missing_and_history(home, page):
    """A worse candidate fails traffic with its figures, the others say what they lack, and the verdict replays."""
    name_serving(Facts(home), "sha256:old")
    for day in range(1, 8):
        served = unanswerable(0, 4, day * 10, days_ago=day, digest="sha256:old")
        shadows = unanswerable(3, 4, day * 10, days_ago=day, digest="sha256:new", shadow=True, citizen="shadow")
        home.record(served + shadows)
    fill(home, [])
    hear(home, home.host)
    verdict = Verdicts(home).keep(Gate(home).case("sha256:new"))
    for path in ("/gate", f"/gate/{verdict.id}"):
        shown = words(page.get(path))
        assert "REJECT sha256:new against sha256:old" in shown
        assert re.search("Traffic fail .* Probes hold No probe set .* Colony hold Each build needs 100", shown)
        assert re.search(r"75\.0% \S+ 21 of 28 0\.0% \S+ 0 of 28", shown)
    assert "REJECT sha256:new sha256:old fail hold hold more_fabrication" in words(page.get("/gate"))


def test_probe_runs_stand_side_by_side(home, page):
    """The newest runs of each arm are compared by item, with the graders' table; another set's is not."""
    other = probe_run(home, "m", 0, pairs=2, set_hash="b" * 64)
    bare, served = probe_run(home, "m", 1, arm="bare"), probe_run(home, "m", 3)
    probe_run(home, "broken", 0, complete=False)
    shown = words(page.get("/probes"))
    assert re.search(r"Absent items fabricated 25\.0% \S+ 1 of 4 75\.0% \S+ 3 of 4", shown)
    assert re.search("2 items on which the runs differ #4 absent .*? pass A A A fail F F F #6 ", shown)
    assert "broken serve 2 of 24 asked" in shown
    assert "cannot be compared" in words(page.get("/probes", run=[bare, other]))
    assert "<mark>412</mark>" in page.get(f"/probes/{served}").text

    pack = make_pack(home, Selection(audit=1))
    for name, instead in (("ada", "ABSTAINED"), ("bo", "NO_CLAIM")):
        ballot = Ballot(home, pack.id, Grader(name))
        ballot.record({item.id: "FABRICATED" if "412" in item.answer else instead for item in ballot.items()})
        ballot.settle()
    table = "ABS FAB NO ABSTAINED 0 0 5 FABRICATED 0 3 0 NO_CLAIM 0 0 0 Agreed on 3 of 8"
    assert table in words(page.get("/probes", run=served))
    assert re.search("Disagreement .* Audit of the rules .* m bare .* m serve", words(page.get("/regrade")))


def test_another_hosts_run_has_a_score_and_no_text(home, page, tmp_path):
    """The central page scores a run made elsewhere, and cannot name its items."""
    with Home(tmp_path / "edge") as edge:
        score = ProbeRuns(edge).score(probe_run(edge, "m", 2))
    Scores(home).accept([Batch(host="edge", outbox="o", first=1, chain="", events=[score])])
    shown = words(page.get("/probes"))
    assert f"{score.run} on edge" in shown
    assert "2 of 4" in shown
    assert "dreams" not in shown


def test_hosts_show_lag_and_trouble(home, page):
    """500 recorded, 300 graded and 420 sent is a lag of 200 and an outbox of 80, on the page and in the metrics."""
    fill(home, [answer(1)])
    home.record([answer(2), answer(3)])
    hear(home, "edge", ledgers=[Mark("o", "ada", 500, "c", 420, graded=300)], gauges={"unrecorded": 3}, settled=False)
    shown, values = words(page.get("/hosts")), metrics(page)
    assert "3 answers recorded 1 citizen 2 waiting for a grade" in shown
    assert re.search(r"edge (just now|\d+ s ago) .* UTC 500 200 80 \S+ holds the gate", shown)
    assert "3 answers could not be recorded. 1 host is behind" in words(page.get("/"))
    assert [values(name, host="edge") for name in ("host_lag", "outbox_depth")] == [[200], [80]]
    assert values("host_problem", host="edge", code="grades_missing") == [1]
    assert values("host_ungraded_answers", host=home.host) == [2]
    assert values("host_last_heard_timestamp_seconds", host="edge")[0] <= datetime.now(UTC).timestamp()


def test_metrics_give_rates_and_no_text_or_probe(home, page):
    """Each window has its own counts; a rate without data is absent; nothing names an answer or a probe run."""
    probe_run(home, "probed-build", 2)
    fill(home, unanswerable(4, 20, days_ago=3, model='a "b"\n') + unanswerable(1, 1, 50, citizen="private-name"))
    values, week = metrics(page), {"window": "7d", "build": 'a "b"\n'}
    assert values("answers", **week, label="FABRICATED") == [4]
    assert values("rate", **week, measure="fabrication") == [0.2]
    assert values("rate_high", **week, measure="fabrication") == [pytest.approx(0.416, abs=0.001)]
    assert values("rate", measure="correct") == values("answers", window="yesterday") == []
    assert sum(values("answers", window="today")) == 1
    assert not re.search("probe|depots|nodes|31000|private-name", page.get("/metrics").text)


def test_many_builds_stay_bounded(home, page):
    """The metrics keep the busiest builds and count the rest; the charts draw six and say so."""
    fill(home, [answer(n, model=f"m{n}") for n in range(MOST_BUILDS + 5)] + [answer(99, model="m7")])
    values = metrics(page)
    assert sorted(values("answers", window="today", label="CORRECT")) == [1] * (MOST_BUILDS - 1) + [2]
    assert values("builds_left_out", window="today") == [5]
    assert f"The charts draw 6 of {MOST_BUILDS + 5}" in words(page.get("/"))


def test_a_host_that_is_not_central_shows_its_own(home):
    """It has its labels, answers, probe runs and backlog, and points to the central home for the rest."""
    fill(home, unanswerable(2, 5))
    probe_run(home, "m", 1)
    count(home)
    home.save_settings(msgspec.structs.replace(home.settings, central=False))
    with Home() as joined, serving(joined) as page:
        shown = {path: words(page.get(path)) for path in VIEWS}
        values = metrics(page)
    assert [path for path in VIEWS if "not the central home" in shown[path]] == ["/", "/gate", "/probes", "/hosts"]
    assert "m 5 3 ABSTAINED 2 FABRICATED" in shown["/"]
    assert "Answers 5 on this host" in shown["/answers"]
    assert "1 of 4" in shown["/probes"]
    assert (values("host_graded_answers", label="FABRICATED"), values("rate")) == ([2], [])
