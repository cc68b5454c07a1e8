"""A configuration resolved against its repository: where everything is, and what is hashed."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from ...rules.errors import BadInput
from ...rules.ruler import shipped_ruler
from .changes import Radius, file_hash
from .config import read_config
from .metrics import GRADED
from .repository import GitError, Repository


class Project:
    """The configuration at `path`, and the commit that a run or a check starts from."""

    def __init__(self, path: Path, revision: str = "HEAD") -> None:
        self.folder = path.absolute().parent.resolve()
        self.path = self.folder / path.name
        self.config = config = read_config(path)
        try:
            self.repository = Repository(self.folder)
        except GitError as error:
            raise BadInput(f"{path} must be inside the git repository that the loop works on ({error})") from None
        self.root = self.repository.root
        if not (base := self.repository.commit_of(revision)):
            raise BadInput(f"{revision} names no commit in {self.root}; a loop starts from committed files")
        self.base = base
        self.tracked = self.repository.files(base)
        self.prompt, self.pool, self.gold = (self._file(key) for key in ("prompt", "pool", "gold"))
        self.radius = Radius(self.inside(pattern, "may_edit") for pattern in config.may_edit)
        self.scratch = self.inside(config.scratch, "scratch")
        self.graded = any(metric in GRADED for metric in (config.metric, *config.guardrail_metrics.values()))
        self._metric_files = [
            path for command in config.metric_commands for path in self.named_by(command) if path.is_file()
        ]
        self._metric_files += [
            Path(found) for name, *_ in config.metric_commands if (found := shutil.which(name)) and "/" not in name
        ]
        self._refuse_tracked_data()
        self._refuse_bad_radius()

    def locate(self, name: str) -> Path:
        return Path(os.path.normpath(self.folder / os.path.expanduser(name)))  # noqa: PTH111

    def inside(self, name: str, key: str) -> str:
        """A path from the configuration, from the repository's root."""
        if not (path := self.locate(name)).is_relative_to(self.root):
            raise BadInput(f"{self.path}: `{name}` in {key} is outside the repository")
        return path.relative_to(self.root).as_posix()

    def named_by(self, command: Iterable[str]) -> list[Path]:
        """The existing paths that a command names: as an argument, in `--flag=path` or a shell line, or as a module."""
        words = {word for argument in command for word in (argument, *re.split(r"""[\s=;&|<>'"]+""", argument))}
        modules = {word.replace(".", "/") + ".py" for word in words if re.fullmatch(r"\w[\w.]*", word)}
        return sorted({path for word in words | modules if word and os.path.lexists(path := self.locate(word))})

    @property
    def pinned(self) -> list[Path]:
        """The files that define a run."""
        return [self.path, self.prompt, self.pool, self.gold, *self._metric_files]

    def hashes(self) -> dict[str, str]:
        hashes = {str(path): file_hash(path) if path.is_file() else "missing" for path in self.pinned}
        return hashes | ({"the grader's rules": shipped_ruler().id} if self.graded else {})

    def _file(self, key: str) -> Path:
        if not (path := self.locate(getattr(self.config, key))).is_file():
            raise BadInput(f"{self.path}: the {key} file {path} does not exist")
        return path

    def _refuse_tracked_data(self) -> None:
        staged = set(self.repository.staged_files())
        objects = {name: path for path, name in self.tracked.items()}
        pool, gold = (self.repository.object_of(data.resolve()) for data in (self.pool, self.gold))
        for data, name in ((self.pool, pool), (self.gold, gold)):
            place = os.path.relpath(data.resolve(), self.root)
            if tracked := place if place in staged or place in self.tracked else objects.get(name):
                raise BadInput(
                    f"{data} is tracked in the repository as {tracked}, where the agent would read it; "
                    "move it outside, and commit its removal"
                )
        if pool == gold:
            raise BadInput(f"{self.path}: pool and gold hold the same rows; C must be a separate set")

    def _refuse_bad_radius(self) -> None:
        for path in self.pinned:
            if path.is_relative_to(self.root) and path.relative_to(self.root).as_posix() in self.radius:
                raise BadInput(
                    f"{self.path}: may_edit covers {path.relative_to(self.root)}; the agent may not edit "
                    "the loop's configuration, prompt, metric or data"
                )
        for name in self.config.may_edit:
            if self.locate(name).is_file() and self.inside(name, "may_edit") not in self.tracked:
                raise BadInput(f"{name} is not committed, and a loop starts from the last commit; commit it first")
        scratch = f"{self.scratch}/"
        if self.scratch == "." or any(
            path.startswith(scratch) or scratch.startswith(f"{path}/") for path in self.tracked
        ):
            raise BadInput(f"{self.scratch} is taken by tracked files; set `scratch` to an untracked folder")
