"""Where the agent and its code run: under bubblewrap, or in the open if the configuration opts out.

The machine is visible and read-only, so that any program works. The worktree is mounted over the user's checkout,
which hides the checkout and keeps every relative path in the configuration right.
"""

import os
import shutil
import subprocess
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ...rules.errors import OnrecordError
from .exposure import agent_settings, hidden_paths, lent_paths
from .process import Finished, execute
from .project import Project

_ISOLATE = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
# With a shell as process 1, bwrap returns only once every process inside is gone, so none edits after the snapshot.
_AS_INIT = ("--as-pid-1", "--", "/bin/sh", "-c", '"$@"; exit $?', "sh")
_ROWS = "/dev/shm/rows.jsonl"
_GPUS = ("nvidia*", "dri", "kfd")
# Names and users are looked up through these sockets.
_LOOKUP_SOCKETS = ("/run/systemd/resolve/", "/run/systemd/userdb/", "/run/nscd/", "/var/lib/sss/")
_THROWAWAY = ("/tmp", "/var/tmp", "~", "~/.cache", "~/.config", "~/.local/share", "~/.local/state")
_THROWAWAY_VARIABLES = ("TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
_MIRRORED_ENTRIES = 500
_OPT_OUT = "To run with nothing hidden from the agent, set `sandbox = false`; the ledger records it."


class NoSandbox(OnrecordError):
    """Bubblewrap is missing or does not work here."""


class Sandbox:
    """Runs commands in trees, each of which has a folder to itself inside the hidden home."""

    def __init__(self, project: Project, home: Path) -> None:
        self._project = project
        self._home = home
        self._lent = lent_paths(project)
        self._bwrap = _working_bwrap() if project.config.sandbox else None

    def furnish(self, tree: Path) -> None:
        """Make the working folder and a place for each lent path, before the tree's snapshot is taken."""
        self.within(tree, self._project.folder).mkdir(parents=True, exist_ok=True)
        for path in self._lent:
            place = self.within(tree, path)
            place.parent.mkdir(parents=True, exist_ok=True)
            if not self._bwrap:
                if place.is_dir():
                    place.rmdir()
                place.symlink_to(path)
            elif path.is_dir():
                place.mkdir(exist_ok=True)
            else:
                place.touch()

    def within(self, tree: Path, path: Path) -> Path:
        return tree / path.relative_to(self._project.root)

    def run_agent(self, tree: Path, prompt: Path, deadline: float) -> Finished:
        """The agent may write its own settings. Git finds no repository, and cannot make one."""
        project = self._project
        scratch = (project.root if self._bwrap else tree) / project.scratch
        variables = {"GIT_DIR": os.devnull, "ONRECORD_SCRATCH": str(scratch)}
        return self._run(project.config.agent, tree, prompt, deadline, variables, agent_settings(project), [])

    def run_scored(self, command: Sequence[str], tree: Path, rows: Path, deadline: float) -> Finished:
        """`rows` is both the last argument and the standard input. Nothing that the command writes is kept."""
        options = ["--ro-bind", str(rows), _ROWS, *(["--unshare-net"] if self._project.config.offline_scoring else [])]
        return self._run([*command, _ROWS if self._bwrap else str(rows)], tree, rows, deadline, {}, [], options)

    def _run(
        self,
        command: Sequence[str],
        tree: Path,
        stdin: Path,
        deadline: float,
        variables: dict[str, str],
        writable: list[Path],
        options: list[str],
    ) -> Finished:
        command = [os.path.expanduser(word) if word.startswith("~/") else word for word in command]  # noqa: PTH111
        folder = self.within(tree, self._project.folder)
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("ONRECORD_", "NATS_", "GIT_"))
        }
        # Python's caches would count as changes outside may_edit.
        environment |= {"PYTHONDONTWRITEBYTECODE": "1", "PWD": str(folder), **variables}
        if self._bwrap:
            command = [self._bwrap, *_ISOLATE, *self._mounts(tree, writable), *options, *_AS_INIT, *command]
        else:
            command = [self._relocated(word, tree) for word in command]
        return execute(command, tree.parent if self._bwrap else folder, environment, stdin, tree.parent, deadline)

    def _relocated(self, word: str, tree: Path) -> str:
        """With no mount over the checkout, a path must be turned to the tree, or away from it, by hand."""
        if not word.startswith(("../", "/")) or not os.path.lexists(path := self._project.locate(word)):
            return word
        return str(self.within(tree, path) if path.is_relative_to(self._project.root) else path)

    def _mounts(self, tree: Path, writable: list[Path]) -> list[str]:
        root = self._project.root
        hidden = _outermost([*hidden_paths(self._project, self._home), *_sockets()])
        mounts = list(self._throwaway_folders)
        for device in (device for pattern in _GPUS for device in Path("/dev").glob(pattern)):
            mounts += ["--dev-bind", str(device), str(device)]
        for path in writable:
            mounts += ["--bind", str(path), str(path)]
        mounts += [word for path in hidden if not path.is_relative_to(root) for word in _mask(path)]
        mounts += ["--bind", str(tree), str(root)]
        for lent in self._lent:
            mounts += ["--ro-bind", str(lent), str(lent)]
            real = lent.resolve()
            for path in _outermost([*hidden, real / ".git"]):
                mounts += _mask(path, lent / path.relative_to(real)) if path.is_relative_to(real) else []
        return [*mounts, "--chdir", str(self._project.folder)]

    @cached_property
    def _throwaway_folders(self) -> list[str]:
        """Temporary folders and the user's home: readable as they are, and writable only until the command ends."""
        names = (*_THROWAWAY, *map(os.environ.get, _THROWAWAY_VARIABLES))
        folders = [Path(name).expanduser().resolve() for name in names if name]
        mounts: list[str] = []
        overlaid: set[Path] = set()
        for folder in sorted({folder for folder in folders if folder != folder.parent and folder.is_dir()}):
            if not overlaid.isdisjoint(folder.parents):
                continue
            overlay = ["--overlay-src", str(folder), "--tmp-overlay", str(folder)]
            if self._bwrap and not _trouble(self._bwrap, overlay):
                overlaid.add(folder)
            mounts += overlay if folder in overlaid else self._mirror(folder)
        return mounts

    def _mirror(self, folder: Path) -> list[str]:
        """Where bubblewrap or the kernel has no overlays: new names can be written, and existing ones only read."""
        config = self._project.config
        needed = [self._project.root, Path.home(), *self._project.named_by([*config.agent, *config.run, *config.share])]
        first = {folder / path.relative_to(folder).parts[0] for path in needed if folder in path.parents}
        mounts = ["--tmpfs", str(folder)]
        for path in sorted(folder.iterdir(), key=lambda path: path not in first)[:_MIRRORED_ENTRIES]:
            # A link stays a link: mounting its target would give a hidden file a second, unmasked name.
            source = ["--symlink", str(path.readlink())] if path.is_symlink() else ["--ro-bind-try", str(path)]
            mounts += [*source, str(path)]
        return mounts


