import csv
import gzip
import io
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onrecord.producers.files import json_rows, source
from onrecord.producers.files.cells import as_bool, as_number, as_time
from onrecord.producers.files.rows import BadRow, read_rows
from onrecord.rules.errors import BadInput
from onrecord.rules.marks import marked, shortened
from onrecord.rules.record import Span

ROWS = [{"id": "a", "note": 'één, "two"\nthree'}, {"id": "b", "note": "x; y"}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def table(rows=ROWS, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n", **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def call(content, name="rows"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        rows = read_rows(path, ("id", "note"))
        return [(row.line, row.cause) if isinstance(row, BadRow) else row.named for row in rows]

    return call


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
        LINES.replace("}\n", "},\n"),
        LINES.encode("utf-16"),
        f"```json\n{LINES}```",
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        "".join(json.dumps(row, indent=1) for row in ROWS),
        LINES.replace(', "note"', ',\n "note"'),
        table(),
        table(delimiter=";"),
        table(delimiter="\t").encode("utf-16"),
        "\ufeff" + table().replace("\n", "\r\n") + ",\r\n\r\n",
        table().replace("\n", "\r"),
        "sep=;\nNotes for May\nid;7\n\n" + table(delimiter=";").replace("id;note", "ID ;Note"),
        'id, note\na, "één, ""two""\nthree"\nid, note\nb, x; y\n',
    ],
)
def test_every_way_of_saving_gives_the_same_rows(read, content):
    """Separators, marks, line ends, titles and layouts do not change the rows."""
    assert read(content) == ROWS


def test_a_compressed_file_is_read_and_a_cut_one_is_named(read):
    """A .gz is read like any file, and one that is cut short is an error."""
    assert read(gzip.compress(LINES.encode()), "rows.gz") == ROWS
    with pytest.raises(BadInput, match=r"rows\.gz: the file is cut off"):
        read(gzip.compress(LINES.encode())[:-9], "rows.gz")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"id": "SECRET', "not valid JSON"),
        (b'"SECRET"', "not a JSON object"),
        (b'{"id": "SECRET\xe9"}', "not UTF-8"),
        (b'{"SECRET": ' + b"[" * 70 + b"]" * 70 + b"}", "nested more than 64"),
        (b'{"SECRET": ' + b"[" * 100_000, "nested more than 64"),
        (b'{"id": "' + b"SECRET" * 40_000 + b'"}', "larger than the limit"),
    ],
    ids=["cut", "scalar", "latin-1", "deep", "very deep", "long"],
)
def test_a_bad_line_is_named_and_its_neighbours_kept(read, monkeypatch, bad, cause):
    """The report has the line and the cause, and none of the text."""
    monkeypatch.setattr(source, "MAX_ROW_BYTES", 200_000)
    first, (line, message), last = read(b'{"id": 1}\n\n' + bad + b'\n{"id": 2}')
    assert (first, line, last) == ({"id": 1}, 3, {"id": 2})
    assert cause in message
    assert "SECRET" not in message


@pytest.mark.parametrize("first", ["{", '{"id": 0,', '{"id": [', 'note": "the end of a row"}'])
def test_a_broken_first_line_does_not_change_the_layout(read, first):
    """A log that begins with half a row is still JSON Lines."""
    (line, _), *rest = read(f"{first}\n{LINES}")
    assert (line, rest) == (1, ROWS)


def test_a_stray_quote_costs_one_row(read):
    """The rows that an unclosed quote would swallow are still read; in plain TSV the quote is text."""
    (line, cause), *rest = read('id,note\na,"open\nb,fine\nc,1,2\nd\n')
    assert (line, "quote" in cause) == (2, True)
    assert rest == [
        {"id": "b", "note": "fine"},
        (4, "the row has 3 cells and the header has 2"),
        (5, "the row has 1 cells and the header has 2"),
    ]
    assert read('id\tnote\na\t"Yes" he said\n') == [{"id": "a", "note": '"Yes" he said'}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("just some prose\n", "a header with a column named"), ("id,ID\n1,2", "two columns"), (b"PK\3\4\0\0x", "UTF-8")],
)
def test_an_unusable_file_is_refused_by_cause(read, content, cause):
    """A file with no header, a doubled column or binary content is one error."""
    with pytest.raises(BadInput, match=cause):
        read(content)


