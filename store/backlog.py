"""What a home has recorded but not yet seen graded and counted."""

from .counts import Counts
from .facts import Facts, Registry
from .grades import Cursor, Grades
from .home import Home
from .journal import outboxes
from .rulers import ruler_in_force


class Backlog:
    """Measured against the ledgers as they stood when this was made, so that new traffic cannot keep it open."""

    def __init__(self, home: Home) -> None:
        self._home, self._grades, self._facts = home, Grades(home), Facts(home)
        self._ledger_heads = {mark.outbox: mark.head for mark in home.ledger_marks()}
        self._heads: dict[str, int] | None = None

    def ungraded(self) -> int:
        if not self._ledger_heads:
            return 0
        cursors = self._grades.cursors(ruler_in_force(self._facts).id)
        return sum(max(head - cursors.get(ledger, Cursor()).seq, 0) for ledger, head in self._ledger_heads.items())

    def heads(self) -> dict[str, int]:
        """The host's outboxes as they stood at the first call, which should follow the grading."""
        if self._heads is None:
            marks = [journal.mark() for journal in outboxes(self._home.host_db) if journal.delivery == "batched"]
            self._heads = {mark.outbox: mark.head for mark in marks}
        return self._heads

    def is_clear(self) -> bool:
        """Whether this home's own central files already hold it all, so that a reader needs no bus."""
        counts = Counts(self._home)
        receipts = (counts.receipts, Registry(self._home).receipts)
        return not (
            self.ungraded()
            or counts.unsealed()
            or any(all(each.missing(outbox, head) for each in receipts) for outbox, head in self.heads().items())
        )
