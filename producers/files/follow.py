"""Follow a log through rotation, truncation and restarts.

The bookmark moves only after its rows are on record, so a crash repeats rows, and their ids make that harmless.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...rules.errors import BadInput
from ...store.followed import Followed
from ...store.home import Home
from .answers import Found, Item, Reading
from .growing import UNREADABLE, Growing, Place
from .identity import content_hash, with_ids
from .source import RawRow, file_name

# A writer goes on with the old file until it is told to open the new one.
LINGER_SECONDS = 600
_MOST_OPEN = 16
_REMEMBERED_FILES = 64
_CLOCK_SLACK_NS = 50_000_000
_NUMBER = r"[._-]\d[\d._T:-]*"
_DATE = r"[._-]\d{4}[._-]?\d\d[\d._T:-]*"


class Bookmark(msgspec.Struct, frozen=True):
    """`open` files are still read, oldest first. Rotated files not changed since `scanned_ns` need no second look."""

    open: tuple[Place, ...] = ()
    closed: tuple[Place, ...] = ()
    scanned_ns: int = 0


class Log:
    """All the files that have stood, or will stand, at one path."""

    def __init__(self, home: Home, path: Path, reading: Reading) -> None:
        self._path, self._reading, self._key = path, reading, home.key
        # Other options read the rows differently, and may read those that were refused.
        name = home.key.hash(msgspec.msgpack.encode((bytes(path.absolute()), reading)))
        self._lock = home.lock(f"follow-{name}")
        if not self._lock.take(wait=False):
            raise BadInput(f"{path} is already being followed into this home")
        self._store = Followed(home, name)
        stored = self._store.bookmark()
        self._saved = msgspec.json.decode(stored, type=Bookmark) if stored else Bookmark()
        self._files: list[Growing] = []
        self._lost, self._closed = list(self._saved.open), list(self._saved.closed)
        self._scanned_ns = self._saved.scanned_ns or time.time_ns()
        self._folder_version = 0
        stem, suffix = re.escape(path.stem), re.escape(path.suffix)
        self._rotated_name = re.compile(rf"{stem}({suffix}{_NUMBER}|(\.\d+|{_DATE}){suffix})(\.gz)?")

    def close(self) -> None:
        for file in self._files:
            file.close()
        self._lock.release()

    def step(self, record: Callable[[list[Item]], None]) -> bool:
        """Hand the next rows to `record`, which returns once they are on disk. False if there were none."""
        self._look_around()
        for file in self._files:
            is_old = file is not self._files[-1]
            done = is_old and (time.monotonic() - file.grew_at > LINGER_SECONDS or len(self._files) > _MOST_OPEN)
            if rows := file.read(self._reading.headings, last=done):
                self._record(file, rows, record)
                return True
            if done:
                self._drop(file)
                self._closed.append(file.place)
                return True
        self._save({}, afresh=False)
        return False

    def _record(self, file: Growing, rows: list[RawRow], record: Callable[[list[Item]], None]) -> None:
        items = list(self._reading.answers(file_name(self._name_of(file)), rows))
        answers = [item.answer for item in items if isinstance(item, Found)]
        unnamed = [content_hash(answer, self._key) for answer in answers if not answer.id]
        repeats = self._store.repeats(unnamed)
        # Counts run on from file to file, so that a row identical to one in the last file is counted. But a file
        # that replaces another and begins with a known row is that file again, trimmed or rewritten.
        afresh = bool(unnamed) and file.place.may_repeat and unnamed[0] in repeats
        if afresh:
            repeats.clear()
        if unnamed:
            file.place = replace(file.place, may_repeat=False)
        record(list(with_ids(items, self._key, repeats)))
        self._save(repeats, afresh=afresh)

    def _save(self, repeats: dict[str, int], *, afresh: bool) -> None:
        del self._closed[:-_REMEMBERED_FILES]
        bookmark = Bookmark(tuple(file.place for file in self._files), tuple(self._closed), self._scanned_ns)
        if (bookmark.open, bookmark.closed) != (self._saved.open, self._saved.closed) or not self._saved.scanned_ns:
            self._store.save(msgspec.json.encode(bookmark), repeats, afresh=afresh)
            self._saved = bookmark

    def _look_around(self) -> None:
        """Notice that the file was truncated or moved, and find the rows that went with it."""
        for file in [file for file in self._files if not file.intact]:
            self._drop(file)
            self._lost.append(file.place)
        current = self._at_path()
        folder_version = self._path.parent.stat().st_mtime_ns
        replaced = not current and self._path.exists()
        # A file of which nothing was read shows no sign of having been filled, copied and truncated since.
        unsure = not (current and current.place.offset) and folder_version != self._folder_version
        if not (self._lost or replaced or unsure):
            return
        self._folder_version = folder_version
        previous = self._lost[-1] if self._lost else self._files[-1].place if self._files else None
        unfound = [place for place in self._lost if not self._reopen(place)]
        self._lost, self._closed = [], self._closed + unfound
        self._open_missed(unfound)
        if current := self._at_path():
            self._files.remove(current)
            self._files.append(current)
        elif self._path.exists():
            rotated = bool(self._files) and self._is_rotated(self._name_of(self._files[-1]))
            overwritten = previous in unfound and bool(previous.offset) if previous else False
            with suppress(FileNotFoundError):
                file = Growing(self._path)
                file.place = replace(file.place, may_repeat=bool(previous) and (overwritten or not rotated))
                self._files.append(file)

    def _reopen(self, place: Place) -> bool:
        """Go on in the file that holds what was read: the same one under any name, or else a copy."""
        beside = self._beside()
        same = [beside[place.inode]] if place.inode in beside else []
        copies = [path for path in beside.values() if path.name.startswith(self._path.name) or self._is_rotated(path)]
        # Inodes are used again, so a rotated file of which nothing was read is left to the search for missed ones.
        unread = [path for path in same if not self._is_rotated(path)]
        for file in self._opened([*same, self._path, *copies] if place.offset else unread):
            if file.holds(place):
                file.resume(place)
                self._files.append(file)
                return True
            file.close()
        return False

    def _open_missed(self, unfound: list[Place]) -> None:
        """Open the files that were filled and rotated away while nobody looked."""
        since, self._scanned_ns = self._scanned_ns, time.time_ns() - _CLOCK_SLACK_NS
        rotated = [path for path in self._beside().values() if self._is_rotated(path)]
        current = self._at_path()
        known, missed = [*self._closed, *(file.end() for file in self._files)], []
        # While a file is being compressed, both forms are there.
        for file in self._opened(
            [path for path in rotated if path.suffix != ".gz" or not path.with_suffix("").exists()]
        ):
            if (
                file.status().st_mtime_ns < since
                or any(file.begins_like(place) for place in unfound if place.offset)
                or any(file.ends_at(place) for place in known)
                or (current and file.status().st_size and current.holds(file.end()))  # Copied, and not yet truncated.
            ):
                file.close()
            else:
                missed.append(file)
        self._files += sorted(missed, key=lambda file: file.status().st_mtime_ns)

    def _opened(self, paths: list[Path]) -> Iterator[Growing]:
        """Those of these files that are not yet being read."""
        for path in paths:
            try:
                file = Growing(path)
            except UNREADABLE:
                if path == self._path and path.exists():
                    raise
                continue
            if any(file.place.inode == other.place.inode for other in self._files):
                file.close()
            else:
                yield file

    def _beside(self) -> dict[int, Path]:
        """By inode, newest first, the files in the folder whose names begin like the log's."""
        found = []
        for path in self._path.parent.iterdir():
            with suppress(OSError):
                if path.name.startswith(self._path.stem) and path.is_file():
                    status = path.stat()
                    found.append((status.st_mtime_ns, status.st_ino, path))
        return {inode: path for _, inode, path in sorted(found, reverse=True)}

    def _is_rotated(self, path: Path) -> bool:
        return bool(self._rotated_name.fullmatch(path.name))

    def _at_path(self) -> Growing | None:
        with suppress(FileNotFoundError):
            inode = self._path.stat().st_ino
            return next((file for file in self._files if file.place.inode == inode), None)
        return None

    def _name_of(self, file: Growing) -> Path:
        return self._path if file is self._at_path() else self._beside().get(file.place.inode, file.path)

    def _drop(self, file: Growing) -> None:
        self._files.remove(file)
        file.close()
