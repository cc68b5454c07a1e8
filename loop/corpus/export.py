"""Write a corpus from this host's ledgers."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import NamedTuple

import msgspec

from ...consumers.workers import Workers
from ...probes.leaks import leak_guard
from ...rules.errors import BadInput
from ...rules.leak_guard import LeakGuard
from ...rules.ruler import Ruler, load_ruler
from ...store.facts import Facts
from ...store.home import Home
from ...store.ledger import read_answer
from ...store.rulers import phrases_in_force
from .draft import Draft, Guarded, guarded
from .engagement import Engagement
from .examples import Judged, examples
from .history import History, Stashed
from .manifest import Format, Manifest
from .spool import spooling

_CHUNK_BYTES = 500_000
_read_stashed = msgspec.msgpack.Decoder(Stashed).decode


class _Chunk(NamedTuple):
    form: Format
    phrases: str
    guard: LeakGuard
    prompts: list[tuple[str, list[bytes]]]


def export(
    home: Home,
    form: Format,
    out: Path,
    *,
    since: date | None = None,
    until: date | None = None,
    engagement: Engagement | None = None,
    on_answers: Callable[[int], None] = lambda _: None,
) -> Manifest:
    """Write the file and its manifest, and state its prompts for the gate. `on_answers` sees each answer twice."""
    check_destination(out)
    if since and until and since > until:
        raise BadInput(f"the window begins on {since}, after it ends on {until}")
    guard, phrases = leak_guard(home), phrases_in_force(Facts(home))
    ruler = load_ruler(phrases).id
    with spooling(home.path) as answers, spooling(home.path) as rows, closing(Workers()) as workers:
        history, draft = History(home, ruler, engagement or Engagement(), answers), Draft(rows)
        window = history.read(since, until, on_answers)
        chunks = (_Chunk(form, phrases, guard, prompts) for prompts in _batches(history.prompts()))
        for made, left_out, read in workers.map(_make_rows, chunks):
            draft.add(made)
            draft.left_out.update(left_out)
            on_answers(read)
        draft.left_out.update(history.left_out)
        return draft.write(
            home,
            out,
            format=form,
            answers=history.answers,
            ruler=ruler,
            window=window,
            hosts=(home.host,),
            probe_sets=tuple(sorted(guard.sets)),
        )


def check_destination(out: Path) -> None:
    if not out.parent.is_dir():
        raise BadInput(f"{out}: there is no folder {out.parent}")
    if str(out) == "-" or out.is_symlink() or (out.exists() and not out.is_file()):
        raise BadInput(f"{out} is not a regular file; a corpus goes to one, with its manifest beside it")


def _batches(prompts: Iterator[tuple[str, list[bytes]]]) -> Iterator[list[tuple[str, list[bytes]]]]:
    batch, size = [], 0
    for prompt in prompts:
        batch.append(prompt)
        if (size := size + sum(map(len, prompt[1]))) > _CHUNK_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _make_rows(chunk: _Chunk) -> tuple[list[Guarded | None], Counter[str], int]:
    ruler, left_out = load_ruler(chunk.phrases), Counter[str]()
    rows = [
        guarded(example, prompt, chunk.guard)
        for prompt, answers in chunk.prompts
        for example in examples([_judged(_read_stashed(each), ruler) for each in answers], chunk.form, ruler, left_out)
    ]
    return rows, left_out, sum(len(answers) for _, answers in chunk.prompts)


def _judged(stashed: Stashed, ruler: Ruler) -> Judged:
    """An answer from before the ruler in force is graded by it here, so that one corpus never mixes rulers."""
    answer, label, answerable = read_answer(stashed.text), stashed.label, stashed.answerable
    if label is None:
        grade = ruler.grade(answer.question, answer.context, answer.answer, answer.answerable)
        label, answerable = grade.label, grade.answerable
    regrade = stashed.regraded_label, stashed.regraded_answerable
    return Judged(answer, label, answerable, *regrade, stashed.score, stashed.wanted)
