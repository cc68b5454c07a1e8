"""`make bench-grader`: the figures of docs/grading.md, on the cases that the rules were not made with."""

import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from onrecord.rules import Ruler
from onrecord.rules.record import passages

sys.path.append(str(Path(__file__).parents[1] / "grader"))
from labelled import CASES, graded, is_right, read, tallies

UNSEEN = sorted((CASES / "unseen").glob("*.jsonl"))


def accuracy(paths):
    print("| set | rows |", " | ".join(tallies([])), "|")
    for path in paths:
        shares = [f"{k / n:.3f}" if n else "" for k, n in tallies(graded(path)).values()]
        print(f"| {path.stem} | {len(graded(path)):,} |", " | ".join(shares), "|")


def by_rule(paths):
    pairs = [pair for path in paths for pair in graded(path)]
    fired = Counter((given.label, given.rule) for _, given in pairs)
    right = Counter((given.label, given.rule) for case, given in pairs if is_right(case, given))
    for label in sorted({label for label, _ in fired}):
        own = [(rule, count) for (its, rule), count in fired.most_common() if its == label]
        cells = [f"`{rule}` {'' if label == 'JUDGE' else f'{right[label, rule]}/'}{count}" for rule, count in own]
        print(f"| {label} |", ", ".join(cells), "|")


def rate(ruler, rows):
    start = time.perf_counter()
    for row in rows:
        ruler.grade(*row)
    return len(rows) / (time.perf_counter() - start)


def speed(paths):
    """Answers a second on one core. A passage under another id is a new context to the grader."""
    print("| set | every context new, from a cold start | the same, with its words known | contexts as in the file |")
    for path in paths:
        rows = [(case["question"], passages(case["context"]), case["answer"]) for case in read(path)]
        anew = [(q, [replace(each, id=f"p{n}") for each in shown], a) for n, (q, shown, a) in enumerate(rows)]
        rounds = []
        for ruler in [Ruler() for _ in range(5)]:
            ruler.grade("", (), "")
            rounds.append([rate(ruler, anew), rate(ruler, anew), rate(ruler, rows)])
        print(
            f"| {path.stem} |", " | ".join(f"{statistics.median(own):,.0f}" for own in zip(*rounds, strict=True)), "|"
        )


if __name__ == "__main__":
    chosen = [Path(name) for name in sys.argv[1:]] or UNSEEN
    for part in (accuracy, by_rule, speed):
        part(chosen)
        print()
