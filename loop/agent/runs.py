"""Runs in the home: each unfinished one has a folder, locked by the process that is working on it."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from .folders import remove
from .ledger import Ledger
from .project import Project

BRANCH_PREFIX = "onrecord-loop/"


def loop_folder(home: Path) -> Path:
    folder = home.resolve() / "loop"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


class Run:
    """One run's folder, held until `close`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = folder.name.rpartition("_")[0]
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.ledger = Ledger(folder / "ledger.jsonl")
        except BaseException:
            os.close(self._lock)
            raise

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.name.removeprefix("run_")

    def close(self) -> None:
        if not self.ledger.lines:
            remove(self.folder)
        os.close(self._lock)


@contextmanager
def held_run(home: Path, project: Project) -> Iterator[Run]:
    """This configuration's interrupted run, or else a new one. A run that is still going is left alone."""
    runs = loop_folder(home) / "unfinished"
    runs.mkdir(exist_ok=True)
    key = hashlib.sha256(os.fsencode(project.path)).hexdigest()[:12]
    choosing = os.open(runs, os.O_RDONLY)
    try:
        fcntl.flock(choosing, fcntl.LOCK_EX)
        run = _interrupted(runs, key) or _new(runs, key, project)
    finally:
        os.close(choosing)
    try:
        yield run
    finally:
        run.close()


def _interrupted(runs: Path, key: str) -> Run | None:
    for folder in sorted(runs.glob(f"run_*_{key}")):
        try:
            run = Run(folder)
        except (BlockingIOError, FileNotFoundError):
            continue
        if run.ledger.lines:
            return run
        run.close()
    return None


def _new(runs: Path, key: str, project: Project) -> Run:
    moment = datetime.now(UTC)
    while True:
        stamp = f"{moment:%Y%m%dT%H%M%SZ}"
        taken = any(runs.glob(f"run_{stamp}_*")) or any(runs.parent.glob(f"run_{stamp}.*"))
        if not taken and not project.repository.commit_of(f"refs/heads/{BRANCH_PREFIX}{stamp}"):
            (folder := runs / f"run_{stamp}_{key}").mkdir()
            return Run(folder)
        moment += timedelta(seconds=1)
