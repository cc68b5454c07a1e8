"""A fleet on loopback, made by the commands that an operator would use."""

import asyncio
import json
import os
import signal
import socket
import subprocess
from contextlib import ExitStack, closing, suppress
from sqlite3 import connect
from unittest import mock

from nats_servers import free_port
from running_services import eventually

from onrecord.consumers.server import find_server
from onrecord.store.fleet import require_fleet
from onrecord.store.home import Home

# Mending waits for these, so shorter ones keep the tests quick.
_PAUSES = (
    "consumers.grader.HEARTBEAT_SECONDS",
    "consumers.aggregator._PROVISION_SECONDS",
    "bus.consume._IDLE_SECONDS",
    "bus.consume._CHECK_SECONDS",
)


class Server:
    """A nats-server that reads nothing but its configuration file."""

    def __init__(self, config, port, folder):
        self.port, self.log = port, folder / f"{config.stem}.log"
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([find_server(), "-c", config], cwd=folder, stdout=log, stderr=log)

    def __enter__(self):
        eventually(self._listens)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            return True

    def reload(self):
        done = self.log.read_text().count("Reloaded server configuration")
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: self.log.read_text().count("Reloaded server configuration") > done)


class Rig(ExitStack):
    """Homes are folders named after their hosts. `cli` is the fixture of that name."""

    def __init__(self, folder, cli):
        super().__init__()
        self.folder, self._cli, self.servers = folder, cli, []
        for name in _PAUSES:
            self.enter_context(mock.patch(f"onrecord.{name}", 0.3))

    def call(self, home, *words, **environment):
        with mock.patch.dict(os.environ, ONRECORD_HOME=str(self.folder / home), **environment):
            return self._cli(*words)

    def run(self, home, *words, **environment):
        result = self.call(home, *words, **environment)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def json(self, home, *words):
        return json.loads(self.run(home, *words, "--json"))

    def home(self, name):
        return self.enter_context(Home(self.folder / name))

    def init(self, *options, servers=1):
        addresses = [f"127.0.0.1:{free_port()}" for _ in range(servers)]
        self.run("central", "fleet", "init", *addresses, *options, ONRECORD_HOST="central")
        self.central = self.home("central")
        return self

    def start(self):
        fleet = require_fleet(self.central)
        for config, server in zip(fleet.configs(self.central), fleet.network.servers, strict=True):
            self.servers.append(self.enter_context(Server(config, server.port, self.folder)))
        return self

    def add(self, name, *options):
        self.run("central", "fleet", "add", name, *options)
        for server in self.servers:
            server.reload()
        self.run(name, "join", f"{name}.json", *([] if self.servers else ["--offline"]))
        return self.home(name)

    def address(self, role, host=""):
        return require_fleet(self.central).address(role, host)


def tamper(path, script):
    """Change a database as someone with the file but without onrecord would."""
    with closing(connect(path, isolation_level=None)) as connection:
        for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            connection.execute(f"DROP TRIGGER {name}")
        connection.executescript(script)


def files_holding(folder, text):
    """Another process reads them, since closing a live database's file would drop this one's locks on it."""
    found = subprocess.run(["grep", "-rlaF", text, folder], capture_output=True, text=True, check=False)
    return sorted(os.path.relpath(line, folder) for line in found.stdout.splitlines())


async def until(check):
    return await asyncio.to_thread(eventually, check)
