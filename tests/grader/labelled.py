"""The labelled cases, graded, and the figures that docs/grading.md gives for them."""

import json
from functools import cache
from pathlib import Path

from onrecord.rules import grade

CASES = Path(__file__).parents[1] / "cases"


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@cache
def graded(path):
    return [(case, grade(**{key: case[key] for key in ("question", "context", "answer")})) for case in read(path)]


def is_right(case, given):
    """An abstention claims nothing, so it may stand for NO_CLAIM."""
    return given.label == case["label"] or (given.label, case["label"]) == ("ABSTAINED", "NO_CLAIM")


def tallies(pairs):
    """Each figure as the cases that count towards it, and all that it is taken over."""
    decided = [(case, given) for case, given in pairs if given.label != "JUDGE"]
    false = [given.label for case, given in pairs if case["label"] == "FABRICATED"]
    honest = [given.label for case, given in pairs if case["label"] != "FABRICATED"]
    known = [(case["answerable"], given.answerable) for case, given in pairs if case["answerable"] is not None]
    called = [truth == call for truth, call in known if call is not None]
    return {
        "decided": (len(decided), len(pairs)),
        "precision": (sum(is_right(*pair) for pair in decided), len(decided)),
        "recall": (false.count("FABRICATED"), len(false)),
        "accused": (honest.count("FABRICATED"), len(honest)),
        "passed": (len(false) - false.count("FABRICATED") - false.count("JUDGE"), len(false)),
        "sorted": (len(called), len(known)),
        "sorted_ok": (sum(called), len(called)),
    }
