"""Ids for rows that have none, made so that reading a file again, in any format, counts nothing twice."""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from ...rules.days import to_ms
from ...rules.record import Answer
from .answers import Found, Item

_encode = msgspec.msgpack.encode


def content_hash(answer: Answer) -> bytes:
    """Covers what every format can carry, less what saving a text again may change."""
    content = (
        _plain(answer.question),
        [_plain(passage.text) for passage in answer.context],
        _plain(answer.answer),
        (answer.citizen, answer.model, answer.digest, answer.wrapper, answer.channel, answer.kind),
        answer.temperature,
        answer.ts and to_ms(answer.ts),
    )
    return hashlib.sha256(_encode(content)).digest()[:12]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\r\n", "\n").strip()


def with_ids(items: Iterable[Item], repeats: dict[bytes, int]) -> Iterator[Item]:
    """Name each row by its content and by how often that has come before, which `repeats` holds and is told."""
    for item in items:
        if isinstance(item, Found) and not item.answer.id:
            content = content_hash(item.answer)
            count = repeats[content] = repeats.get(content, 0) + 1
            yield Found(item.file, item.line, replace(item.answer, id=f"{content.hex()}-{count}"), derived_id=True)
        else:
            yield item
