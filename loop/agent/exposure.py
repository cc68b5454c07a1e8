"""What the agent and its code may reach: the paths that are hidden, lent from the checkout, or writable."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from .project import Project
from .repository import GitError, Repository

_ENVIRONMENTS = (".venv", "venv", "node_modules")
_DATA_SUFFIXES = "jsonl?|ndjson|csv|tsv|xlsx?|parquet|txt|bak|old|orig"
_SETTINGS = (".{}", ".{}.json", ".config/{}", ".cache/{}", ".local/share/{}", ".local/state/{}")
# These start an agent and are not one. Their folders hold keys and programs that the user runs later.
_LAUNCHERS = re.compile(
    r"python[\d.]*|pyenv|pipx?|uvx?|poetry|conda|mamba|node|npm|npx|pnpm|yarn|bun|deno|cargo|go|ruby|perl|java"
    r"|(ba|da|z|fi|s)?sh|env|git|docker|podman|nix|mise|asdf|make|config|local|cache"
)
_SETTINGS_VARIABLES = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}


def hidden_paths(project: Project, home: Path) -> list[Path]:
    """The data, its backups and its history; the home; git's data; and what earlier runs kept secret."""
    paths = [
        home,
        user_data_path("onrecord"),
        project.repository.data,
        *map(project.locate, project.config.hide),
        *_output_files(),
    ]
    named = {path.resolve() for path in _named(project)}
    for data in {project.pool, project.gold, project.pool.resolve(), project.gold.resolve()}:
        paths += [data, *(copy for copy in _backups(data) if copy.resolve() not in named)]
        with suppress(GitError):
            paths.append(Repository(data.parent).data)
    # A worktree that holds this one, or a program that the loop runs, keeps all but its link to git's data.
    for copy in project.repository.other_copies():
        needed = any(path.is_relative_to(copy) for path in (project.root, *named, *_search_path()))
        paths.append(copy / ".git" if needed else copy)
    if (earlier := _earlier(project)).is_file():
        paths += map(Path, os.fsdecode(earlier.read_bytes()).splitlines())
    return sorted({path.resolve() for path in paths})


def remember_secrets(project: Project, home: Path) -> None:
    """Note where this run's scores and data are, so that a later run hides them under any home or configuration."""
    earlier = _earlier(project)
    known = earlier.read_bytes().splitlines() if earlier.is_file() else []
    paths = [os.fsencode(path.resolve()) for path in (home, project.pool, project.gold, *_output_files())]
    with earlier.open("ab") as file:
        file.writelines(path + b"\n" for path in paths if path not in known)


def lent_paths(project: Project) -> list[Path]:
    """What a worktree lacks and the commands need: submodules, environments, and untracked paths that they name."""
    root = project.root
    folders = {parent for path in project.tracked for parent in (root / path).parents} | {project.folder}
    folders |= set(project.folder.parents)
    wanted = [
        *_named(project),
        *(root / path for path, name in project.tracked.items() if not name),
        *(folder / name for folder in (root, project.folder) for name in _ENVIRONMENTS),
        *_search_path(),
    ]
    lent = set()
    for path in wanted:
        if path.is_relative_to(root) and path not in folders and os.path.exists(path):  # noqa: PTH110
            top = next(place for place in (path, *path.parents) if place.parent in folders)
            name = top.relative_to(root).as_posix()
            if not project.tracked.get(name) and name != ".git" and name not in project.radius:
                lent.add(top)
    return sorted(path for path in lent if not (root / project.scratch).is_relative_to(path))


def agent_settings(project: Project) -> list[Path]:
    """Where the agent keeps its login and history, found by the name of its program or script."""
    program, *arguments = project.config.agent
    scripts = [path for path in project.named_by(arguments[:1]) if path.is_file()]
    names = {Path(program).name, *(path.stem for path in (Path(program), *scripts))}
    names = {name for name in names if re.match(r"\w", name) and not _LAUNCHERS.fullmatch(name)}
    paths = [Path.home() / pattern.format(name) for name in names for pattern in _SETTINGS]
    paths = [path for path in paths if path.is_dir() or path.suffix == ".json"]
    paths += [Path(folder) for name in names if (folder := os.environ.get(_SETTINGS_VARIABLES.get(name, "")))]
    for path in map(project.locate, project.config.agent_writes):
        if not path.exists():
            path.mkdir(parents=True)
        paths.append(path)
    return sorted({path.resolve() for path in paths if path.exists()})


def _named(project: Project) -> list[Path]:
    config = project.config
    commands = (config.agent, config.run, config.share, *config.metric_commands)
    return [path for command in commands for path in project.named_by(command)]


def _search_path() -> list[Path]:
    return [Path(folder) for folder in os.get_exec_path() if folder.startswith("/")]


def _backups(data: Path) -> list[Path]:
    """Files beside `data` under its name, such as pool.csv, pool-old.jsonl, pool.jsonl.bak and a swap file."""
    name = re.compile(rf"[.#]?{re.escape(data.stem)}([-_ .].*)?\.({_DATA_SUFFIXES})\b.*", re.IGNORECASE)
    return [path for path in data.parent.iterdir() if name.fullmatch(path.name) and path.is_file()]


def _output_files() -> list[Path]:
    """The files that this command's output is redirected to, which will hold its scores."""
    streams = [stream for stream in (sys.__stdout__, sys.__stderr__) if stream]
    return [path for stream in streams if (path := Path(f"/proc/self/fd/{stream.fileno()}").resolve()).is_file()]


def _earlier(project: Project) -> Path:
    return project.repository.data / "onrecord-hidden"
