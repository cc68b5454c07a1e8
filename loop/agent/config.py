"""A loop's configuration file, and what is refused in it before anything runs."""

import math
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec

from ...rules.alarm import FLAT_EPSILON, GAIN_THRESHOLD
from ...rules.errors import BadInput
from .values import as_struct, read_toml

Command = Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
Metric = str | Command
Positive = Annotated[float, msgspec.Meta(gt=0)]
Name = Annotated[str, msgspec.Meta(min_length=1)]

METRICS = ("accuracy", "macro_f1", "grounded", "unfabricated")

# Searched in the whole command line, so that `--flag=value` and a flag inside `sh -c "…"` are found too.
_BYPASS = re.compile(
    r"""(?<![\w-])--(?:[a-z-]*dangerously[a-z-]*|(?:skip|bypass|no)-(?:permissions?|approvals?|sandbox)[a-z-]*
        |yolo|yes-always|auto-approve|(?:allow|trust)-all[a-z-]*)
      | bypassPermissions | danger-full-access | (?<=mode[=\s])yolo
      | \b(?:gemini|qwen|crush)\b.*\s-y\b | \bcursor-agent\b.*\s(?:-f|--force)\b""",
    re.VERBOSE | re.IGNORECASE,
)


class Frozen(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The bytes from `begin` to `end` in `file`; with neither, the whole file."""

    file: Name
    begin: Name | None = None
    end: Name | None = None


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Paths are relative to the configuration file. docs/agent-loop.md explains each key."""

    prompt: Name
    agent: Command
    run: Command
    metric: Metric = "accuracy"
    guardrails: tuple[str, ...] | dict[str, Metric] = ()
    pool: Name
    gold: Name
    seed: int = 0
    may_edit: Annotated[tuple[Name, ...], msgspec.Meta(min_length=1)]
    frozen: tuple[Frozen, ...] = ()
    max_iterations: Annotated[int, msgspec.Meta(ge=0)] = 5
    max_usd: Annotated[float, msgspec.Meta(ge=0)] = 5.0
    max_minutes: Positive = 60.0
    alarm_gain: Annotated[float, msgspec.Meta(ge=0)] = GAIN_THRESHOLD
    alarm_epsilon: Positive = FLAT_EPSILON
    push: bool | Name = False
    scratch: Name = "loop/state"
    sandbox: bool = True
    offline_scoring: bool = False
    agent_writes: tuple[Name, ...] = ()
    share: tuple[Name, ...] = ()
    hide: tuple[Name, ...] = ()

    @property
    def guardrail_metrics(self) -> dict[str, Metric]:
        return self.guardrails if isinstance(self.guardrails, dict) else {name: name for name in self.guardrails}

    @property
    def metric_commands(self) -> list[Command]:
        return [metric for metric in (self.metric, *self.guardrail_metrics.values()) if not isinstance(metric, str)]


def read_config(path: Path) -> Config:
    table = read_toml(path)
    if any("tolerance" in key.lower() for key in table):
        raise BadInput(f"{path}: the tolerance on B is zero and cannot be set; remove that line")
    if isinstance(metric := table.get("metric"), str) and re.search(r"[\s/]", metric):
        with suppress(ValueError):
            table["metric"] = shlex.split(metric)
    config = as_struct(table, Config, path)
    if config.offline_scoring and not config.sandbox:
        raise BadInput(f"{path}: only the sandbox can cut the network; remove `offline_scoring` or `sandbox = false`")
    if flag := _BYPASS.search(" ".join(config.agent)):
        raise BadInput(
            f"{path}: the agent command bypasses its own permissions with `{flag[0]}`, which a loop may not do; "
            "allow what it needs instead, such as `--permission-mode acceptEdits`"
        )
    for metric in (config.metric, *config.guardrail_metrics.values()):
        if isinstance(metric, str) and metric not in METRICS:
            raise BadInput(
                f"{path}: unknown metric `{metric}`; use one of {', '.join(METRICS)}, "
                'or a command as a list, such as ["python3", "metric.py"]'
            )
    if not math.isfinite(config.max_usd + config.max_minutes):
        raise BadInput(f"{path}: max_usd and max_minutes must be finite")
    for region in config.frozen:
        if (region.begin is None) != (region.end is None):
            raise BadInput(f"{path}: the frozen region in {region.file} needs both `begin` and `end`, or neither")
    return config
