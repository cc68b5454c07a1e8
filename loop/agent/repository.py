"""Every git operation of the loop. None touches the user's files, index or HEAD.

A worktree here is a plain folder with an index file kept outside it. It has no `.git`, so nothing in it leads to
the repository's data, and nothing that an agent leaves in it can redirect these commands.
"""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...rules.errors import OnrecordError

_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "onrecord loop"), ("EMAIL", "loop@onrecord.invalid"))
}
_PLAIN = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.sparseCheckout=false", "core.splitIndex=false")
# Git sets these for its hooks, from which `loop check` may be called.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(OnrecordError):
    """Git refused an operation."""


def git(
    folder: Path, *arguments: str, stdin: str = "", environment: Mapping[str, str] = {}, whole: bool = False
) -> str:
    """Git's output, less its last line break unless `whole`."""
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATING}
    done = subprocess.run(
        ["git", *arguments],
        cwd=folder,
        input=os.fsencode(stdin),
        env={**inherited, **environment},
        capture_output=True,
        check=False,
    )
    if done.returncode:
        raise GitError(f"git failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).removesuffix("" if whole else "\n")


class Repository:
    """The repository that holds `folder`."""

    def __init__(self, folder: Path) -> None:
        found = git(folder, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
        self.root, self._git_dir, self.data = (Path(line).resolve() for line in found.split("\n"))

    def commit_of(self, revision: str) -> str | None:
        try:
            return git(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        except GitError:
            return None

    def files(self, commit: str) -> dict[str, str]:
        """Each path in `commit` with its object, or with "" for a submodule."""
        entries = (entry.split("\t", 1) for entry in self._list("ls-tree", "-r", "-z", commit))
        return {path: about.split()[2] if " blob " in about else "" for about, path in entries}

    def staged_files(self) -> list[str]:
        return self._list("ls-files", "-z")

    def untracked_files(self) -> list[str]:
        return self._list("ls-files", "-z", "--others", "--exclude-standard")

    def is_modified(self) -> bool:
        return bool(git(self.root, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"))

    def object_of(self, file: Path) -> str:
        return git(self.root, "hash-object", "--no-filters", "--", str(file))

    def text_of(self, commit: str, path: str) -> str:
        """A file as it would be checked out; empty if the commit has none."""
        try:
            return git(self.root, "cat-file", "--filters", f"{commit}:{path}", whole=True)
        except GitError:
            return ""

    def other_copies(self) -> list[Path]:
        """Where else this machine keeps the repository: other worktrees, borrowed objects and local remotes."""
        worktrees = git(self.root, "worktree", "list", "--porcelain").split("\n")
        places = [Path(line.removeprefix("worktree ")) for line in worktrees if line.startswith("worktree ")]
        for line in git(self.root, "remote", "-v").split("\n"):
            remote = self.root / line.partition("\t")[2].rpartition(" (")[0].removeprefix("file://")
            places.append(remote if os.path.isdir(remote / "objects") else remote / ".git")  # noqa: PTH112
        if (alternates := self.data / "objects/info/alternates").is_file():
            places += [self.data / "objects" / line for line in alternates.read_text().splitlines() if line]
        return [path for place in places if (path := place.resolve()) != self.root]

    def is_checked_out(self, branch: str) -> bool:
        return f"branch refs/heads/{branch}" in git(self.root, "worktree", "list", "--porcelain").split("\n")

    def remotes(self) -> list[str]:
        return git(self.root, "remote").split()

    def export(self, commit: str, tree: Path) -> None:
        tree.mkdir(parents=True)
        self._in(tree, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit)

    def commit(self, tree: Path, paths: Iterable[str], parent: str, message: str) -> str:
        """Write a commit of the changed `paths` of an exported tree. No branch holds it yet."""
        self._in(tree, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="\0".join([*paths, ""]))
        written = self._in(tree, "write-tree")
        return git(
            self.root, "commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, written, environment=_IDENTITY
        )

    def move_branch(self, branch: str, commit: str, expected: str | None) -> None:
        """Point the loop's branch at `commit`, only if it is still at `expected`; None creates it."""
        arguments = ("update-ref", "--no-deref", f"refs/heads/{branch}", commit, expected or "")
        git(self.root, "-c", _PLAIN[0], *arguments, environment=_IDENTITY)

    def push(self, remote: str, branch: str) -> None:
        refspec = f"refs/heads/{branch}:refs/heads/{branch}"
        git(self.root, "push", "--no-follow-tags", "--recurse-submodules=no", "--", remote, refspec)

    def _list(self, *arguments: str) -> list[str]:
        return git(self.root, *arguments).split("\0")[:-1]

    def _in(self, tree: Path, *arguments: str, stdin: str = "") -> str:
        settings = [word for setting in _PLAIN for word in ("-c", setting)]
        places = {"GIT_DIR": self._git_dir, "GIT_WORK_TREE": tree, "GIT_INDEX_FILE": f"{tree}.index"}
        return git(
            tree, *settings, *arguments, stdin=stdin, environment={name: str(path) for name, path in places.items()}
        )
