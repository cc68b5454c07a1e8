"""Run one of the operator's commands."""

import asyncio
import fcntl
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...rules.errors import OnrecordError
from ...store.locks import Lock
from .config import filled

_DIGEST = re.compile(rb"sha256:[0-9a-f]{64}")
_TAIL_BYTES = 4096
_GRACE_SECONDS = 10


class CommandFailed(OnrecordError):
    """Its output may quote the corpus, so the message only says where that is."""


class NotStarted(CommandFailed):
    """The program never ran, so it is certain to have done nothing."""


async def run_command(
    step: str, words: tuple[str, ...], values: Mapping[str, str], folder: Path, lock: Lock, hours: float
) -> str:
    """Return the digest on the last line of its standard output, or the empty string.

    The command inherits `lock`, so one that outlives a killed run keeps the next run out until it ends.
    """
    output, errors = (Path(values["work"], f"{step}.{stream}.log") for stream in ("stdout", "stderr"))
    environment = os.environ | {f"ONRECORD_{name.upper()}": value for name, value in values.items()}
    with lock.held(), output.open("w+b") as stdout, errors.open("wb") as stderr:
        assert lock.descriptor is not None
        try:
            process = subprocess.Popen(
                filled(words, values),
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[lock.descriptor],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise NotStarted(f"the {step} command could not start: {error}") from None
        try:
            code = await asyncio.wait_for(asyncio.to_thread(process.wait), hours * 3600)
        except TimeoutError:
            raise CommandFailed(f"the {step} command was ended after {hours:g} hours; see {errors}") from None
        finally:
            _end(process)
            # A server that the command has left running must not keep the lock.
            fcntl.flock(lock.descriptor, fcntl.LOCK_UN)
        if code:
            ending = f"exited with {code}" if code > 0 else f"was killed by signal {-code}"
            raise CommandFailed(f"the {step} command {ending}; see {errors}")
    with output.open("rb") as printed:
        printed.seek(max(output.stat().st_size - _TAIL_BYTES, 0))
        last = printed.read().strip().rpartition(b"\n")[2].strip().lower()
    return last.decode() if _DIGEST.fullmatch(last) else ""


def _end(process: "subprocess.Popen[bytes]") -> None:
    """End a command that is still running, with all that it started."""
    if process.poll() is not None:
        return
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(_GRACE_SECONDS)
