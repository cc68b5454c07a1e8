"""Whether a hypothesis repeats an excluded one. It is told by words, with no model, so anyone can check it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import Stemmer

from ...rules.errors import Exit, OnrecordError
from ...store.research import Hypothesis
from .standing import Branch

# Two claims are one when they share this much of the shorter one's words, and this much of the longer one's.
SHARE_OF_SHORTER = 0.75
SHARE_OF_LONGER = 0.4
MIN_NEW_WORDS = 2

_FILLER_TEXT = """a an the this that these those it its we our i you they of in on at to for from by with as and or
    is are was were be been will would can could should may might do does did has have had if when then than so
    use using used also again now there here make makes get gets"""
_NO_NEWS_TEXT = "new nothing none no not n na tbd todo yes true same different something try retry repeat time before"
_FILLER = frozenset(_FILLER_TEXT.split())


class Repeat(OnrecordError):
    """A proposal repeats an excluded hypothesis without saying what is new."""

    exit_code = Exit.REJECTED


def refuse_repeats(hypotheses: Iterable[Hypothesis], excluded: Sequence[Branch]) -> None:
    known = [(branch, _words(branch.claim)) for branch in excluded]
    faults = []
    for hypothesis in hypotheses:
        words, news = _words(hypothesis.claim), _words(hypothesis.new) - _words(_NO_NEWS_TEXT)
        for branch, theirs in known:
            alike = _alike(words, theirs) or hypothesis.claim == branch.claim
            if alike and len(news - theirs - _words(branch.new)) < MIN_NEW_WORDS:
                fix = "its `new` says nothing that was not said then" if hypothesis.new else "say in `new` what is new"
                faults.append(
                    f"{hypothesis.id} repeats {branch.name}, which was closed at {branch.stage} "
                    f"for ${branch.usd:.2f} ({branch.reason}); {fix}"
                )
    if faults:
        raise Repeat("\n".join(faults))


def _alike(first: set[str], second: set[str]) -> bool:
    shared, (shorter, longer) = len(first & second), sorted((len(first), len(second)))
    return shared > 0 and shared >= SHARE_OF_SHORTER * shorter and shared >= SHARE_OF_LONGER * longer


def _words(text: str) -> set[str]:
    # Chinese and Japanese put no space between words, so each character counts as one.
    words = re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+", unicodedata.normalize("NFKC", text).casefold())
    return set(Stemmer.Stemmer("english").stemWords([word for word in words if word not in _FILLER]))
