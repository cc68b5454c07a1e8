"""The weekly run's configuration file. Paths in it are relative to the file, and its commands run there."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from ...producers.paths import Command, Endpoint, Kannaka, ServePath
from ...rules.errors import BadInput
from ..agent.values import as_struct, read_toml
from ..corpus.manifest import Format

_ALWAYS = ("cycle", "tag", "work", "serving", "serving_tag")
# What each command may be given, as `{name}` in its words and as `ONRECORD_NAME` in its environment.
PLACEHOLDERS = {
    "fetch": (*_ALWAYS, "exports", "format", "until"),
    "train": (*_ALWAYS, "corpus", "format"),
    "stage": (*_ALWAYS, "digest"),
    "regrade": (*_ALWAYS, "digest", "build"),
    "release": (*_ALWAYS, "digest", "build", "verdict"),
}
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_CANDIDATE_TAG = "candidate-{cycle}"
_PATHS = ("url", "command", "kannaka")
_Count = Annotated[int, Meta(ge=1, le=1_000_000)]


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Commands(_Table, frozen=True):
    fetch: tuple[str, ...] = ()
    train: tuple[str, ...] = ()
    stage: tuple[str, ...] = ()
    regrade: tuple[str, ...] = ()
    release: tuple[str, ...] = ()
    max_hours: Annotated[float, Meta(gt=0, le=24 * 30)] = 24

    def __post_init__(self) -> None:
        known = sorted({name for names in PLACEHOLDERS.values() for name in names})
        for step, allowed in PLACEHOLDERS.items():
            # Other braces are left alone: they may belong to a shell or to awk.
            for name in _PLACEHOLDER.findall(" ".join(getattr(self, step))):
                if name not in allowed and difflib.get_close_matches(name.lower(), known, cutoff=0.8):
                    raise ValueError(f"`{step}` has no {{{name}}}; it is given {', '.join(allowed)}")


class CorpusSettings(_Table, frozen=True):
    format: Format = "sft"
    min_rows: _Count = 100
    engagement: str = ""
    min_engagement: float | None = None

    def __post_init__(self) -> None:
        if self.min_engagement is not None and not self.engagement:
            raise ValueError("`min_engagement` needs an `engagement` file")


class Reach(_Table, frozen=True):
    """How to put a probe to a build. `system` names a file."""

    tag: str = ""
    url: str = ""
    command: tuple[str, ...] = ()
    kannaka: str = ""
    kannaka_url: str = ""
    system: str = ""
    max_tokens: _Count | None = None
    params: dict[str, Any] = {}
    api_key_env: str = "OPENAI_API_KEY"

    def __post_init__(self) -> None:
        if sum(bool(getattr(self, name)) for name in _PATHS) > 1:
            raise ValueError("give only one of `url`, `command` and `kannaka`")

    def path(self, tag: str, folder: Path) -> ServePath | None:
        if self.url:
            system = (folder / self.system).read_text("utf-8-sig", "replace").strip() if self.system else ""
            return Endpoint(self.url, tag, system, self.api_key_env, self.max_tokens, self.params)
        if self.command:
            words = filled(self.command, {"tag": tag})
            return Command(tuple(str(folder / word) if word.startswith("./") else word for word in words), tag)
        return Kannaka(self.kannaka, self.kannaka_url) if self.kannaka else None


class ProbeSettings(_Table, frozen=True):
    sets: tuple[str, ...] = ()
    temperatures: tuple[Annotated[float, Meta(ge=0, le=5)], ...] = ()
    samples: _Count = 3
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 1


class ModelGrader(_Table, frozen=True):
    url: str
    model: str
    name: str = ""
    api_key_env: str = "OPENAI_API_KEY"
    allow_remote: bool = False
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 1

    def __post_init__(self) -> None:
        if not self.endpoint.on_this_host and not self.allow_remote:
            raise ValueError("this grader is not on this host, and would be sent text; set `allow_remote` to mean that")

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint(self.url, self.model, api_key_env=self.api_key_env)


class RegradeSettings(_Table, frozen=True):
    prompts: _Count = 125
    wait: bool = True
    graders: tuple[ModelGrader, ...] = ()

    def __post_init__(self) -> None:
        if len({(grader.name or grader.model).strip().casefold() for grader in self.graders}) < len(self.graders):
            raise ValueError("two graders have one name, and would count as one; give each a `name`")


class ColonySettings(_Table, frozen=True):
    files: tuple[str, ...] = ()


class Config(_Table, frozen=True):
    """`work` holds a folder for each cycle; by default it is `weekly` in the home."""

    work: str = ""
    commands: Commands = Commands()
    corpus: CorpusSettings = CorpusSettings()
    serving: Reach = Reach()
    candidate: Reach = Reach(tag=_CANDIDATE_TAG)
    probes: ProbeSettings = ProbeSettings()
    regrade: RegradeSettings = RegradeSettings()
    colony: ColonySettings = ColonySettings()

    def __post_init__(self) -> None:
        if "{cycle}" not in self.candidate.tag:
            raise ValueError("the candidate's `tag` must hold {cycle}, or staging would overwrite an earlier build")
        ours, theirs = self.candidate, self.serving
        if ours.kannaka and (ours.kannaka, ours.kannaka_url) == (theirs.kannaka, theirs.kannaka_url):
            raise ValueError("a Kannaka agent serves one build; name the candidate's own agent under [candidate]")


def read_config(path: Path | None) -> Config:
    """The candidate is reached as the serving build is, except where its own table says otherwise."""
    if path is None:
        return Config()
    table = read_toml(path)
    serving, candidate = table.get("serving", {}), table.get("candidate", {})
    if isinstance(serving, dict) and isinstance(candidate, dict):
        own = _PATHS if candidate.keys() & _PATHS else ()
        inherited = {name: value for name, value in serving.items() if name not in own}
        table["candidate"] = inherited | {"tag": _CANDIDATE_TAG} | candidate
    commands = table.get("commands")
    for step in PLACEHOLDERS:
        if isinstance(commands, dict) and isinstance(commands.get(step), str):
            raise BadInput(f'{path}: `{step}` is a list of words, run with no shell, such as ["sh", "{step}.sh"]')
    config = as_struct(table, Config, path)
    for reach in (config.serving, config.candidate):
        reach.path("", path.parent)
    return config


def filled(words: tuple[str, ...], values: Mapping[str, str]) -> list[str]:
    return [_PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), word) for word in words]
