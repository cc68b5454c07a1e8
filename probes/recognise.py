"""Tell the probe asks among recorded answers: they reach a ledger through a proxy or an ask log."""

from collections.abc import Callable

import msgspec

from ..rules.fingerprints import QUESTION_HEADING, ask_print
from ..rules.record import Answer
from ..store.home import Home
from .registry import fingerprints

# A wrapper may show examples under the same heading; the ask itself is among the last.
_HEADINGS_TRIED = 8


class _ProbeAsks(msgspec.Struct, frozen=True):
    key: bytes
    asks: frozenset[int]

    def __call__(self, answer: Answer) -> bool:
        for question in (answer.question, *answer.question.split(QUESTION_HEADING)[1:][-_HEADINGS_TRIED:]):
            # Users may ask a probe's question too, but not about its record.
            if ask_print(self.key, question) in self.asks:
                texts = (answer.question, *(passage.text for passage in answer.context))
                lines = (line for text in texts for line in text.split("\n") if line.strip())
                if any(ask_print(self.key, question, line) in self.asks for line in lines):
                    return True
        return False


def probe_asks(home: Home) -> Callable[[Answer], bool] | None:
    """A test that pickles and costs one hash on an ordinary answer, or None where no set is registered."""
    asks = frozenset(ask for each in fingerprints(home).values() for ask in each.asks)
    return _ProbeAsks(home.key.material, asks) if asks else None
