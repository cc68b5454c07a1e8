"""Engagement scores, joined by answer id. They order and filter positives, and go nowhere else."""

from pathlib import Path

from ...producers.files.cells import as_number, as_text
from ...producers.files.rows import BadRow, read_rows
from ...rules.errors import BadInput

_IDS = ("answer_id", "id")
_SCORES = ("engagement", "engagement_score", "score")


class Engagement:
    """A row that names a `citizen` is for that citizen's answer; one that does not, for any answer with the id."""

    def __init__(self, scores: dict[tuple[str, str], float] | None = None, floor: float | None = None) -> None:
        self._scores, self._floor = scores or {}, floor
        self._joined: set[tuple[str, str]] = set()

    def join(self, citizen: str, answer_id: str) -> tuple[float | None, bool]:
        """The answer's score, and whether it may be a positive. No score is not a low one."""
        for key in ((citizen, answer_id), ("", answer_id)):
            if (score := self._scores.get(key)) is not None:
                self._joined.add(key)
                return score, self._floor is None or score >= self._floor
        return None, True

    def unjoined_note(self) -> str:
        """Empty where every score found its answer. A misspelt id or citizen would else slip past the floor unseen."""
        if not (first := next((key for key in self._scores if key not in self._joined), None)):
            return ""
        citizen, answer_id = first
        return (
            f"No answer was read for {len(self._scores) - len(self._joined):,} of the engagement scores. The first has "
            f"id {answer_id!r}{f' and citizen {citizen!r}' if citizen else ''}; spelling and case must match."
        )


def read_engagement(path: Path, floor: float | None = None) -> Engagement:
    """Any bad row refuses the file: to skip it would let through an answer that the floor was meant to stop."""
    scores: dict[tuple[str, str], float] = {}
    for row in read_rows(path, expect=(*_IDS, *_SCORES)):
        if isinstance(row, BadRow):
            raise BadInput(str(row))
        named = row.named
        id_name, score_name = (next((name for name in names if name in named), "") for names in (_IDS, _SCORES))
        try:
            if not (id_name and score_name and (answer_id := as_text(named[id_name], id_name))):
                raise BadInput("a row needs an answer's `id` and its `score`")
            key, score = (as_text(named.get("citizen"), "citizen"), answer_id), as_number(named[score_name], score_name)
            if score is not None and scores.setdefault(key, score) != score:
                raise BadInput(f"id {answer_id!r} has another score above; keep one, or add a `citizen` column")
        except BadInput as error:
            raise BadInput(f"{row.where}: {error}") from None
    if floor is not None and not scores:
        raise BadInput(f"{path} holds no scores, so the engagement floor would stop nothing; export it again")
    return Engagement(scores, floor)