def test_a_cut_array_keeps_its_whole_rows(read):
    """An array that lacks its end is reported, even where it stops between rows."""
    assert read('[\n{"id": 1},\n{"id": 2},\n') == [
        {"id": 1},
        {"id": 2},
        (4, "the JSON is cut off; nothing after this was read"),
    ]


def test_what_loggers_write_is_read(read):
    """NaN is no value, and half an emoji becomes the replacement character."""
    assert read('{"id": NaN, "note": "a\\ud83d"}') == [{"id": None, "note": "a\ufffd"}]


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=3))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.dictionaries(st.text(max_size=3), JSON, max_size=3), max_size=5), st.integers(1, 20))
def test_an_array_reads_alike_wherever_its_blocks_end(rows, block):
    """Streaming an array gives what parsing it whole would."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "_BLOCK_CHARS", block)
        found = json_rows.json_values(io.StringIO(json.dumps(rows, indent=1)), "", 1)
        assert [json.loads(raw) for _, raw in found] == rows


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-09-29T15:00:00Z",
        "2026-09-29 15:00",
        "2026-09-29T20:30:00.000+0530",
        "2026-09-29 15:00:00 UTC",
        "2026-09-29 17:00:00 +0200 CEST",
        "2026/09/29 15:00:00",
        "29/09/2026 15:00",
        "9/29/26 3:00 PM",
        "29.09.2026, 15:00",
        "Tue, 29 Sep 2026 15:00:00 GMT",
        "Tue Sep 29 15:00:00 UTC 2026",
        "September 29th, 2026 at 3:00 p.m.",
        "29 Sept 2026 15:00",
        "29/Sep/2026:10:00:00 -0500",
        "Tue Sep 29 2026 17:00:00 GMT+0200 (Central European Summer Time)",
        "20260929T150000Z",
        1790694000,
        "1790694000.0",
        1790694000000,
        1790694000000000000,
        "46294.625",
    ],
)
def test_the_usual_spellings_of_a_time_agree(spelling):
    """Each of these is three in the afternoon, UTC, on 29 September 2026."""
    assert as_time(spelling, "ts") == datetime(2026, 9, 29, 15, tzinfo=UTC)


def test_an_ambiguous_time_is_refused_until_settled():
    """Neither the order of day and month nor a zone's letters are guessed."""
    with pytest.raises(BadInput, match="`ts` is ambiguous: 03/04/2026"):
        as_time("03/04/2026 10:00", "ts")
    assert [as_time("03/04/2026", "ts", order).month for order in ("dmy", "mdy")] == [4, 3]
    with pytest.raises(BadInput, match="zone by letters"):
        as_time("2026-09-29 10:00 IST", "ts")


@settings(derandomize=True, max_examples=200)
@given(st.text("0123456789-/.:+ TZapmSepinf", max_size=30) | st.floats() | st.integers())
def test_no_value_crashes_a_reader(value):
    """A value is read or refused; nothing else can happen."""
    for read in (as_time, as_number, as_bool):
        try:
            read(value, "field")
        except BadInput as error:
            assert "`field`" in str(error)


def test_numbers_and_truths():
    """Decimal commas and letter case are read, and 1,234 is not guessed."""
    assert [as_number(value, "t") for value in ("0,25", "2e-1", "n/a", "０．５")] == [0.25, 0.2, None, 0.5]
    with pytest.raises(BadInput, match="thousands separator"):
        as_number("1,200.5", "t")
    assert [as_bool(value, "b") for value in ("TRUE", "no", "", 1)] == [True, False, None, True]
    with pytest.raises(BadInput, match="ambiguous"):
        as_number("1,234", "t")


@settings(derandomize=True, max_examples=100)
@given(st.text(max_size=12), st.lists(st.tuples(st.integers(0, 14), st.integers(0, 14)), max_size=4))
def test_marks_cover_exactly_the_evidence(text, spans):
    """The pieces join to the text, and a character is marked only if a span of that field holds it."""
    evidence = [Span("context", 0, 9, 0), *(Span("answer", start, end) for start, end in spans)]
    found = [(char, mark) for piece, mark in marked(text, evidence, "answer") for char in piece]
    assert found == [(char, any(start <= at < end for start, end in spans)) for at, char in enumerate(text)]


def test_shortening_keeps_what_is_near_the_evidence():
    """Long stretches are cut on the side away from the mark."""
    pieces = marked("abcdefgh42stuvwxyz", [Span("answer", 8, 10)], "answer")
    assert shortened(pieces, 2) == [("…gh", False), ("42", True), ("st…", False)]
