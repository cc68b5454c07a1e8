"""Real answers of two SmolLM2 models to the same invented records, replayed as a serving and a shadow build."""

from pathlib import Path
from typing import Any

import msgspec

from ...rules.days import DAY_MS, to_moment, today
from ...rules.record import Answer, Grade, passages
from ...store.builds import name_serving, pin_tag
from ...store.facts import Facts
from ...store.grades import Grades
from ...store.home import Home

SERVING, CANDIDATE = "smollm2-360m+persona", "smollm2-1.7b+neutral"
CITIZEN = "smollm"
_LONGEST_SHOWN = 160


class _Row(msgspec.Struct, frozen=True):
    """The file also holds model-made labels, which the demo leaves unread: every grade is the rules' own."""

    id: str
    question: str
    context: list[Any]
    answer: str
    arm: str
    temperature: float | None


def record_real_answers(home: Home) -> int:
    """Record them all at noon yesterday, so that their day is closed, and name the serving build."""
    rows = msgspec.json.Decoder(_Row).decode_lines(Path(__file__).with_name("answers.jsonl").read_bytes())
    tags = {wrapper: tag for tag, _, wrapper in (build.partition("+") for build in (SERVING, CANDIDATE))}
    noon = to_moment(today() * DAY_MS - DAY_MS // 2)
    answers = [
        Answer(
            id=row.id,
            question=row.question,
            context=passages(row.context),
            answer=row.answer,
            citizen=CITIZEN,
            model=tags[row.arm],
            wrapper=row.arm,
            temperature=row.temperature,
            ts=noon,
            shadow=CANDIDATE.endswith(row.arm),
        )
        for row in rows
    ]
    facts = Facts(home)
    # The demo has no weights to hash, so a name stands in for each digest.
    for tag in tags.values():
        pin_tag(facts, tag, f"demo:{tag}")
    name_serving(facts, f"demo:{SERVING}")
    home.record(answers)
    return len(answers)


def fabrications(home: Home, most: int) -> list[tuple[Answer, Grade]]:
    """The grader's first short fabrication under each rule, as stored."""
    ledger, found = home.ledger(CITIZEN), dict[str, tuple[Answer, Grade]]()
    entries = {entry.event.seq: entry.answer for entry in ledger.entries()}
    for graded in Grades(home).of_ledger(ledger.id):
        answer, event = entries[graded.event.seq], graded.event
        is_marked = any(span.field == "answer" for span in graded.evidence)
        if answer and event.label == "FABRICATED" and is_marked and len(answer.answer) <= _LONGEST_SHOWN:
            found.setdefault(event.rule, (answer, Grade(event.label, event.answerable, event.rule, graded.evidence)))
    return list(found.values())[:most]
