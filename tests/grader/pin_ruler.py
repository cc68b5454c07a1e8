"""`make ruler`: after a change to the rules, record the new ruler's identity and its grade on every labelled case.

A change of code that moves a grade must move the identity. If no conformance case moved, some that did are added.
"""

import hashlib
import json
from pathlib import Path

import msgspec
from labelled import CASES, graded

from onrecord.rules import Ruler, ruler

PINNED = Path(__file__).with_name("pinned.json")
CONFORMANCE = Path(ruler.__file__).with_name("frozen") / "conformance.jsonl"
MARK_WIDTH, MOST_ADDED = 3, 3


def marks():
    """A short hash of each case's whole grade, by file."""
    return {
        path.name: "".join(hashlib.sha256(msgspec.json.encode(g)).hexdigest()[:MARK_WIDTH] for _, g in graded(path))
        for path in sorted(CASES.glob("*.jsonl"))
    }


def moved(pinned):
    """The cases whose grades are not as pinned."""
    return [
        case
        for name, now in marks().items()
        for (case, _), at in zip(graded(CASES / name), range(0, len(now), MARK_WIDTH), strict=True)
        if pinned["grades"].get(name, "")[at : at + MARK_WIDTH] not in ("", now[at : at + MARK_WIDTH])
    ]


if __name__ == "__main__":
    pinned = json.loads(PINNED.read_text())
    if pinned["ruler"] == Ruler().id:
        shortest = sorted(moved(pinned), key=lambda case: len(str(case)))[:MOST_ADDED]
        with CONFORMANCE.open("a", encoding="utf-8") as file:
            for case in shortest:
                print(json.dumps({key: case[key] for key in ("question", "context", "answer")}), file=file)
    PINNED.write_text(json.dumps({"ruler": Ruler().id, "grades": marks()}, indent=1) + "\n")
    print("ruler", Ruler().id)
