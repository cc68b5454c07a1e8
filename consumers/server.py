"""The home's private nats-server: on loopback, on a port and with a password that only the home's owner can read."""

import asyncio
import os
import secrets
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import msgspec
import structlog

from ..bus.address import Address
from ..rules.errors import BusError
from ..store.home import Home, write_private
from ..store.locks import Lock

# Debian puts the server in sbin, which an ordinary user's PATH leaves out.
_ALSO_SEARCHED = ("/usr/sbin", "/usr/local/sbin", "/opt/homebrew/bin")
# The server ends when our end of its standard input closes, so it cannot outlive even a killed parent.
_TETHER = 'exec 3<&0; (read _ <&3; kill $$) 2>/dev/null & exec "$@"'
_START_SECONDS = 60
_USER = "home"

log = structlog.get_logger()


def find_server() -> str:
    if program := shutil.which("nats-server", path=os.pathsep.join([os.environ.get("PATH", ""), *_ALSO_SEARCHED])):
        return program
    raise BusError(
        "nats-server is not installed. Get it with `apt-get install nats-server` or `brew install nats-server`,"
        " or set NATS_URL to a server that runs with JetStream"
    )


async def serve_private_bus(home: Home, lock: Lock) -> None:
    """Run the server until cancelled. It shares `lock`, so that no second one can open its store while it lives."""
    folder = home.path / "nats"
    folder.mkdir(mode=0o700, exist_ok=True)
    home.private_bus_path.unlink(missing_ok=True)
    for stale in folder.glob("*.ports"):
        stale.unlink()
    password = f"p{secrets.token_hex(24)}"
    settings = {
        "listen": "127.0.0.1:-1",
        "ports_file_dir": ".",
        "jetstream": {"store_dir": "."},
        "authorization": {"user": _USER, "password": password},
    }
    write_private(folder / "server.conf", msgspec.json.format(msgspec.json.encode(settings)))
    with (folder / "server.log").open("wb") as output:
        server = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _TETHER, "sh", find_server(), "-c", "server.conf"),
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[lock.descriptor] if lock.descriptor is not None else [],
            start_new_session=True,
        )
    try:
        url = await _listening_at(folder, server)
        address = Address(url=url, user=_USER, password=password, prefix=home.fleet_bus.prefix)
        write_private(home.private_bus_path, msgspec.json.encode(address))
        log.info("private_bus_ready", url=url)
        await server.wait()
        raise BusError(f"nats-server ended; see {folder / 'server.log'}")
    finally:
        home.private_bus_path.unlink(missing_ok=True)
        if server.stdin:
            server.stdin.close()
        try:
            await asyncio.wait_for(server.wait(), 5)
        except TimeoutError:
            server.kill()


async def _listening_at(folder: Path, server: asyncio.subprocess.Process) -> str:
    for _ in range(_START_SECONDS * 200):
        if server.returncode is not None:
            break
        for ports in folder.glob("*.ports"):
            with suppress(msgspec.DecodeError):  # It is still being written.
                return msgspec.json.decode(ports.read_bytes())["nats"][0]
        await asyncio.sleep(0.005)
    raise BusError(f"nats-server did not start; see {folder / 'server.log'}")
