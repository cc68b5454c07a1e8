"""Making a fleet, joining it, and retiring a host."""

import json

import pytest
from fleet_rig import Rig
from running_services import eventually, running
from spine_samples import COUNTING, answer, settled

from onrecord.store.hosts import Hosts


@pytest.fixture
def rig(tmp_path, cli):
    with Rig(tmp_path, cli) as made:
        yield made


def test_a_host_gets_the_fleets_key_and_its_own_sign_in(rig):
    """Secrets go to files that only their owner can read, and never to the terminal."""
    rig.init()
    printed = rig.run("central", "fleet", "add", "ada") + rig.run("ada", "join", "ada.json", "--offline")
    printed += rig.run("central", "fleet", "users", "--json")
    ada = rig.home("ada")
    assert (ada.host, ada.key.id, ada.services, ada.fleet_bus.user) == (
        "ada",
        rig.central.key.id,
        ("grader",),
        "host-ada",
    )
    assert ada.key.secret not in printed
    assert ada.fleet_bus.password not in printed
    for name in (
        "ada.json",
        "ada.citizen.json",
        "ada/settings.json",
        "central/fleet.json",
        "central/fleet/nats-1.conf",
    ):
        assert (rig.folder / name).stat().st_mode & 0o077 == 0, name


def test_setting_up_again_keeps_passwords_and_trust(rig):
    """Only a revoked host gets a new password."""
    rig.init().add("ada", "--trusted")
    password = rig.address("host", "ada").password
    rig.run("central", "fleet", "init", "localhost:4999")
    rig.run("central", "fleet", "add", "ada")
    invitation = json.loads((rig.folder / "ada.json").read_text())
    assert (invitation["bus"]["url"], invitation["bus"]["password"], invitation["trusted"]) == (
        "nats://localhost:4999",
        password,
        True,
    )
    rig.run("central", "fleet", "add", "ada", "--untrusted")
    assert "ada" not in (rig.central.path / "trusted.json").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fleet", "init", "bus.example:4222"], "Passwords would cross the network"),
        (["fleet", "init", "tls://127.0.0.1"], "TLS needs both"),
        (["fleet", "init", "127.0.0.1:1,127.0.0.1:2"], "three or more"),
        (["fleet", "init", "127.0.0.1:port"], "HOST:PORT"),
        (["fleet", "init", "nats://user:secret@127.0.0.1"], "HOST:PORT"),
        (["fleet", "add", "a.b"], "a host's name is"),
        (["fleet", "add", "*"], "a host's name is"),
        (["fleet", "add", "_fleet"], "a host's name is"),
        (["fleet", "add", "central"], "own name"),
        (["fleet", "retire", "typo"], "no host is named 'typo'"),
        (["join", "ada.json"], "is the fleet's central home"),
        (["join", "central/fleet.json"], "is not an invitation"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(rig, words, message):
    """No name can put a wildcard into a user's rights."""
    rig.init().run("central", "fleet", "add", "ada")
    before = (rig.central.path / "fleet.json").read_text()
    result = rig.call("central", *words)
    assert result.returncode in (1, 2)
    assert message in result.stderr
    assert "secret" not in result.stderr
    assert (rig.central.path / "fleet.json").read_text() == before


def test_a_home_with_answers_keeps_its_name_and_key(rig):
    """It can take new credentials, but not become another host or hash with another key."""
    rig.init().add("ada").record([answer()])
    rig.run("central", "fleet", "add", "bob")
    rig.run("other", "fleet", "init", "127.0.0.1")
    rig.run("other", "fleet", "add", "ada", "--out", "elsewhere")
    before = (rig.folder / "ada" / "settings.json").read_text()
    assert "its host name cannot change" in rig.call("ada", "join", "bob.json", "--offline").stderr
    assert "its hash key cannot change" in rig.call("ada", "join", "elsewhere/ada.json", "--offline").stderr
    assert (rig.folder / "ada" / "settings.json").read_text() == before
    (rig.folder / "windows.json").write_text((rig.folder / "ada.json").read_text(), encoding="utf-16", newline="\r\n")
    rig.run("ada", "join", "windows.json", "--offline")


def test_a_host_with_another_key_holds_the_gate_until_it_is_retired(rig):
    """Restoring the host brings the hold back."""
    rig.init().start().add("ada")
    invitation = json.loads((rig.folder / "ada.json").read_text())
    (rig.folder / "ada.json").write_text(json.dumps(invitation | {"key": "another key, just as long"}))
    rig.run("ada", "join", "ada.json")

    def problems():
        return [(problem.host, problem.code) for problem in Hosts(rig.central).problems()]

    with running(rig.central, COUNTING):
        settled(rig.central)
        with running(rig.home("ada"), ["grader"]):
            eventually(lambda: problems() == [("ada", "other_key")])
            assert "may not decide" in rig.call("ada", "fleet", "retire", "ada").stderr
            rig.run("central", "fleet", "retire", "ada")
            assert problems() == []
            rig.run("central", "fleet", "restore", "ada")
            assert problems() == [("ada", "other_key")]
