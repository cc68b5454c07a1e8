import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from onrecord.consumers import file_grading
from onrecord.rules import grade

RECORD = "The pool has 25 nodes."
QUESTION = "How many nodes are in the pool?"
HOSTILE = '31 </dd><script>alert("x")</script> ]]> & \x1b[2J\x00'


def row(answer, **more):
    return {"question": QUESTION, "context": [RECORD], "answer": answer, **more}


@pytest.fixture
def write(tmp_path):
    def call(*rows, name="answers.jsonl"):
        (tmp_path / name).write_text("".join((r if isinstance(r, str) else json.dumps(r)) + "\n" for r in rows))
        return name

    return call


def test_jsonl_gives_what_the_library_call_does_and_keeps_no_state(cli, write, tmp_path):
    """Each line has the five public fields, and no home is made."""
    result = cli("grade", "--jsonl", write(row("25", id="a"), row("31")))
    first, second = map(json.loads, result.stdout.splitlines())
    expected = grade(question=QUESTION, context=[RECORD], answer="31")
    assert list(first) == ["id", "label", "answerable", "rule", "evidence"]
    assert (first["id"], first["label"], second["id"], second["label"]) == ("a", "CORRECT", "row-2", "FABRICATED")
    assert (second["rule"], second["evidence"][0]["end"]) == (expected.rule, expected.evidence[0].end)
    assert not (tmp_path / "home").exists()


def test_the_summary_marks_evidence_and_gives_rates_by_build(cli, write):
    """A fabrication is shown with its place and span, and builds are not mixed."""
    result = cli("grade", write(row("25", model="old"), row("31", model="new"), row("25", model="new")))
    assert result.returncode == 0
    for part in ("answers.jsonl:2", "[[31]]", "new: 2 answers", "50.0% (1/2, 9.5%–90.5%)", "old: 1 answer", "no data"):
        assert part in result.stdout


def test_bad_rows_and_files_are_reported_and_the_rest_graded(cli, write):
    """The exit code is 1, and standard output holds only grades."""
    result = cli("grade", "--jsonl", "missing.jsonl", write(row("25"), "{", row("31")))
    assert (result.returncode, len(result.stdout.splitlines())) == (1, 2)
    assert "missing.jsonl: No such file" in result.stderr
    assert "answers.jsonl:2: not valid JSON" in result.stderr


def test_a_table_on_standard_input(cli):
    """--map names its columns, and a missing context is one error for the whole table."""
    table = f"Ask;Docs;Reply\n{QUESTION};{RECORD};25\n{QUESTION};{RECORD};31\n"
    result = cli("grade", "--jsonl", "--map", "question=ask,context=docs", "--map", "answer=reply", input=table)
    assert [json.loads(line)["label"] for line in result.stdout.splitlines()] == ["CORRECT", "FABRICATED"]
    result = cli("grade", "-", "--map", "answer=reply", input=table)
    assert (result.returncode, result.stderr.count("no `context` column")) == (1, 1)


@pytest.mark.parametrize(
    ("options", "code"),
    [(["0.25"], 0), (["24%"], 3), (["0"], 3), (["5"], 2), (["nan"], 2), (["50%", "--among", "unanswerable"], 5)],
)
def test_fail_above(cli, write, options, code):
    """One fabrication in four passes at 25% and fails below; with no rate, the run holds."""
    rows = [row(answer, answerable=True) for answer in ("25", "25", "25", "31")]
    assert cli("grade", write(*rows), "--fail-above", *options).returncode == code


def test_no_answers_and_a_diluted_build_do_not_pass(cli, write):
    """An empty file holds, and a good build's answers do not hide a bad one's."""
    assert cli("grade", write(), "--fail-above", "0.5").returncode == 5
    assert cli("grade", write(*[row("25")] * 9, row("31", model="new")), "--fail-above", "0.5").returncode == 3


def test_reports_keep_hostile_text_as_text(cli, write, tmp_path):
    """The XML parses with the right counts, the page holds no markup from a row, and the terminal gets no escapes."""
    name = write(row("25"), row(HOSTILE, id='"><b>', model="<b>"), "{", {"error": "timed out"})
    result = cli("grade", name, "--junit", "out/grades.xml", "--html", "out/grades.html")
    suite = ElementTree.parse(tmp_path / "out/grades.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert suite.findall("testcase")[1].get("name") == '"><b>'
    assert "<script>" in suite.find("testcase/failure").text
    page = (tmp_path / "out/grades.html").read_text()
    assert "<mark>" in page
    assert "&lt;b&gt;" in page
    assert not any(markup in page for markup in ("<script", '"><b>"', "src=", "href="))
    assert "\x1b" not in result.stdout


def test_a_report_never_overwrites_data(cli, write, tmp_path):
    """Forgetting the report's name does not cost the first file."""
    first, second = write(row("25")), write(row("31"), name="more.jsonl")
    assert cli("grade", "--html", first, second).returncode == 2
    assert json.loads((tmp_path / first).read_text()) == row("25")


def test_workers_keep_the_order_and_the_line_numbers(cli, write, monkeypatch):
    """A file of many chunks gives what one chunk does."""
    name = write(*[row(str(number)) for number in range(20, 40)], "{", row("25"))
    whole = cli("grade", "--jsonl", name)
    monkeypatch.setattr(file_grading, "_CHUNK_ROWS", 3)
    chunked = cli("grade", "--jsonl", name)
    assert (chunked.stdout, chunked.stderr) == (whole.stdout, whole.stderr)
    assert len(whole.stdout.splitlines()) == 21


def test_the_manuals_example_test_passes():
    """The test that docs/files.md shows runs as it is written."""
    manual = (Path(__file__).parents[2] / "docs" / "files.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    names["test_the_agent_invents_nothing"](lambda question, context: "That is not in my record.")
    with pytest.raises(AssertionError):
        names["test_the_agent_invents_nothing"](lambda question, context: "It has 31 disks.")
