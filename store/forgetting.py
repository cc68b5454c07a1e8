"""Finds the text that `forget` is asked to erase, with the copies that the home holds of it."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from ..rules.days import to_ms
from ..rules.errors import BadInput
from .erasure import erase
from .home import Home
from .ledger import Ledger, read_event
from .probe_runs import ProbeRuns
from .shadow_queue import shadow_id_prefix

_PAGE_ROWS = 20_000


class Selection(msgspec.Struct, frozen=True, kw_only=True):
    """Answers that meet every condition given. Age alone also takes in probe runs, as `runs` does by id."""

    ids: tuple[str, ...] = ()
    citizens: tuple[str, ...] = ()
    before_ms: int | None = None
    runs: tuple[str, ...] = ()


class Forgotten(msgspec.Struct):
    """Counts of texts erased now, and of those asked for that were gone already."""

    answers: int = 0
    shadow_copies: int = 0
    probe_samples: int = 0
    already_erased: int = 0


class _Row(NamedTuple):
    seq: int
    id: str
    ts_ms: int
    event: bytes
    has_text: bool


def forget(
    home: Home, selection: Selection, *, dry_run: bool = False, on_ledger: Callable[[float], None] = lambda _: None
) -> Forgotten:
    """A name that matches nothing is refused before anything is erased."""
    forgotten, names, samples = Forgotten(), _ledger_names(home, selection), _probe_samples(home, selection)
    for name in names:
        ledger = home.ledger_named(name)
        with home.lock("forget").held():
            seqs = _choose(ledger, selection, forgotten)
            if not dry_run:
                erase(ledger.db, "texts", seqs)
        on_ledger(1)
    if samples is not None:
        forgotten.probe_samples = len(samples)
        if not dry_run:
            erase(home.host_db, "probe_texts", samples)
    return forgotten


def _ledger_names(home: Home, selection: Selection) -> list[str]:
    if not (selection.ids or selection.citizens or selection.before_ms is not None):
        return []
    citizens = {name: citizen for name in home.ledger_names() if (citizen := _citizen(home.ledger_named(name)))}
    if unknown := set(selection.citizens) - set(citizens.values()):
        raise BadInput(f"this host holds no answers of citizen {min(unknown)!r}; nothing was erased")
    names = [name for name, citizen in citizens.items() if citizen in (selection.citizens or [citizen])]
    for answer_id in selection.ids:
        holders = [citizens[name] for name in names if home.ledger_named(name).find(answer_id)]
        if not holders:
            raise BadInput(f"this host holds no such answer: {answer_id!r}; nothing was erased")
        if len(holders) > 1 and not selection.citizens:
            raise BadInput(
                f"citizens {', '.join(holders)} each have an answer {answer_id!r}; name one or more with --citizen"
            )
    return names


def _citizen(ledger: Ledger) -> str | None:
    event = ledger.db.value("SELECT body FROM answers LIMIT 1")
    return read_event(event).citizen if event else None


def _choose(ledger: Ledger, selection: Selection, forgotten: Forgotten) -> list[int]:
    named = [entry for answer_id in selection.ids if (entry := ledger.find(answer_id))]
    if selection.ids and not named:
        return []
    ids, before_ms = set(selection.ids), selection.before_ms
    # A shadow answer that came in from a file is tied to its served answer only by the prompt's hash.
    prompts = {
        entry.event.prompt
        for entry in named
        if entry.event.kind == "served" and (before_ms is None or entry.event.ts_ms < before_ms)
    }
    chosen: set[int] = set()
    seqs = []
    for row in _rows(ledger):
        asked = (not ids or row.id in ids) and (before_ms is None or row.ts_ms < before_ms)
        if asked:
            chosen.add(row.seq)
            forgotten.answers += row.has_text
            forgotten.already_erased += not row.has_text
        elif row.has_text and _is_copy(row, chosen, prompts):
            forgotten.shadow_copies += 1
        else:
            continue
        if row.has_text:
            seqs.append(row.seq)
    return seqs


def _is_copy(row: _Row, chosen: set[int], prompts: set[str]) -> bool:
    if b'"shadow"' not in row.event or (event := read_event(row.event)).kind != "shadow":
        return False
    served = re.search(r"\d{1,18}", row.id)
    made_here = served and int(served[0]) in chosen and row.id.startswith(shadow_id_prefix(int(served[0])))
    return bool(made_here) or event.prompt in prompts


def _rows(ledger: Ledger) -> Iterator[_Row]:
    sql = (
        "SELECT a.n, a.id, a.ts_ms, a.body, t.n IS NOT NULL FROM answers a LEFT JOIN texts t USING (n)"
        f" WHERE a.n > ? ORDER BY a.n LIMIT {_PAGE_ROWS}"
    )
    after = 0
    while page := ledger.db.rows(sql, (after,)):
        yield from map(_Row._make, page)
        after = page[-1][0]


def _probe_samples(home: Home, selection: Selection) -> list[int] | None:
    before_ms = None if selection.ids or selection.citizens else selection.before_ms
    if before_ms is None and not selection.runs:
        return None
    store = ProbeRuns(home)
    runs = {store.named(prefix).id for prefix in selection.runs}
    runs |= {run.id for run in store.all() if before_ms is not None and to_ms(run.started) < before_ms}
    sql = "SELECT n FROM probe_samples JOIN probe_texts USING (n) WHERE run = ?"
    return [n for run in runs for (n,) in home.host_db.rows(sql, (run,))]
