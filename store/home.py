"""The home: one folder that holds a host's settings, key, ledgers and databases, readable by its owner alone."""

import os
import resource
import secrets
import socket
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from ..bus.address import Address
from ..bus.messages import Mark
from ..bus.subjects import token
from ..rules.errors import BadInput, StoreError
from ..rules.record import Answer
from .database import Database
from .key import Key
from .ledger import DEFAULT_CITIZEN, Ledger, Recorded
from .locks import Lock

SERVICES = ("grader", "aggregator", "gate")
MAX_CITIZENS = 2_000
# Each open ledger costs up to eight file descriptors, and macOS allows a process 256 by default.
_OPEN_LEDGERS = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] % 2**31 // 16, 40)
# A file's time of change is coarse, and a write shows in it before it is committed.
_RECENT_SECONDS = 3
_RESCAN_SECONDS = 60


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """`central` is false on a host that joined a fleet whose aggregator and gate run elsewhere."""

    format: int = 1
    host: str
    key: str
    central: bool = True
    bus: Address = Address()


def default_path() -> Path:
    if given := os.environ.get("ONRECORD_HOME"):
        return Path(given)
    import platformdirs

    return platformdirs.user_data_path("onrecord")


def write_private(path: Path, data: bytes) -> None:
    """Replace a file whole and durably, readable by its owner alone."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


class Home:
    """Opens the home at `path` or `ONRECORD_HOME`, making it if need be. Safe to share between threads."""

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = Path(path or default_path()).expanduser().resolve()
        for folder in (self.path, self.path / "ledgers", self.path / "run"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings = self._load_settings()
        self.host, self.key = self.settings.host, Key(self.settings.key)
        self.host_db = Database(self.path / "host.db")
        self.counts_db = Database(self.path / "counts.db")
        self.central_db = Database(self.path / "central.db")
        self._ledgers: dict[str, Ledger] = {}
        self._recent: OrderedDict[str, Ledger] = OrderedDict()
        self._ledgers_by_id: dict[str, str] = {}
        self._marks: dict[str, tuple[float, Mark]] = {}
        self._ledgers_lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for db in (self.host_db, self.counts_db, self.central_db, *(ledger.db for ledger in self._ledgers.values())):
            db.close()

    def record(self, answers: Sequence[Answer]) -> list[Recorded | BadInput]:
        """Put answers on disk, one transaction a citizen. Outcomes come in the answers' order."""
        places: dict[str, list[int]] = defaultdict(list)
        for place, answer in enumerate(answers):
            places[answer.citizen].append(place)
        outcomes: dict[int, Recorded | BadInput] = {}
        for citizen, own in places.items():
            try:
                outcomes.update(zip(own, self.ledger(citizen).append([answers[place] for place in own]), strict=True))
            except BadInput as error:
                outcomes.update(dict.fromkeys(own, error))
        return [outcomes[place] for place in range(len(answers))]

    def ledger(self, citizen: str) -> Ledger:
        """The citizen's ledger, made if it is new."""
        name = token(citizen or DEFAULT_CITIZEN)
        # Some file systems ignore letter case.
        name = name if name == name.lower() else token(f"{name} ").lower()
        is_new = name not in self._ledgers and not self.ledger_path(name).exists()
        if is_new and len(self.ledger_names()) >= MAX_CITIZENS:
            raise BadInput(f"a home holds at most {MAX_CITIZENS:,} citizens; is `citizen` set to a per-user value?")
        return self.ledger_named(name)

    def ledger_names(self) -> list[str]:
        return sorted(path.stem for path in (self.path / "ledgers").glob("*.db"))

    def ledger_path(self, name: str) -> Path:
        return self.path / "ledgers" / f"{name}.db"

    def ledger_named(self, name: str) -> Ledger:
        with self._ledgers_lock:
            if name not in self._ledgers:
                self._ledgers[name] = Ledger(self.ledger_path(name), self.host, self.key)
            ledger = self._recent[name] = self._ledgers[name]
            self._recent.move_to_end(name)
            stale = self._recent.popitem(last=False)[1] if len(self._recent) > _OPEN_LEDGERS else None
        if stale:
            stale.db.close()
        return ledger

    def ledger_mark(self, name: str) -> Mark:
        """How far a ledger reaches. One that has not changed on disk since the last look is not opened."""
        now, path, changed_at = time.time(), self.ledger_path(name), 0.0
        for file in (path, path.with_name(f"{path.name}-wal")):
            with suppress(FileNotFoundError):
                changed_at = max(changed_at, file.stat().st_mtime)
        looked_at, mark = self._marks.get(name, (0.0, None))
        if not mark or changed_at > looked_at - _RECENT_SECONDS or not 0 <= now - looked_at < _RESCAN_SECONDS:
            mark = msgspec.structs.replace(self.ledger_named(name).journal.mark(), name=name)
            self._marks[name] = (now, mark)
        return mark

    def ledger_marks(self) -> list[Mark]:
        return [self.ledger_mark(name) for name in self.ledger_names()]

    def ledger_with_id(self, ledger_id: str) -> Ledger | None:
        if ledger_id not in self._ledgers_by_id:
            self._ledgers_by_id = {mark.outbox: mark.name for mark in self.ledger_marks()}
        name = self._ledgers_by_id.get(ledger_id)
        return self.ledger_named(name) if name else None

    @property
    def services(self) -> tuple[str, ...]:
        return SERVICES if self.settings.central else ("grader",)

    def lock(self, name: str) -> Lock:
        return Lock(self.path / "run" / f"{name}.lock")

    @property
    def fleet_bus(self) -> Address:
        """The bus that the environment or `join` names. Its `url` is empty where the home keeps a private one."""
        return self.settings.bus.with_environment()

    @property
    def private_bus_path(self) -> Path:
        return self.path / "run" / "bus.json"

    def bus_address(self) -> Address | None:
        """The fleet's bus, else this home's private server if it is running."""
        if (address := self.fleet_bus).url:
            return address
        try:
            if self.lock("server").in_use():
                return msgspec.json.decode(self.private_bus_path.read_bytes(), type=Address)
        except FileNotFoundError:
            pass
        return None

    def _load_settings(self) -> Settings:
        path = self.path / "settings.json"
        host, key = os.environ.get("ONRECORD_HOST"), os.environ.get("ONRECORD_KEY")
        with self.lock("settings").held():
            if not path.exists():
                # Two homes on one machine, or two machines of one name, must not pass for one host.
                name = token(host or f"{token(socket.gethostname().partition('.')[0])[:40]}-{secrets.token_hex(3)}")
                self.path.chmod(0o700)
                self.save_settings(Settings(host=name, key=Key(key or secrets.token_hex(32)).secret))
        try:
            settings = msgspec.json.decode(path.read_bytes(), type=Settings)
        except msgspec.DecodeError as error:
            raise StoreError(f"{path}: {error}") from None
        if settings.format > 1:
            raise StoreError(f"{path} was written by a newer onrecord; upgrade onrecord")
        if key and key != settings.key:
            raise BadInput(
                f"ONRECORD_KEY differs from the key that {self.path} was made with; unset it or use a new home"
            )
        if host and token(host) != settings.host:
            raise BadInput(f"ONRECORD_HOST is {host!r}, but {self.path} was made as host {settings.host!r}")
        return settings

    def save_settings(self, settings: Settings) -> None:
        """Store settings for the next `Home` that opens this folder."""
        write_private(self.path / "settings.json", msgspec.json.format(msgspec.json.encode(settings)) + b"\n")
