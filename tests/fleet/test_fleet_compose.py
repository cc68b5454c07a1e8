"""The files in compose/, checked as far as is possible without a container engine or systemd."""

import configparser
import os
import re
import shlex
import subprocess
import tomllib

import write_nats_example
import yaml
from fleet_rig import Rig

from onrecord.cli.main import onrecord
from onrecord.consumers.server import find_server
from onrecord.store.home import SERVICES

COMPOSE = write_nats_example.PATH.parent


def check_config(path, **environment):
    words = [find_server(), "-t", "-c", path]
    return subprocess.run(words, env=os.environ | environment, capture_output=True, check=False).returncode


def check_words(words):
    onrecord.get_command(None, words[0]).make_context(words[0], words[1:])


def test_the_shipped_configuration_is_the_generated_one():
    """It has no password of its own, so no server can start with a known one."""
    text = write_nats_example.PATH.read_text()
    assert text == write_nats_example.example(), "run tests/fleet/write_nats_example.py"
    assert check_config(write_nats_example.PATH) != 0
    assert check_config(write_nats_example.PATH, **dict.fromkeys(re.findall(r"\$(\w+_PASSWORD)", text), "pw")) == 0


def test_the_compose_files_commands_fit_together(tmp_path, cli):
    """With folders for volumes, the set-up and the host's join run, and each server finds a valid configuration."""
    compose = yaml.safe_load((COMPOSE / "compose.yaml").read_text())
    services, served = compose["services"], []
    with Rig(tmp_path, cli) as rig:
        for name, service in services.items():
            mounts = {target: volume for volume, target, *_ in (each.split(":") for each in service["volumes"])}
            assert set(mounts.values()) <= set(compose["volumes"])
            assert "ports" not in service
            lines = service["command"][0] if "entrypoint" in service else shlex.join(service["command"])
            for target, volume in mounts.items():
                lines = lines.replace(target, str(tmp_path / volume))
            for line in lines.splitlines():
                words = shlex.split(line.removeprefix("exec ").removeprefix("onrecord "))
                if words[0] == "nats-server":
                    assert check_config(words[-1]) == 0
                    assert f"server_name: {name}\n" in (tmp_path / words[-1]).read_text()
                elif words[0] == "serve":
                    check_words(words)
                    served.append((mounts["/var/lib/onrecord"], words[1]))
                else:
                    rig.run(mounts["/var/lib/onrecord"], *words, **service.get("environment", {}))
        edge = rig.home("edge-1")
        assert edge.key.id == rig.home("central").key.id
    assert sorted(served) == sorted([*(("central", name) for name in SERVICES), ("edge-1", "grader")])
    assert edge.fleet_bus.servers == [f"nats://{name}:4222" for name in services if "image" in services[name]]
    assert edge.fleet_bus.replicas == 3


def test_the_image_takes_every_package():
    """A folder left out of the build's context would show only when a container starts."""
    project = tomllib.loads((COMPOSE.parent / "pyproject.toml").read_text())
    needed = {*project["tool"]["setuptools"]["package-dir"].values(), project["project"]["readme"]}
    assert needed <= set(re.findall(r"^!(.+)$", (COMPOSE / "Dockerfile.dockerignore").read_text(), re.MULTILINE))


def test_the_units_run_commands_that_exist():
    """Each unit's arguments parse."""
    for name in ("onrecord.service", "onrecord@.service"):
        unit = configparser.ConfigParser(interpolation=None)
        unit.read(COMPOSE / "systemd" / name)
        _, program, *words = shlex.split(unit["Service"]["ExecStart"].replace("%i", "grader"))
        assert program == "onrecord"
        check_words(words)
