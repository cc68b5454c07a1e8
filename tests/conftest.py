"""Fixtures for every test: a clean environment, a scratch home, a real nats-server, and the command."""

import logging
import os
import subprocess
import sys
from contextlib import chdir

import pytest
from click.testing import CliRunner
from nats_servers import LocalServer, container_server, docker_is_running

from onrecord.cli.main import onrecord
from onrecord.consumers.logs import configure_logs
from onrecord.rules.errors import Exit, OnrecordError
from onrecord.store.home import Home


@pytest.fixture(autouse=True)
def clean_environment(tmp_path, monkeypatch):
    """No test can reach the developer's own home or bus."""
    for name in list(os.environ):
        if name.startswith(("NATS_", "ONRECORD_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ONRECORD_HOME", str(tmp_path / "home"))
    # Left unset, a service's thread would log into the output of the command under test.
    configure_logs(logging.WARNING)


@pytest.fixture
def home():
    """The home that commands use in this test."""
    with Home() as opened:
        yield opened


@pytest.fixture
def local_server(tmp_path, monkeypatch):
    """A nats-server process on a fixed port and store, which a test may kill and start again. Sets NATS_URL."""
    with LocalServer(tmp_path / "server") as server:
        monkeypatch.setenv("NATS_URL", server.url)
        yield server


@pytest.fixture
def nats_url(request, monkeypatch):
    """A JetStream server: a container where there is a Docker engine, else a local process. Sets NATS_URL."""
    if not docker_is_running():
        yield request.getfixturevalue("local_server").url
        return
    with container_server() as url:
        monkeypatch.setenv("NATS_URL", url)
        yield url


@pytest.fixture
def services(home, nats_url):
    """The grader, aggregator and gate of `home`, running in this process."""
    from running_services import running

    with running(home):
        yield home


@pytest.fixture
def cli(tmp_path):
    """Run `onrecord` in this process, from the test's folder. Gives `returncode`, `stdout` and `stderr`."""

    def call(*arguments, input=None):
        with chdir(tmp_path):
            result = CliRunner().invoke(onrecord, [str(argument) for argument in arguments], input=input)
        code, stderr, error = result.exit_code, result.stderr, result.exception
        if isinstance(error, OnrecordError | OSError):
            code, stderr = getattr(error, "exit_code", Exit.ERROR), f"{stderr}onrecord: {error}\n"
        elif error and not isinstance(error, SystemExit):
            raise error
        return subprocess.CompletedProcess(arguments, code, result.stdout, stderr)

    return call


@pytest.fixture
def command(tmp_path):
    """Run `onrecord` as a process of its own, from the test's folder."""

    def call(*arguments, **options):
        words = [sys.executable, "-m", "onrecord.cli", *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False, **options)

    return call
