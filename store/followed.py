"""How far `ingest --follow` has read each log, and how often each row without an id has come in it."""

from collections.abc import Iterable, Mapping

from .home import Home

_MIGRATIONS = (
    """
    CREATE TABLE followed (log INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, bookmark BLOB);
    CREATE TABLE repeats (log INTEGER, content TEXT, n INTEGER NOT NULL, PRIMARY KEY (log, content)) WITHOUT ROWID;
    """,
)


class Followed:
    def __init__(self, home: Home, name: str) -> None:
        self._db = home.host_db
        self._db.migrate("followed", _MIGRATIONS)
        with self._db.write() as connection:
            connection.execute("INSERT OR IGNORE INTO followed (name) VALUES (?)", (name,))
        self._log = self._db.value("SELECT log FROM followed WHERE name = ?", (name,))

    def bookmark(self) -> bytes | None:
        return self._db.value("SELECT bookmark FROM followed WHERE log = ?", (self._log,))

    def repeats(self, contents: Iterable[str]) -> dict[str, int]:
        query = "SELECT content, n FROM repeats WHERE log = ? AND content = ?"
        with self._db.read() as connection:
            return dict(row for content in contents for row in connection.execute(query, (self._log, content)))

    def save(self, bookmark: bytes, repeats: Mapping[str, int], *, afresh: bool) -> None:
        """Move the bookmark and the counts together. `afresh` forgets the earlier counts."""
        with self._db.write() as connection:
            if afresh:
                connection.execute("DELETE FROM repeats WHERE log = ?", (self._log,))
            rows = [(self._log, content, n) for content, n in repeats.items()]
            connection.executemany("INSERT OR REPLACE INTO repeats VALUES (?, ?, ?)", rows)
            connection.execute("UPDATE followed SET bookmark = ? WHERE log = ?", (bookmark, self._log))
