"""What every step of the weekly run works with."""

from collections.abc import Callable
from pathlib import Path

from ...bus.gate_messages import CandidateRegistered, ServingNamed
from ...consumers.session import Session
from ...producers.paths import ServePath
from ...rules.builds import Pin
from ...rules.days import now_ms, to_ms
from ...rules.errors import OnrecordError
from ...rules.gate.naming import weights_of
from ...store.bindings import answer_sources, known_names
from ...store.cycles import Cycle, Cycles
from ...store.facts import Facts
from ...store.home import Home
from .commands import run_command
from .config import PLACEHOLDERS, Config

COMMAND_LOCK = "weekly-command"


class Waiting(Exception):
    """The cycle can go no further now. The argument says what it waits for, as a sentence."""


class Desk:
    """`folder` is the configuration file's. `say` is told of each step as it begins or ends."""

    def __init__(self, home: Home, config: Config, folder: Path, say: Callable[[str], None] = lambda _: None) -> None:
        self.home, self.config, self.folder, self.say = home, config, folder.resolve(), say
        self.facts, self.cycles, self.session = Facts(home), Cycles(home), Session(home)

    @property
    def work(self) -> Path:
        return self.folder / Path(self.config.work).expanduser() if self.config.work else self.home.path / "weekly"

    async def settle(self) -> None:
        if missing := await self.session.settle():
            raise Waiting(f"This home's records must be counted first: {missing}.")

    def serving(self) -> str | None:
        """The serving build by its digest, or None where none is named or its tag is not pinned."""
        if not (named := next(reversed(self.facts.of(ServingNamed)), None)):
            return None
        resolved = known_names(self.home).resolve(named.build, to_ms(named.ts))
        return None if resolved.problem else resolved.build

    def serving_tag(self) -> str:
        """The configured tag, or else one by which the serving weights are known and which has not moved since."""
        weights, pins = weights_of(self.serving() or ""), self.facts.pins()
        tags = [
            each.model for each in reversed(self.facts.of(CandidateRegistered)) if weights_of(each.build) == weights
        ]
        tags += [pin.tag for pin in reversed(self.facts.of(Pin)) if pin.digest == weights]
        tags += sorted(source.tag for source in answer_sources(self.home) if weights and source.digest == weights)
        unmoved = (tag for tag in tags if tag and pins.digest(tag, self.home.host, now_ms()) in ("", weights))
        return self.config.serving.tag or next(unmoved, "")

    def candidate_path(self, tag: str) -> ServePath | None:
        return self.config.candidate.path(tag, self.folder)

    def required_serving(self) -> str:
        if serving := self.serving():
            return serving
        raise OnrecordError("no pinned serving build is named; name it with `onrecord builds serve BUILD`")

    async def command(self, step: str, cycle: Cycle, **given: object) -> str:
        known = {
            "cycle": cycle.id,
            "tag": cycle.tag,
            "work": cycle.folder,
            "serving": self.serving() or "",
            "serving_tag": self.serving_tag(),
            "format": self.config.corpus.format,
            "digest": cycle.digest,
            "build": cycle.build,
            "verdict": cycle.verdict,
        }
        values = {name: str((known | given)[name]) for name in PLACEHOLDERS[step]}
        self.say(f"Running the {step} command; its output goes to {Path(cycle.folder, step)}.*.log.")
        self.make_folder(cycle)
        commands, lock = self.config.commands, self.home.lock(COMMAND_LOCK)
        return await run_command(step, getattr(commands, step), values, self.folder, lock, commands.max_hours)

    def make_folder(self, cycle: Cycle) -> Path:
        (folder := Path(cycle.folder)).mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder
