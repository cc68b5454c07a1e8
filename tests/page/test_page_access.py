import re
import socket
import stat
import subprocess

import pytest
from fleet_processes import ONRECORD
from page_samples import VIEWS, Served, fill, serving
from spine_samples import answer

from onrecord.consumers.web import hosts, server
from onrecord.consumers.web.access import Tokens
from onrecord.consumers.web.app import ROUTES
from onrecord.probes.regrade.packing import Selection, make_pack
from onrecord.store.packs import Packs

PATHS = sorted({re.sub(r"\{\w+\}", "1", route.path) for route in ROUTES})


def packed(home):
    fill(home, [answer(1), answer(2, text="31")])
    return make_pack(home, Selection(audit=1)).id


def opened(page, token):
    return {path for path in PATHS if page.get(path, token=token).status not in (401, 403)}


def test_each_token_opens_its_own_views(home, page):
    """A grader's token opens the ballot alone, Prometheus's the metrics alone, and any other string nothing."""
    pack, tokens = packed(home), Tokens(home)
    grader = tokens.grader(pack, "ada")
    assert opened(page, page.token) == set(PATHS) - {"/ballot"}
    assert opened(page, grader) == {"/ballot"}
    assert opened(page, tokens.metrics) == {"/metrics"}
    renamed = grader.replace(b"ada".hex(), b"bob".hex())
    for wrong in ("", "é", "-", page.token[:-1], f"operator-{page.token}", renamed, home.key.secret):
        assert opened(page, wrong) == set()


def test_a_refusal_names_nothing_of_the_home(home, page):
    """Without the operator's token a page holds neither the host's name nor a way into the other views."""
    grader = Tokens(home).grader(packed(home), "ada")
    for reply in (page.get("/", token=""), page.get("/answers", token=grader), page.get("/ballot", token=grader)):
        assert home.host not in reply.text
        assert "/hosts" not in reply.text
    assert "onrecord page" in page.get("/", token="").text


def test_prometheus_uses_the_token_file(home, page):
    """The file is the owner's alone, and its contents work as a bearer token."""
    path = home.path / "metrics.token"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert page.get("/metrics", {"Authorization": f"Bearer {path.read_text()}"}, token="").status == 200
    assert "metrics.token" in page.get("/metrics", token="").text


def test_host_and_origin_are_checked(page):
    """The right token is refused under another host's name or from another origin; a tunnel's port is fine."""
    for host in ("example.test", "127.0.0.1.example.test", "localhost.example.test:80", ""):
        assert page.get("/", {"Host": host}).status == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:1"):
        assert page.get("/", {"Origin": origin}).status == 403
    assert page.get("/", {"Host": "localhost:9000", "Origin": "http://localhost:9000"}).status == 200


def test_a_vote_needs_the_pages_origin_and_is_final(home, page):
    """Only the page's own form casts a vote, on the link's own pack; a repeat is harmless and a change is refused."""
    pack = packed(home)
    token, own = Tokens(home).grader(pack, "ada"), {"Origin": page.address}
    task = Packs(home).tasks(pack)[0].id
    vote = {"item": task, "choice": "CORRECT"}
    fill(home, [answer(3)])
    other = Packs(home).tasks(make_pack(home, Selection(audit=1)).id)[0].id

    assert page.get("/ballot", form=vote, token=token).status == 403
    assert page.get("/ballot", {"Origin": "http://example.test"}, vote, token=token).status == 403
    assert page.get("/ballot", own, vote | {"choice": "MAYBE"}, token=token).status == 400
    assert page.get("/ballot", own, vote | {"item": other}, token=token).status == 400
    assert page.get("/ballot", own, vote | {"choice": "C" * 5000}, token=token).status == 413
    assert not any(Packs(home).votes([task, other]).values())

    assert [page.get("/ballot", own, vote, token=token).status for _ in range(2)] == [303, 303]
    assert page.get("/ballot", own, vote | {"choice": "FABRICATED"}, token=token).status == 409
    assert [(each.grader.name, each.choice) for each in Packs(home).votes([task])[task]] == [("ada", "CORRECT")]


def test_no_view_repeats_the_token(home, page):
    """The token is in no page's text, and no page may be cached."""
    packed(home)
    for path in (*VIEWS, "/metrics"):
        reply = page.get(path)
        assert page.token not in reply.text
        assert reply.headers["Cache-Control"] == "no-store"


def test_a_failing_view_quotes_nothing(page, monkeypatch, capsys):
    """An unforeseen error is shown and logged by its kind alone, since its words may hold a user's text."""

    def fail(_):
        raise ValueError("the private words")

    monkeypatch.setattr(hosts, "status_of", fail)
    reply = page.get("/hosts")
    written = reply.text + "".join(capsys.readouterr())
    assert reply.status == 500
    assert "ValueError" in reply.text
    assert "private words" not in written
    assert page.token not in written


def test_the_page_command_prints_and_renews_links(home, cli):
    """Links outlast a restart, and `--renew` ends the operator's and the graders' but not Prometheus's."""
    assert "onrecord up" in cli("page").stderr
    with serving(home) as page:
        assert cli("page").stdout.strip() == page.link
        assert "regrade pack" in cli("page", "--grader", "Ada").stderr
        pack = packed(home)
        assert "no pack 'x'" in cli("page", "--grader", "Ada", "--pack", "x").stderr
        grader, metrics = cli("page", "--grader", "Ada").stdout.strip().partition("=")[2], Tokens(home).metrics
        assert grader == Tokens(home).grader(pack, "ada")
    with serving(home) as again:
        assert again.token == page.token
        renewed = Served(cli("page", "--renew").stdout.strip())
        assert [opened(again, token) for token in (page.token, grader, metrics)] == [set(), set(), {"/metrics"}]
        assert renewed.get("/").status == 200


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


def test_a_taken_default_port_gives_way(home, taken_port, monkeypatch):
    """Where another program has the default port, the page takes a free one."""
    monkeypatch.setattr(server, "DEFAULT_PORT", taken_port)
    with serving(home, port=None) as page:
        assert not page.address.endswith(f":{taken_port}")
        assert page.get("/").status == 200


def test_a_taken_port_that_was_asked_for_is_an_error(command, taken_port):
    """`up` does not quietly leave a port that Prometheus may have been told of."""
    done = command("up", "--port", taken_port)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"port {taken_port}" in done.stderr


def test_up_prints_the_link_and_a_second_up_takes_over(home):
    """Both copies print a link that works, the second serves once the first ends, and no log holds the token."""

    def start():
        return subprocess.Popen([*ONRECORD, "up", "--port", "0"], stdout=-1, stderr=-1, text=True)

    def link_of(process):
        return Served(process.stdout.readline().strip())

    with start() as first:
        try:
            page = link_of(first)
            with start() as second:
                try:
                    assert link_of(second).link == page.link
                    assert page.get("/").status == 200
                    # A request line that is too long is one that aiohttp would log.
                    assert page.get("/", rule="x" * 9000).status == 400
                    first.terminate()
                    assert link_of(second).get("/hosts").status == 200
                finally:
                    second.terminate()
                logs = first.communicate()[1] + second.communicate()[1]
        finally:
            first.terminate()
    assert (first.returncode, second.returncode) == (0, 0)
    assert "standing_by" in logs
    assert page.token not in logs
