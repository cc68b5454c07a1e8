"""Copying a live home, and going back to such a copy without losing or doubling what comes afterwards."""

import os
import secrets
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ..bus.fleet_messages import HomeRestored, Renamed
from ..rules.errors import BadInput, StoreError
from .counts import Counts
from .database import Database
from .facts import Facts
from .home import Home
from .joining import follow_move, holds_records
from .journal import outboxes
from .locks import Lock
from .restores import Restores
from .verification.home import verify_home

# It is written last, so that a folder which has it is whole.
_SETTINGS = "settings.json"
_STAGE = ".restoring"
# Locks, the private server's streams, which the ledgers can fill again, and the weekly run's corpora and weights.
_TRANSIENT = ("run", "nats", "weekly", _STAGE)
_DATABASE_FILES = (".db", ".db-wal", ".db-shm", ".lock")


def back_up(home: Home, folder: Path, on_file: Callable[[float], None] = lambda _: None) -> None:
    """Copy the home into a new or empty folder, while its citizens and services go on."""
    folder = folder.expanduser().resolve()
    if folder.is_relative_to(home.path):
        raise BadInput(f"{folder} is inside the home; name a folder elsewhere")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder; a backup never replaces anything")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    try:
        (folder / "ledgers").mkdir(mode=0o700)
        for db, snapshot in _snapshots(home):
            _copy_database(snapshot, folder / db.path.relative_to(home.path))
            on_file(1)
        for path in home.path.iterdir():
            if path.name not in (*_TRANSIENT, _SETTINGS, "ledgers") and not path.name.endswith(_DATABASE_FILES):
                _copy(path, folder / path.name)
        _sync(folder)
        _copy(home.path / _SETTINGS, folder / _SETTINGS)
        _sync(folder)
    except BaseException:
        for path in folder.iterdir():
            _remove(path)
        raise


def _snapshots(home: Home) -> Iterator[tuple[Database, sqlite3.Connection]]:
    """Results are copied before their sources, so that no count lacks its grade and no grade its answer."""
    with ExitStack() as stack:
        # Tables are stored while the counts are held, so these two snapshots agree.
        with home.counts_db.write():
            central = [(db, stack.enter_context(_snapshot(db))) for db in (home.counts_db, home.central_db)]
        yield from central
    with _snapshot(home.host_db) as snapshot:
        yield home.host_db, snapshot
    for name in home.ledger_names():
        with _snapshot(db := home.ledger_named(name).db) as snapshot:
            yield db, snapshot


@contextmanager
def _snapshot(db: Database) -> Iterator[sqlite3.Connection]:
    with db.read() as connection:
        # A transaction takes its snapshot at its first read.
        connection.execute("SELECT count(*) FROM schema_versions").fetchall()
        yield connection


def _copy_database(snapshot: sqlite3.Connection, path: Path) -> None:
    path.touch(0o600)
    try:
        with closing(sqlite3.connect(path)) as copy:
            snapshot.backup(copy)
    except sqlite3.Error as error:
        raise StoreError(f"{path}: {error}") from error


def restore(folder: Path, path: Path) -> None:
    """Make the home at `path` from a backup. Where both are one folder, it was put back by other means."""
    folder, path = folder.expanduser().resolve(), path.expanduser().resolve()
    if not (folder / _SETTINGS).is_file():
        raise BadInput(f"{folder} is not a whole backup: it has no {_SETTINGS}")
    for each in (folder, path):
        if busy := next((lock.stem for lock in (each / "run").glob("*.lock") if Lock(lock).in_use()), None):
            raise BadInput(f"{each} is in use ({busy}); stop its services and citizens first")
    if folder == path:
        _renew(path, path)
        return
    _check_vacant(folder, path)
    stage = path / _STAGE
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.chmod(0o700)
    _remove(stage)
    stage.mkdir(mode=0o700)
    try:
        for source in folder.iterdir():
            if source.name not in _TRANSIENT:
                _copy(source, stage / source.name)
        _renew(stage, path)
        _sync(stage)
        _move_in(stage, path)
    finally:
        _remove(stage)


def _check_vacant(folder: Path, path: Path) -> None:
    if path.is_relative_to(folder) or folder.is_relative_to(path):
        raise BadInput(f"{folder} and the home {path} lie one inside the other")
    if (path / _SETTINGS).exists():
        with Home(path) as home:
            vacant = not holds_records(home) and not (path / "fleet.json").exists()
            vacant = vacant and not any(outbox.mark().head for outbox in outboxes(home.central_db))
    else:
        vacant = not path.exists() or all(each.name in (*_TRANSIENT, "lost+found") for each in path.iterdir())
    if not vacant:
        raise BadInput(f"{path} is not empty; move it aside or set ONRECORD_HOME to a new folder. Nothing was changed")


def _move_in(stage: Path, path: Path) -> None:
    # The home itself may be a mount point, so its entries are moved one by one.
    (path / _SETTINGS).unlink(missing_ok=True)
    for stale in (each for each in path.iterdir() if each.name.endswith(_DATABASE_FILES) or each.name == "nats"):
        _remove(stale)
    for source in sorted(stage.iterdir(), key=lambda each: each.name == _SETTINGS):
        _remove(path / source.name)
        source.rename(path / source.name)
    _sync(path)


def _renew(folder: Path, path: Path) -> None:
    """Check the copy, and give its outboxes new ids: the fleet may have seen later events under the old ones."""
    with Home(folder) as home:
        if findings := verify_home(home, None).findings:
            raise StoreError(f"the backup is damaged, so nothing was restored. {findings[0]}")
        facts, counts = Facts(home), Counts(home)
        _rename_outboxes(home.central_db)
        with home.host_db.write():
            restored = HomeRestored(_rename_outboxes(home.host_db))
            facts.state(restored)
        # New counts get new durables, which read again what the streams still hold.
        with counts.db.write() as connection:
            connection.execute("UPDATE identity SET id = lower(hex(randomblob(6)))")
        if home.settings.central:
            own = [stated.fact for stated in facts.stated(HomeRestored) if stated.host == home.host]
            Restores(home, counts).apply(home.host, own)
        follow_move(home, path)


def _rename_outboxes(db: Database) -> tuple[Renamed, ...]:
    marks = [journal.mark() for journal in outboxes(db)]
    renamed = tuple(Renamed(mark.name, mark.outbox, secrets.token_hex(8), mark.head) for mark in marks)
    with db.write() as connection:
        connection.executemany(
            "UPDATE journals SET id = ?, sent = iif(delivery = 'batched', 0, sent) WHERE name = ?",
            [(each.now, each.name) for each in renamed],
        )
    return renamed


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _sync(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder):
        if not path.is_symlink():
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
