"""One SQLite file: durable writes under a lock between processes, short reads, and versioned parts."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..rules.errors import StoreError
from .locks import Lock

_VERSIONS = "CREATE TABLE IF NOT EXISTS schema_versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID"
_IDLE_READERS = 2


class Database:
    """Safe to share between threads. It opens on first use, and again after `close`.

    SQLite before 3.51.3 can corrupt a file when a checkpoint races another connection's commit, so every
    write and every close takes the lock.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file_lock = Lock(path.with_suffix(".lock"))
        self._thread_lock = threading.RLock()
        self._writer: sqlite3.Connection | None = None
        self._readers: list[sqlite3.Connection] = []
        self._parts: dict[str, Sequence[str]] = {}
        self._inode = 0

    def migrate(self, part: str, steps: Sequence[str]) -> None:
        """Bring one part of the file up to date. `steps` are SQL scripts; add to the end, and never edit one."""
        if self._parts.get(part) is steps:
            return
        if self.value("SELECT version FROM schema_versions WHERE part = ?", (part,)) != len(steps):
            with self.write() as connection:
                self._apply(connection, part, steps)
        self._parts[part] = steps

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """One durable transaction. A nested call joins the outer one. Never `await` inside it."""
        with self._thread_lock:
            if self._writer and self._writer.in_transaction:
                yield self._writer
                return
            connection = self._open()
            self._file_lock.take()
            try:
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    yield connection
            except sqlite3.Error as error:
                raise self._failure(error) from error
            finally:
                self._file_lock.release()

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """One snapshot of what is committed. Keep it short: a long reader makes the log grow."""
        if not self._is_current():
            with self._thread_lock:
                self._open()
        writer = self._writer
        try:
            try:
                connection = self._readers.pop()
            except IndexError:
                connection = self._connect("ro")
                # A home keeps many files open, and the system caches their pages anyway.
                connection.execute("PRAGMA cache_size = -256")
            try:
                connection.execute("BEGIN")
                yield connection
            finally:
                connection.rollback()
                # A reader that outlived its file would go on showing the old one.
                if writer and writer is self._writer and len(self._readers) < _IDLE_READERS:
                    self._readers.append(connection)
                else:
                    connection.close()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self.read() as connection:
            return connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        """The first column of the first row, or None."""
        found = self.rows(sql, parameters)
        return found[0][0] if found else None

    @contextmanager
    def exclusive(self) -> Iterator[sqlite3.Connection]:
        """The writing connection under the lock but outside any transaction, for checkpoints and VACUUM."""
        with self._thread_lock:
            connection = self._open()
            with self._file_lock.held():
                try:
                    yield connection
                except sqlite3.Error as error:
                    raise self._failure(error) from error

    def close(self) -> None:
        with self._thread_lock:
            writer, self._writer = self._writer, None
            readers, self._readers = self._readers, []
            for reader in readers:
                reader.close()
            if writer and self.path.parent.exists():
                with self._file_lock.held():
                    writer.close()

    def _is_current(self) -> bool:
        try:
            return self._writer is not None and self.path.stat().st_ino == self._inode
        except FileNotFoundError:
            return False

    def _open(self) -> sqlite3.Connection:
        if self._writer:
            if self._is_current():
                return self._writer
            # Callers may hold ids from the old file, so they must start again.
            self.close()
            raise StoreError(f"{self.path} was deleted or replaced while in use")
        with self._file_lock.held():
            if not self.path.exists():
                for leftover in ("-wal", "-shm"):
                    Path(f"{self.path}{leftover}").unlink(missing_ok=True)
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            connection = self._connect("rw")
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.execute("PRAGMA synchronous = FULL")
                connection.execute(f"PRAGMA journal_size_limit = {16 * 2**20}")
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    connection.execute(_VERSIONS)
                    for part, steps in self._parts.items():
                        self._apply(connection, part, steps)
            except sqlite3.Error as error:
                connection.close()
                raise self._failure(error) from error
            self._writer, self._inode = connection, self.path.stat().st_ino
        return connection

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?mode={mode}"
        return sqlite3.connect(uri, timeout=30, isolation_level=None, check_same_thread=False, uri=True)

    def _apply(self, connection: sqlite3.Connection, part: str, steps: Sequence[str]) -> None:
        (version,) = connection.execute("SELECT version FROM schema_versions WHERE part = ?", (part,)).fetchone() or (
            0,
        )
        if version > len(steps):
            raise StoreError(
                f"{self.path} was written by a newer onrecord ({part} version {version}); upgrade onrecord"
            )
        for script in steps[version:]:
            for statement in _statements(script):
                connection.execute(statement)
        if version < len(steps):
            connection.execute("INSERT OR REPLACE INTO schema_versions VALUES (?, ?)", (part, len(steps)))

    def _failure(self, error: sqlite3.Error) -> StoreError:
        return StoreError(f"{self.path}: {error}")


def _statements(script: str) -> Iterator[str]:
    # `executescript` would commit the migration's transaction half-way.
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""


def append_only(table: str) -> str:
    """SQL for the triggers that make SQLite refuse to change or remove the table's rows."""
    return "".join(
        f"CREATE TRIGGER {table}_no_{action} BEFORE {action} ON {table}"
        f" BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END;"
        for action in ("update", "delete")
    )
