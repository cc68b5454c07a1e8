"""Real servers for tests and benchmarks, on loopback."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from functools import cache

from onrecord.consumers.server import find_server

IMAGE = "nats:2.9.10"


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class LocalServer:
    """`config` is extra text for the server's configuration file."""

    def __init__(self, folder, config="", port=None):
        self.folder, self.port, self.process = folder, port or free_port(), None
        self.url, self.store = f"nats://127.0.0.1:{self.port}", folder / "store"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "server.conf").write_text(config or "# defaults\n")

    def start(self):
        words = ["-js", "-a", "127.0.0.1", "-p", str(self.port), "-sd", self.store, "-c", self.folder / "server.conf"]
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen([find_server(), *words], stdout=log, stderr=log)
        while self.process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
                return self
            time.sleep(0.01)
        raise RuntimeError((self.folder / "server.log").read_text()[-2000:])

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


@cache
def docker_is_running():
    if not shutil.which("docker"):
        return False
    return subprocess.run(["docker", "info"], capture_output=True, check=False).returncode == 0


@contextmanager
def container_server():
    from testcontainers.community.nats import NatsContainer

    with NatsContainer(IMAGE, jetstream=True) as container:
        yield container.nats_uri()