def _working_bwrap() -> str:
    if not (bwrap := shutil.which("bwrap")):
        raise NoSandbox(f"the loop's sandbox needs bubblewrap (`apt install bubblewrap`). {_OPT_OUT}")
    if trouble := _trouble(bwrap, []):
        raise NoSandbox(f"bubblewrap cannot make a sandbox here ({trouble}). {_OPT_OUT}")
    return bwrap


def _trouble(bwrap: str, mounts: list[str]) -> str:
    done = subprocess.run([bwrap, *_ISOLATE, *mounts, *_AS_INIT, ":"], capture_output=True, text=True, check=False)
    return (done.stderr.strip() or f"exit {done.returncode}") if done.returncode else ""


def _outermost(paths: list[Path]) -> list[Path]:
    existing = {path for path in paths if os.path.exists(path)}  # noqa: PTH110
    return sorted(path for path in existing if existing.isdisjoint(path.parents))


def _mask(path: Path, at: Path | None = None) -> list[str]:
    place = str(at or path)
    return ["--tmpfs", place] if path.is_dir() else ["--ro-bind", os.devnull, place]


def _sockets() -> list[Path]:
    """A read-only mount does not stop a connection, and a service such as Docker or tmux would act outside."""
    lines = os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()
    names = {line.split(maxsplit=7)[-1] for line in lines}
    # A container's list lacks the sockets that were mounted into it.
    names |= {str(path) for path in Path("/run").glob("*.sock")}
    paths = [Path(name).resolve() for name in names if name.startswith("/") and not name.startswith("/dev/")]
    return [Path(f"/run/user/{os.getuid()}"), *(path for path in paths if not str(path).startswith(_LOOKUP_SOCKETS))]
