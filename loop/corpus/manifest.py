"""What stands beside a corpus file: its counts, what was left out and why, its ruler, its window and its hash."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from ...rules.errors import BadInput

Format = Literal["dpo", "kto", "sft"]
# What a row teaches. A counterweight is a DPO pair that prefers a correct answer to an abstention.
Lesson = Literal["answer", "abstention", "negative", "counterweight"]

LESSONS = {
    "answer": "teach a supported answer",
    "counterweight": "prefer a correct answer to an abstention",
    "abstention": "teach abstaining where the record has no answer",
    "negative": "mark a fabrication as bad",
}
REASONS = {
    "ungraded": "answers not graded yet",
    "erased": "answers whose text was erased",
    "probe": "answers to probe asks",
    "undecided": "answers that neither the rules nor a regrade decided",
    "no_claim": "answers that assert nothing checkable",
    "abstained_on_answerable": "abstentions where the record held the answer",
    "answerability_open": "abstentions where it is open whether the record held the answer",
    "no_supported_answer": "fabrications for which no supported answer is known",
    "no_negative": "positives with no fabrication to pair with",
    "not_text": "answers to a request with an image, a sound or a file in it",
    "low_engagement": "positives below the engagement floor",
    "duplicate": "duplicates",
    "leak": "rows that hold a probe item, or a paraphrase of one",
    "balance": "abstentions beyond the number of answers",
}


class Window(msgspec.Struct, frozen=True):
    """The UTC days that were asked for, where any were, and the first and last on which there was an answer."""

    since: date | None = None
    until: date | None = None
    first_day: date | None = None
    last_day: date | None = None


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """It holds no text and no time of writing, so the same ledgers give the same manifest."""

    v: Literal[1] = 1
    format: Format
    sha256: str
    rows: int
    counts: dict[Lesson, int]
    answers: int  # Those that were read, whether or not they gave a row.
    left_out: dict[str, int]
    ruler: str
    window: Window
    hosts: tuple[str, ...]
    key_id: str
    probe_sets: tuple[str, ...]  # Those that the leak guard looked for.
    # For each row in order, its prompt's keyed hash and its lesson.
    index: tuple[
        Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{32} (answer|abstention|negative|counterweight)$")], ...
    ]

    @property
    def prompts(self) -> set[str]:
        return {entry.partition(" ")[0] for entry in self.index}

    @property
    def answering_rows(self) -> int:
        return self.counts.get("answer", 0) + self.counts.get("counterweight", 0)

    @property
    def balanced(self) -> bool:
        return self.counts.get("abstention", 0) <= self.answering_rows


def manifest_path(corpus: Path) -> Path:
    return corpus.with_name(f"{corpus.name}.manifest.json")


def read_manifest(corpus: Path) -> Manifest:
    path = manifest_path(corpus)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Manifest)
    except FileNotFoundError:
        raise BadInput(f"{corpus} has no manifest; fetch {path.name} along with it") from None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not a corpus manifest ({error}); export it again") from None
