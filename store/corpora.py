"""The prompts that this host has told the gate are in a corpus."""

from collections.abc import Iterable

from .builds import state_corpus
from .facts import Facts
from .home import Home

_MIGRATIONS = ("CREATE TABLE corpus_prompts (prompt BLOB PRIMARY KEY) WITHOUT ROWID",)


def state_prompts(home: Home, prompts: Iterable[str], corpus_hash: str) -> None:
    """Make these prompts no evidence for any build first seen from now on.

    That holds for good, and each corpus repeats most of the last, so only the new ones are sent.
    """
    facts, db = Facts(home), home.host_db
    db.migrate("corpora", _MIGRATIONS)
    with db.write() as connection:
        sql = "INSERT OR IGNORE INTO corpus_prompts VALUES (?)"
        new = [prompt for prompt in sorted(prompts) if connection.execute(sql, (bytes.fromhex(prompt),)).rowcount]
        state_corpus(facts, new, corpus_hash, home.key.id)
