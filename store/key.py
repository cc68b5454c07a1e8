"""The fleet's hash key. A plain hash of a short answer could be guessed; a keyed one cannot."""

import hashlib
from collections.abc import Iterable

import msgspec

from ..rules.errors import BadInput
from ..rules.record import Passage

MIN_KEY_CHARS = 16


class Key:
    def __init__(self, secret: str) -> None:
        if len(secret) < MIN_KEY_CHARS:
            raise BadInput(f"a hash key needs at least {MIN_KEY_CHARS} characters; `openssl rand -hex 32` makes one")
        self.secret = secret
        self.material = hashlib.sha256(secret.encode()).digest()
        self.id = self.hash(b"key id")[:12]

    def hash(self, data: bytes) -> str:
        return hashlib.blake2b(data, digest_size=16, key=self.material).hexdigest()

    def prompt_hash(self, question: str, context: Iterable[Passage]) -> str:
        """Covers the question and the context's texts, never ids, so that equal prompts pair across hosts."""
        return self.hash(msgspec.msgpack.encode((question, [passage.text for passage in context])))
