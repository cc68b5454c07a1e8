"""Hash chains: each link, the published head, and the texts that the links vouch for."""

import msgspec

from ...bus.fleet_messages import PublishedHead
from ..erasure import Erased
from ..journal import Journal, link
from ..key import Key
from .findings import Broken, Finding, Problem, Report

_TEXT_TABLES = {"answers": "texts", "probe_samples": "probe_texts"}
_PAGE_ROWS = 2_000


class _Vouching(msgspec.Struct):
    content: str


_read_vouching = msgspec.json.Decoder(_Vouching).decode


def broken(journal: Journal, file: str, problem: Problem, n: int, detail: str) -> Broken:
    named = journal.db.value("SELECT id FROM answers WHERE n = ?", (n,)) if journal.name == "answers" else None
    return Broken(Finding(problem, file, journal.name, detail, n, named and str(named)))


def check_journal(journal: Journal, file: str, key: Key, published: PublishedHead | None, report: Report) -> None:
    """Raise at the first record that is altered or missing, in its row or in its text."""
    outbox, sent = journal.db.rows("SELECT id, sent FROM journals WHERE name = ?", (journal.name,))[0]
    head, chain, fault = _follow(journal, file, published)
    report.records += head
    if table := _TEXT_TABLES.get(journal.name):
        report.erased += _check_texts(journal, file, table, key, head)
        orphan = f"SELECT min(n) FROM {table} WHERE n > (SELECT coalesce(max(n), 0) FROM {journal.name})"
        if not fault and journal.db.value(orphan):
            fault = broken(journal, file, "missing", head + 1, "its text is there, but the chain ends before it")
    if fault:
        raise fault
    if head < (reached := max(sent, published.head if published else 0)):
        raise broken(journal, file, "missing", head + 1, f"the chain ends at {head:,}, but {reached:,} were published")
    report.published_heads += published is not None
    report.heads.append(PublishedHead(outbox, f"{file} {journal.name}", head, chain.hex()))


def _follow(journal: Journal, file: str, published: PublishedHead | None) -> tuple[int, bytes, Broken | None]:
    """How far the chain holds, its value there, and what ends it early."""
    head, chain = 0, b""
    for n, stored, *row in journal.scan():
        if n != head + 1:
            return head, chain, broken(journal, file, "missing", head + 1, f"the chain goes on at record {n}")
        if link(chain, n, row) != stored:
            return head, chain, broken(journal, file, "altered", n, "it does not match the hash chain")
        if published and n == published.head and stored.hex() != published.chain:
            detail = "the chain differs here from its published head, so this or an earlier record was replaced"
            return head, chain, broken(journal, file, "altered", n, detail)
        head, chain = n, stored
    return head, chain, None


def _check_texts(journal: Journal, file: str, table: str, key: Key, head: int) -> int:
    """Hold each text against its salted hash, and return how many are erased."""
    erased, gone = Erased(journal.db), 0
    sql = (
        f"SELECT j.n, j.body, CAST(t.salt AS BLOB), CAST(t.body AS BLOB) FROM {journal.name} j"
        f" LEFT JOIN {table} t USING (n) WHERE j.n BETWEEN ? AND ? ORDER BY j.n"
    )
    for first in range(1, head + 1, _PAGE_ROWS):
        with journal.db.read() as connection:
            for n, body, salt, text in connection.execute(sql, (first, min(first + _PAGE_ROWS - 1, head))):
                if text is None:
                    # `forget` may be running beside this.
                    if n not in erased and n not in (erased := Erased(journal.db)):
                        raise broken(journal, file, "missing", n, "its text is gone, and `forget` did not erase it")
                    gone += 1
                elif key.hash(salt + text) != _read_vouching(body).content:
                    raise broken(journal, file, "altered", n, "its text does not match its hash")
    return gone
