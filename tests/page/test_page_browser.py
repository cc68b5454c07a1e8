import msgspec
from page_samples import fill, probe_run
from spine_samples import answer

from onrecord.consumers.web.access import grader_link
from onrecord.probes.regrade.packing import Selection, make_pack
from onrecord.rules.record import Passage
from onrecord.store.grades import Grades
from onrecord.store.packs import Packs

MARKUP = "\"'></p></title></option><i id=planted>x</i><script>document.title='ran'</script>{{ 7 * 7 }}"


def go(tab, name):
    with tab.expect_navigation():
        tab.get_by_role("navigation").get_by_role("link", name=name, exact=True).click()


def press(tab, key):
    with tab.expect_navigation():
        tab.keyboard.press(key)


def test_an_operator_walks_the_page(home, page, tab):
    """The link opens every view, leaves the address bar, is in no Referer, and nothing is fetched from elsewhere."""
    fill(home, [answer(n, days_ago=n % 3, text="31000" if n < 3 else None, citizen="ab"[n % 2]) for n in range(9)])
    probe_run(home, "m", 1)
    requests, complaints = [], []
    tab.on("request", lambda request: requests.append((request.url, request.headers.get("referer"))))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(error.message))

    tab.goto(page.link)
    assert page.token not in tab.url
    assert tab.locator(".chart .band").nth(1).bounding_box()["height"] > 20
    assert tab.reload().status == 200
    # A browser would send a cookie of the root path to any other server on loopback.
    assert tab.context.cookies(f"{page.address}/") == []
    for name in ("Gate", "Probes", "Regrade", "Hosts", "Answers"):
        go(tab, name)
        assert tab.locator("h1").inner_text().startswith(name)

    for field, value in (("label", "FABRICATED"), ("citizen", "b")):
        with tab.expect_navigation():
            tab.select_option(f"[name={field}]", value)
    assert tab.locator("article .said mark").all_inner_texts() == ["31000"]
    with tab.expect_navigation():
        tab.select_option("[name=label]", "CORRECT")
    with tab.expect_navigation():
        tab.locator(".origin a").first.click()
    assert tab.locator(".said mark").inner_text() == tab.locator(".passage mark").inner_text().split()[0] == "28"
    assert all(url.startswith(page.address) for url, _ in requests)
    assert {referer for _, referer in requests} == {None, f"{page.address}/"}
    assert complaints == []


def test_markup_stays_text(home, page, tab):
    """HTML in any field of an answer is shown as it was written, on each view that shows that field."""
    names = dict.fromkeys(("id", "citizen", "model", "wrapper", "channel"), MARKUP)
    written = msgspec.structs.replace(
        answer(text=f"31000 {MARKUP}", shadow=True, **names),
        question=MARKUP,
        context=(Passage(MARKUP, MARKUP, MARKUP),),
    )
    fill(home, [written])
    probe_run(home, MARKUP, 1)
    make_pack(home, Selection(audit=1, only="traffic"))
    views = [page.url(path) for path in ("/", "/gate", "/probes", "/answers", f"/answers/{home.ledger(MARKUP).id}/1")]
    for address in (*views, grader_link(home, page.address, MARKUP, None)):
        assert tab.goto(address).status == 200
        assert MARKUP in tab.locator("main").inner_text(), address
        assert tab.locator("#planted, main script").count() == 0


def test_two_graders_settle_a_pack_by_keyboard(home, page, tab):
    """One key casts one vote, nothing shown names the source, and two graders who agree overturn the rules."""
    source = {"model": "secret-model", "citizen": "secret-citizen", "channel": "secret-channel"}
    fill(home, [answer(n, id=f"secret-{n}", **source) for n in range(2)])
    pack = make_pack(home, Selection(audit=1))
    tab.goto(page.link)
    go(tab, "Regrade")
    regrade = tab.url
    for name in ("ada", "bo"):
        tab.goto(regrade)
        tab.fill("[name=grader]", name)
        press(tab, "Enter")
        with tab.expect_navigation():
            tab.get_by_role("link", name="Start grading").click()
        assert "secret" not in tab.content()
        assert tab.locator("mark").count() == 0

        first = tab.locator(".said").inner_text()
        tab.keyboard.press("Control+c")
        press(tab, "s")
        assert tab.locator(".said").inner_text() != first
        with tab.expect_navigation():
            tab.keyboard.down("f")
        assert "Only skipped" in tab.locator("main").inner_text()
        press(tab, "s")
        # The key is still held down, so this is a repeat.
        tab.keyboard.down("f")
        tab.keyboard.up("f")
        press(tab, "t")
        assert "You cast 2 votes" in tab.locator("main").inner_text()

    assert sorted(Packs(home).graders(pack.id).values()) == [2, 2]
    labels = [each.label for each in Grades(home).of_ledger(home.ledger("secret-citizen").id)]
    assert sorted(labels) == ["FABRICATED", "NO_CLAIM"]
    tab.goto(page.url("/answers", label="FABRICATED"))
    assert tab.locator("article .tag").all_inner_texts() == ["regraded from CORRECT"]
