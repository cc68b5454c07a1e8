import json
import stat
from datetime import UTC, datetime

import pytest
from graded_answers import ANSWERABLE, CORRECT, INVENTED, UNANSWERABLE, WRONG, graded, many, replies, rows_of, said
from running_services import eventually

from onrecord.bus.gate_messages import CorpusPrompts
from onrecord.bus.probe_messages import SetRegistered
from onrecord.loop.corpus.export import export
from onrecord.loop.corpus.manifest import manifest_path
from onrecord.loop.corpus.merge import HostMissing, merge
from onrecord.probes.registry import FingerprintsMissing, register
from onrecord.probes.sets import SHIPPED, read_set
from onrecord.rules.errors import BadInput, FrozenChanged
from onrecord.rules.record import Answer
from onrecord.store.facts import Facts, Registry
from onrecord.store.home import Home
from onrecord.store.hosts import Hosts


@pytest.fixture
def export_from(home, tmp_path, monkeypatch):
    (tmp_path / "exports").mkdir()

    def make(host, answers, form="sft", key=home.key.secret):
        with monkeypatch.context() as patch:
            patch.setenv("ONRECORD_HOST", host)
            patch.setenv("ONRECORD_KEY", key)
            with Home(tmp_path / host) as other:
                graded(other, answers)
                export(other, form, out := tmp_path / "exports" / f"{host}.jsonl")
        return out

    return make


def test_merge(home, tmp_path, export_from):
    """Rows are joined once each, guarded and balanced again, and the order of the files changes nothing."""
    probe_set = read_set(SHIPPED["ids-numbers"])
    item = next(item for item in probe_set.items if item.gold == "1,873")
    leak = Answer(question=item.question, context=item.context, answer=item.gold)
    shared, invented = many(10, ANSWERABLE, CORRECT), many(20, UNANSWERABLE, INVENTED)
    files = [export_from("hall", [*shared, *invented[:10], leak]), export_from("tower", shared + invented[10:])]
    register(home, probe_set, "ids")
    manifest = merge(home, files, out := tmp_path / "all.jsonl")
    assert (manifest.hosts, manifest.counts) == (("hall", "tower"), {"answer": 10, "abstention": 10})
    assert manifest.left_out == {"balance": 10, "duplicate": 10, "leak": 1}
    assert replies(rows_of(out)).count(CORRECT) == 10
    assert {prompt for fact in Facts(home).of(CorpusPrompts) for prompt in fact.prompts} == manifest.prompts
    assert merge(home, sorted((tmp_path / "exports").iterdir(), reverse=True), out) == manifest


def test_a_missing_host_is_named(home, tmp_path, export_from):
    """A host that the central home knows, or that the operator names, must have an export."""
    file, out = export_from("hall", [said(1, ANSWERABLE, CORRECT)]), tmp_path / "all.jsonl"
    Hosts(home).enrol("tower")
    with pytest.raises(HostMissing, match="no export from cellar, tower;"):
        merge(home, [file], out, ["hall", "cellar"])
    assert not out.exists()


@pytest.mark.parametrize(
    ("spoil", "error", "cause"),
    [
        (lambda file: file.write_bytes(file.read_bytes().replace(b"25", b"26")), FrozenChanged, "changed or cut"),
        (lambda file: manifest_path(file).unlink(), BadInput, "has no manifest"),
        (lambda file: manifest_path(file).write_text("{}"), BadInput, "is not a corpus manifest"),
        (lambda file: _edit(file, index=[]), BadInput, "does not hold the rows"),
        (lambda file: _edit(file, format="dpo"), BadInput, "differ in their format"),
        (lambda file: _edit(file, ruler="other"), BadInput, "differ in their ruler"),
        (lambda file: _edit(file, key_id="other"), BadInput, "differ in their key id"),
        (lambda file: _edit(file, hosts=["hall"]), BadInput, "more than one export is from hall"),
    ],
)
def test_an_export_that_does_not_fit_is_refused(home, tmp_path, export_from, spoil, error, cause):
    """Nothing is written, and the message names the cause."""
    files = [export_from(host, [said(1, ANSWERABLE, CORRECT)]) for host in ("hall", "tower")]
    spoil(files[1])
    with pytest.raises(error, match=cause):
        merge(home, files, tmp_path / "all.jsonl")
    assert not list(tmp_path.glob("*all.jsonl*"))


def _edit(file, **changes):
    manifest_path(file).write_text(json.dumps(json.loads(manifest_path(file).read_text()) | changes))


def test_the_commands(services, cli, tmp_path):
    """An export waits for grades, is private to its owner, reaches the gate by hash, and can be merged."""
    services.record([said(1, ANSWERABLE, WRONG), said(2, UNANSWERABLE, INVENTED)])
    done = cli("corpus", "--format", "DPO", "--out", "week.jsonl")
    assert (done.returncode, done.stdout.split(",")[0]) == (0, "Wrote 2 DPO rows to week.jsonl")
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("week.jsonl*")} == {0o600}
    assert len(eventually(lambda: Registry(services).of(CorpusPrompts))[0].prompts) == 2
    merged = cli("corpus", "merge", "week.jsonl", "--out", "all.jsonl", "--json")
    assert json.loads(merged.stdout)["rows"] == 2
    assert (tmp_path / "all.jsonl").read_bytes() == (tmp_path / "week.jsonl").read_bytes()


def test_no_corpus_without_the_fingerprints(home, tmp_path):
    """A registered set that cannot be looked for stops the export, and an earlier file stays as it was."""
    Facts(home).state(SetRegistered("secret", "a" * 64, 40, 1, home.key.id, datetime.now(UTC)))
    (out := tmp_path / "week.jsonl").write_text("earlier")
    with pytest.raises(FingerprintsMissing, match="secret"):
        export(home, "sft", out)
    assert out.read_text() == "earlier"


@pytest.mark.parametrize(
    "arguments", [("--format", "sft"), ("--out", "x"), ("--format", "sft", "--out", "x", "--min-engagement", "1")]
)
def test_usage(cli, arguments):
    """A missing option is a usage error."""
    assert cli("corpus", *arguments).returncode == 2
