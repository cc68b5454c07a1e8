"""Run a command to a deadline, and leave none of its processes behind."""

import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import msgspec

MAX_OUTPUT_BYTES = 256 * 2**20
_WATCH_SECONDS = 0.1


class Finished(msgspec.Struct, frozen=True):
    """`failure` is empty if the command exited with 0."""

    stdout: str
    stderr: str
    failure: str
    timed_out: bool = False

    @property
    def complaint(self) -> str:
        """The failure, with the last line of standard error, which usually names the cause."""
        last = self.stderr.strip().rpartition("\n")[2].strip()[:300]
        return f"{self.failure}: {last}" if last else self.failure


def execute(
    command: Sequence[str], folder: Path, environment: Mapping[str, str], stdin: Path, spool: Path, deadline: float
) -> Finished:
    """`deadline` is on the monotonic clock. Output goes to files in `spool`: a stray child can hold a pipe open."""
    with stdin.open("rb") as source, _spooled(spool) as stdout, _spooled(spool) as stderr:
        try:
            process = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=source, stdout=stdout, stderr=stderr, start_new_session=True
            )
        except OSError as error:
            return Finished("", "", f"could not start ({error.strerror}: {command[0]})")
        failure, timed_out = "", False
        try:
            while process.poll() is None and not failure:
                if timed_out := time.monotonic() >= deadline:
                    failure = "was ended at the time cap"
                elif sum(os.fstat(file.fileno()).st_size for file in (stdout, stderr)) > MAX_OUTPUT_BYTES:
                    failure = f"printed more than {MAX_OUTPUT_BYTES // 2**20} MiB"
                else:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_WATCH_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if process.returncode and not failure:
            failure = f"exited with {process.returncode}"
        return Finished(_text(stdout), _text(stderr), failure, timed_out)


def _spooled(folder: Path) -> IO[bytes]:
    # Appending, because `echo > /dev/stderr` empties the file, and the next write would leave a hole of zeros.
    file = TemporaryFile(dir=folder)  # noqa: SIM115
    fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
    return file


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode(errors="replace")
