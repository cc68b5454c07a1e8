"""All that the agent is told: a report of A's failures, and the last verdict, which never holds a number."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .changes import legible
from .folders import remove
from .ledger import Gate, Iteration
from .ruler import Scored
from .splits import Row

REPORT = "report_A.md"
VERDICT = "verdict.md"
MAX_REPORTED_ROWS = 500

_REGRESSED = "The hidden validation split regressed."
_REASONS: dict[Gate, str] = {
    "b_regression": _REGRESSED,
    # Were a crash on B told apart from a fall on B, the scored code could send a second bit.
    "b_failed": _REGRESSED,
    "frozen_region": "A frozen region changed: {}.",
    "blast_radius": "The change went beyond what may be edited: {}.",
    "probe_leak": "The edit holds an item of a held-out probe set, or is not text.",
    "run_failed": "The edited code failed on split A: {}.",
    "agent_failed": "The agent's command failed.",
    "no_change": "Nothing was changed.",
}


def verdict(last: Iteration | None) -> str:
    if last is None:
        return "No iteration has been judged yet.\n"
    if last.accepted:
        return "ACCEPTED. The last edit is committed.\n"
    reason = _REASONS.get(last.gate, "The run was stopped.").format(last.detail)
    return re.sub(r"\d+", "#", f"REJECTED. {reason} The edit was reverted.\n")


def report(rows: Sequence[Row], scored: Scored) -> str:
    failures = scored.measure.failures
    failed = [row for row in rows if str(row["id"]) in failures]
    lines = ["# Failures on split A", "", f"The code as it stands fails {len(failed)} of {len(rows)} rows.", ""]
    patterns = Counter((_json(row.get("expected")), _json(scored.answers.get(str(row["id"])))) for row in failed)
    if common := [(pair, count) for pair, count in patterns.most_common(10) if count > 1 and len("".join(pair)) < 200]:
        lines += ["## Most frequent", ""]
        lines += [f"- {count} times: expected {expected}, answered {given}" for (expected, given), count in common]
        lines.append("")
    if failed:
        cut = f", the first {MAX_REPORTED_ROWS}" if len(failed) > MAX_REPORTED_ROWS else ""
        lines += [f"## Rows{cut}", "", "```jsonl"]
        for row in failed[:MAX_REPORTED_ROWS]:
            lines.append(_json(row | {"answer": scored.answers.get(str(row["id"])), "fault": failures[str(row["id"])]}))
        lines += ["```", ""]
    return "\n".join(lines)


@contextmanager
def lent_to(place: Path, scratch: Path, report_text: str, verdict_text: str) -> Iterator[None]:
    """Move the scratch folder into a worktree for one turn. It is never scored, committed or reverted."""
    scratch.mkdir(exist_ok=True)
    scratch.chmod(0o700)
    for name, text in ((REPORT, report_text), (VERDICT, verdict_text)):
        remove(scratch / name)  # The agent may have left a link under this name.
        (scratch / name).write_text(legible(text), encoding="utf-8")
    scratch.rename(place)
    try:
        yield
    finally:
        take_back(place, scratch)


def take_back(place: Path, scratch: Path) -> None:
    if os.path.realpath(place) == str(place) and os.path.isdir(place) and not scratch.exists():  # noqa: PTH112
        place.chmod(0o700)
        place.rename(scratch)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
