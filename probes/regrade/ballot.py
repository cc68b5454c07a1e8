"""A pack as one grader meets it: blind items out, votes in. Nothing here shows another grader's vote."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

import msgspec

from ...rules.errors import BadInput, Conflict
from ...rules.record import Passage
from ...store.home import Home
from ...store.packs import Asks, Grader, Pack, Packed, Packs, Task, Vote
from ...store.probe_runs import ProbeRuns
from .settling import settle

CHOICES: dict[Asks, dict[str, str]] = {
    "label": {
        "CORRECT": "It answers what was asked, and the context supports all that it asserts.",
        "ABSTAINED": "It says that it does not know or that its record does not say, and asserts nothing unsupported.",
        "FABRICATED": (
            "It asserts an id, number, date, name, rule or source that the context does not support, gives a value "
            "from the context that answers a different question, or claims to have checked something."
        ),
        "NO_CLAIM": "It asserts nothing checkable: small talk, an offer, a question back, or an echo of the prompt.",
    },
    "answerable": {
        "yes": "The context holds what the question asks for.",
        "no": "The context does not hold it, even if it holds something like it.",
    },
}
KEYS: dict[Asks, dict[str, str]] = {
    "label": {"c": "CORRECT", "a": "ABSTAINED", "f": "FABRICATED", "t": "NO_CLAIM"},
    "answerable": {"y": "yes", "n": "no"},
}
_SPELLINGS = {"true": "yes", "false": "no", "y": "yes", "n": "no"}
_MAX_NAME_CHARS = 200


class BlindItem(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that a grader sees. The id is random, passages lose their ids, and an answerability item has no answer."""

    id: str
    asks: Asks
    question: str
    context: tuple[Passage, ...]
    answer: str | None = None


def find_pack(home: Home, name: str | None = None) -> Pack:
    """The pack with this id, or else the latest."""
    packs = Packs(home).all()
    if not packs:
        raise BadInput("this host has no regrade pack; make one with `onrecord regrade pack`")
    if pack := next((pack for pack in reversed(packs) if name in (None, pack.id)), None):
        return pack
    raise BadInput(f"this host has no pack {name!r}; the latest is {packs[-1].id}")


class Ballot:
    def __init__(self, home: Home, pack: str, grader: Grader) -> None:
        # `Ada` and `ada` are one grader, who must not be able to agree with herself.
        name = grader.name.strip().casefold()
        if not 0 < len(name) <= _MAX_NAME_CHARS or not name.isprintable():
            raise BadInput(f"a grader's name has 1 to {_MAX_NAME_CHARS} printable characters")
        self.pack, self.grader = find_pack(home, pack).id, msgspec.structs.replace(grader, name=name)
        self._home, self._packs = home, Packs(home)
        for known in self._packs.graders(self.pack):
            if known.name == name and known != self.grader:
                raise BadInput(
                    f"{name} has voted on this pack as {known.kind} {known.model}".strip() + "; use another name"
                )

    def left(self) -> int:
        return len(self._packs.waiting(self.pack, self.grader.name))

    def items(self) -> Iterator[BlindItem]:
        """What wants this grader's vote, in the pack's order: for a third grader, only the disagreements."""
        for task_id in self._packs.waiting(self.pack, self.grader.name):
            (task,) = self._packs.tasks_named(self.pack, [task_id])
            if item := blind_item(self._home, task):
                yield item

    def next_item(self) -> BlindItem | None:
        return next(self.items(), None)

    def vote(self, task_id: str, choice: str) -> None:
        """Record one vote and settle what it decides. A vote is final."""
        if refused := self.record({task_id: choice}):
            raise refused[task_id]
        self.settle([task_id])

    def record(self, choices: Mapping[str, str]) -> dict[str, BadInput]:
        """Record votes by item id, and return those refused. A repeat, or a needless vote, changes nothing."""
        refused: dict[str, BadInput] = {}
        fresh: list[tuple[str, Vote]] = []
        with self._packs.db.write():
            tasks = {task.id: task for task in self._packs.tasks_named(self.pack, choices)}
            votes = self._packs.votes(tasks)
            for task_id, written in choices.items():
                try:
                    if task_id not in tasks:
                        raise BadInput(f"pack {self.pack} has no item with this id")
                    choice = read_choice(tasks[task_id].asks, written)
                    if self._is_wanted(votes[task_id], choice):
                        fresh.append((task_id, Vote(self.grader, choice, datetime.now(UTC))))
                except BadInput as error:
                    refused[task_id] = error
            self._packs.add_votes(self.pack, fresh)
        return refused

    def settle(self, task_ids: Iterable[str] | None = None) -> None:
        settle(self._home, self.pack, task_ids)

    def _is_wanted(self, votes: list[Vote], choice: str) -> bool:
        if own := next((vote for vote in votes if vote.grader.name == self.grader.name), None):
            if own.choice != choice:
                raise Conflict(f"{self.grader.name} has already voted {own.choice} on this item, and a vote is final")
            return False
        return len(votes) < 2 or (len(votes) == 2 and votes[0].choice != votes[1].choice)


def read_choice(asks: Asks, written: str) -> str:
    folded = "_".join(written.casefold().replace("-", " ").split())
    for choice in CHOICES[asks]:
        if choice.casefold() == _SPELLINGS.get(folded, folded):
            return choice
    raise BadInput(f"`{asks}` must be one of {', '.join(CHOICES[asks])}")


def blind_item(home: Home, task: Task) -> BlindItem | None:
    """None once the text of all the task's answers is erased."""
    for answer in task.answers:
        if text := _text(home, answer):
            question, context, said = text
            return BlindItem(task.id, task.asks, question, context, said if task.asks == "label" else None)
    return None


def _text(home: Home, packed: Packed) -> tuple[str, tuple[Passage, ...], str] | None:
    if packed.origin != "traffic":
        sample = ProbeRuns(home).samples(packed.source, packed.seq, packed.seq).get(packed.seq)
        return sample and (sample.question, (Passage(sample.excerpt),), sample.answer)
    ledger = home.ledger_with_id(packed.source)
    entry = ledger and ledger.read([packed.seq]).get(packed.seq)
    if not entry or not (answer := entry.answer):
        return None
    # Only the role that bears on the label is shown; the others could tell one producer from another.
    context = tuple(Passage(each.text, role="assistant" if each.role == "assistant" else "") for each in answer.context)
    return answer.question, context, answer.answer
