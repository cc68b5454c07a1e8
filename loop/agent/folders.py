"""Folders that an agent has worked in, and getting rid of them."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp


@contextmanager
def throwaway(parent: Path) -> Iterator[Path]:
    folder = Path(mkdtemp(dir=parent))
    try:
        yield folder
    finally:
        remove(folder)


def remove(path: Path) -> None:
    """Delete whatever was left at `path`, without following a link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # Read-only folders, as Go's module cache leaves, or folders nested deeper than Python can follow.
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, path], capture_output=True, check=False)
