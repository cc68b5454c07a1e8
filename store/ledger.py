"""A citizen's ledger. Each answer's row is also its outbox row; its text and salt sit in a table apart."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..bus.messages import AnswerEvent
from ..bus.subjects import token
from ..rules.days import LAST_MS, now_ms, to_ms
from ..rules.errors import BadInput, Conflict
from ..rules.record import Answer, check_limits
from .database import Database
from .journal import Journal, journal_schema
from .key import Key

DEFAULT_CITIZEN = "default"
_MIGRATIONS = (
    journal_schema(
        "answers", "batched", "id TEXT NOT NULL UNIQUE, ts_ms INTEGER NOT NULL, recorded_ms INTEGER NOT NULL"
    )
    + """
    CREATE TABLE texts (n INTEGER PRIMARY KEY, salt BLOB NOT NULL, body BLOB NOT NULL);
    CREATE TRIGGER texts_no_update BEFORE UPDATE ON texts BEGIN SELECT RAISE(ABORT, 'text can only be erased'); END;
    """,
)
_JOINED = "SELECT a.n, a.ts_ms, a.id, a.recorded_ms, a.body, t.body FROM answers a LEFT JOIN texts t USING (n)"
_PAGE_BYTES = 2**20
_encode = msgspec.json.encode
read_answer = msgspec.json.Decoder(Answer).decode
read_event = msgspec.json.Decoder(AnswerEvent).decode

# Sequence number, time, id, time of recording, event and text.
Stored = tuple[int, int, str, int, bytes, bytes | None]


class Recorded(msgspec.Struct, frozen=True, gc=False):
    """Where an answer is. `new` is false if the ledger held it already."""

    id: str
    citizen: str
    seq: int
    new: bool


class Entry(msgspec.Struct, frozen=True):
    """An answer as stored. `answer` is None once its text is erased."""

    id: str
    recorded_ms: int
    event: AnswerEvent
    answer: Answer | None


class _Prepared(NamedTuple):
    id: str
    answer: Answer
    ts_ms: int
    body: bytes


class Ledger:
    def __init__(self, path: Path, host: str, key: Key) -> None:
        self.db = Database(path)
        self.journal = Journal(self.db, "answers", _MIGRATIONS)
        self._host, self._key = host, key

    @property
    def id(self) -> str:
        return self.journal.id

    def append(self, answers: Sequence[Answer]) -> list[Recorded | BadInput]:
        """Record one citizen's answers in one durable transaction. Each gets its place, or why it was refused."""
        prepared = [_prepare(answer) for answer in answers]
        citizen = answers[0].citizen or DEFAULT_CITIZEN
        topic = f"answers.{self._host}.{token(citizen)}"
        outcomes: list[Recorded | BadInput] = []
        rows: list[tuple[str, bytes, str, int, int]] = []
        texts: list[tuple[int, bytes, bytes]] = []
        with self.db.write() as connection:
            head = self.journal.head(connection)
            seq, now = head[0], now_ms()
            known = _known(connection, [item.id for item in prepared if isinstance(item, _Prepared) and item.answer.id])
            for item in prepared:
                if isinstance(item, BadInput):
                    outcomes.append(item)
                elif item.id in known:
                    outcomes.append(_repeat(item, citizen, *known[item.id]))
                else:
                    seq, salt = seq + 1, os.urandom(16)
                    known[item.id] = (seq, item.body)
                    rows.append((topic, _encode(self._event(item, citizen, seq, salt)), item.id, item.ts_ms, now))
                    texts.append((seq, salt, item.body))
                    outcomes.append(Recorded(item.id, citizen, seq, True))
            self.journal.extend(connection, head, rows, None)
            connection.executemany("INSERT INTO texts VALUES (?, ?, ?)", texts)
        return outcomes

    def _event(self, item: _Prepared, citizen: str, seq: int, salt: bytes) -> AnswerEvent:
        answer = item.answer
        return AnswerEvent(
            seq=seq,
            ts_ms=item.ts_ms,
            citizen=citizen,
            channel=answer.channel,
            kind=answer.kind,
            tag=answer.model,
            digest=answer.digest,
            wrapper=answer.wrapper,
            prompt=self._key.prompt_hash(answer.question, answer.context),
            content=self._key.hash(salt + item.body),
            key_id=self._key.id,
        )

    def find(self, answer_id: str) -> Entry | None:
        return next((_entry(row) for row in self.db.rows(f"{_JOINED} WHERE a.id = ?", (answer_id,))), None)

    def read(self, seqs: Iterable[int]) -> dict[int, Entry]:
        rows = self.db.rows(f"{_JOINED} WHERE a.n IN (SELECT value FROM json_each(?))", (_encode(list(seqs)).decode(),))
        return {entry.event.seq: entry for entry in (_entry(row) for row in rows)}

    def entries(self, after: int = 0) -> Iterator[Entry]:
        """Every answer past `after` in order, read a page at a time."""
        while page := self.page(after):
            yield from (_entry(row) for row in page)
            after = page[-1][0]

    def page(self, after: int, most: int = 500) -> list[Stored]:
        """The next answers, undecoded: about a megabyte at most."""
        page, size = [], 0
        with self.db.read() as connection:
            cursor = connection.execute(f"{_JOINED} WHERE a.n > ? ORDER BY a.n LIMIT ?", (after, most))
            for row in cursor:
                page.append(row)
                if (size := size + len(row[-1] or b"")) > _PAGE_BYTES:
                    break
            cursor.close()
        return page

    def holds_older(self, after: int, before_ms: int) -> bool:
        """Whether any answer past `after` is dated before that time."""
        return bool(self.db.rows("SELECT 1 FROM answers WHERE n > ? AND ts_ms < ? LIMIT 1", (after, before_ms)))


def _prepare(answer: Answer) -> _Prepared | BadInput:
    try:
        check_limits(answer)
        ts_ms = now_ms() if answer.ts is None else to_ms(answer.ts)
        if not 0 <= ts_ms <= LAST_MS:
            return BadInput("the time is before 1970")
        # Ids that grow with time keep inserts at one end of their index.
        return _Prepared(answer.id or f"{time.time_ns():x}{os.urandom(4).hex()}", answer, ts_ms, _encode(answer))
    except BadInput as error:
        return error
    except UnicodeEncodeError:
        return BadInput("the text holds half of a surrogate pair, which is not valid Unicode")
    except (TypeError, OverflowError):
        return BadInput("`messages`, `params` and `ts` must hold only what JSON can carry")


def _known(connection: sqlite3.Connection, ids: list[str]) -> dict[str, tuple[int, bytes | None]]:
    if not ids:
        return {}
    rows = connection.execute(
        "SELECT a.id, a.n, t.body FROM json_each(?) wanted CROSS JOIN answers a ON a.id = wanted.value"
        " LEFT JOIN texts t USING (n)",
        (_encode(ids).decode(),),
    )
    return {answer_id: (seq, body) for answer_id, seq, body in rows}


def _repeat(item: _Prepared, citizen: str, seq: int, stored: bytes | None) -> Recorded | Conflict:
    # Erased text cannot be compared, and must not come back.
    if stored is None or stored == item.body or read_answer(stored) == read_answer(item.body):
        return Recorded(item.id, citizen, seq, False)
    return Conflict(f"id {item.id!r} of citizen {citizen!r} is already on record with other content")


def _entry(row: Stored) -> Entry:
    _, _, answer_id, recorded_ms, event, text = row
    return Entry(answer_id, recorded_ms, read_event(event), read_answer(text) if text else None)
