"""What an agent changed, read from the files themselves: git would overlook ignored files and links."""

import difflib
import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

import msgspec

MAX_EDIT_BYTES = 16 * 2**20
MAX_DIFF_CHARS = 1_000_000

_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Entry(msgspec.Struct, frozen=True):
    """`other` is anything that a commit cannot hold faithfully: a hard link, a pipe, an unreadable file."""

    kind: Literal["file", "folder", "link", "other"]
    executable: bool = False
    size: int = 0
    content: str = ""


Snapshot = Mapping[str, Entry]
Changes = dict[str, Entry | None]


class Radius:
    """`may_edit` as paths from the repository's root: files, folders, and patterns with `*`, `?` and `**`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [re.compile(_expression(pattern), re.DOTALL) for pattern in patterns]

    def __contains__(self, path: str) -> bool:
        # These change what git itself does, with the user's rights and outside the sandbox.
        if {".git", ".gitattributes", ".gitmodules", ".lfsconfig"} & set(path.lower().split("/")):
            return False
        return any(pattern.fullmatch(path) for pattern in self._patterns)


def _expression(pattern: str) -> str:
    if pattern == ".":
        return ".*"
    return "".join(_GLOB.get(part) or re.escape(part) for part in re.split(r"(\*\*/|\*\*|\*|\?)", pattern)) + "(?:/.*)?"


def snapshot(tree: Path) -> Snapshot:
    entries: dict[str, Entry] = {}
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            for name in os.listdir(tree / folder):  # noqa: PTH208
                entry = entries[folder + name] = _entry(tree / folder / name)
                if entry.kind == "folder":
                    folders.append(f"{folder}{name}/")
        except OSError:
            entries[folder.rstrip("/") or "."] = Entry("other")
    return entries


def _entry(path: Path) -> Entry:
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return Entry("folder")
    if stat.S_ISLNK(status.st_mode):
        return Entry("link", content=str(path.readlink()))
    if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1 or not os.access(path, os.R_OK):
        return Entry("other")
    # A file too large to edit is known by its change time, which no program can set back.
    content = file_hash(path) if status.st_size <= MAX_EDIT_BYTES else str(status.st_ctime_ns)
    return Entry("file", bool(status.st_mode & stat.S_IXUSR), status.st_size, content)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def changes(before: Snapshot, after: Snapshot) -> Changes:
    """Each path that differs, with None if it is gone. A folder counts only where no change inside explains it."""
    changed = {path: after.get(path) for path in sorted({*before, *after}) if before.get(path) != after.get(path)}
    explained = {str(parent) for path in changed for parent in PurePosixPath(path).parents}
    kinds = {path: {side[path].kind for side in (before, after) if path in side} for path in changed}
    return {path: entry for path, entry in changed.items() if path not in explained or kinds[path] != {"folder"}}


def trespasses(changed: Changes, radius: Radius) -> list[str]:
    """What is wrong with each change that is not a plain edit inside the radius."""
    found = []
    for path, entry in changed.items():
        if path not in radius:
            found.append(f"{path} is outside may_edit")
        elif entry and entry.kind in ("link", "other"):
            found.append(f"{path} is a link or not a plain file")
    if sum(entry.size for entry in changed.values() if entry) > MAX_EDIT_BYTES:
        found.append(f"the changed files hold more than {MAX_EDIT_BYTES // 2**20} MiB")
    return found


def diff(old_text: Callable[[str], str], before: Snapshot, tree: Path, changed: Changes) -> str:
    """A unified diff for the ledger, cut at `MAX_DIFF_CHARS`. It follows no link."""
    text = ""
    for path, entry in changed.items():
        old = _lines(before.get(path), lambda path=path: os.fsencode(old_text(path)))
        lines = difflib.unified_diff(old, _lines(entry, (tree / path).read_bytes), f"a/{path}", f"b/{path}")
        text += f"diff a/{path} b/{path}\n"
        text += "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)
        if len(text) > MAX_DIFF_CHARS:
            return legible(text[:MAX_DIFF_CHARS]) + "\n(cut here)\n"
    return legible(text)


def legible(text: str) -> str:
    """Text that may hold a file's name, made fit for JSON."""
    return text.encode(errors="replace").decode()


def _lines(entry: Entry | None, read: Callable[[], bytes]) -> list[str]:
    if entry is None:
        return []
    if entry.kind != "file" or entry.size > MAX_DIFF_CHARS:
        return [f"({entry.kind} {entry.content})\n"]
    return [line.decode(errors="replace") for line in read().splitlines(keepends=True)]
