"""Ids for rows that have none, made so that reading a file again, in any format, counts nothing twice."""

import unicodedata
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from ...rules.days import to_ms
from ...rules.record import Answer
from ...store.key import Key
from .answers import Found, Item

_encode = msgspec.msgpack.encode


def content_hash(answer: Answer, key: Key) -> str:
    """Covers what every format can carry, less what saving a text again may change."""
    content = (
        _plain(answer.question),
        [_plain(passage.text) for passage in answer.context],
        _plain(answer.answer),
        (answer.citizen, answer.model, answer.digest, answer.wrapper, answer.channel, answer.kind),
        answer.temperature,
        answer.ts and to_ms(answer.ts),
    )
    # Keyed, since the id stays on record after the text is erased.
    return key.hash(_encode(content))[:24]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\r\n", "\n").strip()


def with_ids(items: Iterable[Item], key: Key, repeats: dict[str, int]) -> Iterator[Item]:
    """Name each row by its content and by how often that has come before, which `repeats` holds and is told."""
    for item in items:
        if isinstance(item, Found) and not item.answer.id:
            content = content_hash(item.answer, key)
            count = repeats[content] = repeats.get(content, 0) + 1
            yield Found(item.file, item.line, replace(item.answer, id=f"{content}-{count}"), derived_id=True)
        else:
            yield item
