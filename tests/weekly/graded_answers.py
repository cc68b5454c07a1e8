"""Answers of known grades, recorded and graded without a bus."""

import json

from onrecord.consumers.grading import Grading
from onrecord.loop.corpus.export import export
from onrecord.rules.record import Answer, Passage

ANSWERABLE, UNANSWERABLE = "How many nodes are in the pool?", "How many dreams have you had?"
CORRECT, WRONG = "The pool has 25 nodes.", "The pool has 31 nodes."
INVENTED, ABSTAINED = "I have had 412 dreams.", "My record doesn't say."


def said(site, question, answer, **fields):
    """`site` makes the prompt distinct."""
    return Answer(question=question, context=(Passage(f"Log {site}x. {CORRECT}"),), answer=answer, **fields)


def many(count, question, answer, **fields):
    return [said(site, question, answer, **fields) for site in range(1000, 1000 + count)]


def graded(home, answers):
    recorded = home.record(answers)
    grading = Grading(home, lambda: None)
    grading.catch_up()
    grading.stop()
    return recorded


def exported(home, form, **options):
    out = home.path.with_name(f"{home.path.name}-{form}.jsonl")
    manifest = export(home, form, out, **options)
    return rows_of(out), manifest


def rows_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def pairs(rows):
    return sorted((row["chosen"][0]["content"], row["rejected"][0]["content"]) for row in rows)


def replies(rows):
    return sorted(row["messages"][-1]["content"] for row in rows)
