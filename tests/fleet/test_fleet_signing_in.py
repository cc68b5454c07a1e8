"""TLS, credentials files and the private server's secret, against real servers."""

import asyncio
import base64
import json
import os
import subprocess

import msgspec
import nkeys
import pytest
from fleet_rig import Rig, Server
from running_services import eventually, running
from spine_samples import COUNTING, answer

from onrecord.bus.address import Address
from onrecord.bus.connection import connected
from onrecord.consumers.session import session
from onrecord.rules.errors import BusError


@pytest.fixture
def rig(tmp_path, cli):
    with Rig(tmp_path, cli) as made:
        yield made


def certify(folder, name, *options):
    words = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]
    files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run(["openssl", *words, *files, *options], cwd=folder, check=True, capture_output=True)


def tls_options(folder):
    certify(folder, "ca", "-addext", "keyUsage=critical,keyCertSign")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    for name in ("server", "client"):
        certify(folder, name, "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    return ["--tls-cert", "server.pem", "--tls-key", "server.key", "--tls-ca", "ca.pem"]


def counted_through(rig, central, host):
    host.record([answer()])
    with running(central, COUNTING):
        eventually(lambda: rig.call("central", "table").returncode == 0)
        with running(host, ["grader"]):
            return [row["answers"] for row in rig.json(host.host, "table")]


def test_a_cluster_under_tls_counts_a_hosts_answers(rig):
    """Three generated configurations form a cluster with replicated streams, whose certificate a host checks."""
    rig.init(*tls_options(rig.folder), servers=3)
    ada = rig.add("ada")
    rig.start()
    eventually(lambda: any("JetStream cluster new metadata leader" in each.log.read_text() for each in rig.servers))
    assert counted_through(rig, rig.central, ada) == [1]

    async def replicas():
        async with connected(rig.central.fleet_bus, "test") as bus:
            return len((await bus.js.stream_info("onrecord_grades")).cluster.replicas)

    assert asyncio.run(replicas()) == 2
    certify(rig.folder, "stranger")
    result = rig.call("other", "join", "ada.json", "--tls-ca", "stranger.pem")
    assert result.returncode == 1
    assert "certificate verify failed" in result.stderr


def test_a_host_that_expects_tls_never_signs_in_without_it(rig):
    """A server that offers no TLS is refused, although the password would be accepted."""
    rig.init().start().add("ada")
    result = rig.call("ada", "join", "ada.json", "--url", rig.address("central").url.replace("nats:", "tls:"))
    assert result.returncode == 1
    assert "Nothing was changed" in result.stderr


def test_a_client_certificate_is_kept_and_shown(rig):
    """A server that verifies clients lets in only the host that joined with a certificate."""
    rig.init(*tls_options(rig.folder)).run("central", "fleet", "add", "ada")
    config = rig.central.path / "fleet" / "nats-1.conf"
    config.write_text(config.read_text().replace("tls {", "tls {\nverify: true"))
    rig.start()
    assert rig.call("ada", "join", "ada.json").returncode == 1
    rig.run("ada", "join", "ada.json", "--tls-cert", "client.pem", "--tls-key", "client.key")
    for name in ("client.pem", "client.key", "ca.pem"):
        (rig.folder / name).unlink()

    async def signs_in():
        async with connected(rig.home("ada").fleet_bus, "test") as bus:
            return bus.nc.is_connected

    assert asyncio.run(signs_in())


def new_pair(prefix):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))


def jwt(issuer, subject, **claims):
    def part(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    header = {"typ": "JWT", "alg": "ed25519-nkey"}
    body = {"iat": 1, "iss": issuer.public_key.decode(), "sub": subject.public_key.decode()}
    signed = ".".join(part(json.dumps(each).encode()) for each in (header, body | {"nats": claims | {"version": 2}}))
    return f"{signed}.{part(issuer.sign(signed.encode()))}"


def test_credentials_files_carry_the_same_rights(rig):
    """On a server in operator mode, users made from `fleet users --json` can do their work, and no more."""
    rig.init().run("central", "fleet", "add", "ada")
    operator, system, account = map(new_pair, (nkeys.PREFIX_BYTE_OPERATOR, *[nkeys.PREFIX_BYTE_ACCOUNT] * 2))
    free = dict.fromkeys(("subs", "data", "payload"), -1)
    for user in rig.json("central", "fleet", "users"):
        pair, rights = new_pair(nkeys.PREFIX_BYTE_USER), user["rights"]
        allowed = {"pub": {"allow": rights["publish"]}, "sub": {"allow": rights["subscribe"]}}
        (rig.folder / f"{user['user']}.creds").write_text(
            f"-----BEGIN NATS USER JWT-----\n{jwt(account, pair, type='user', **allowed, **free)}\n"
            f"------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n{pair.seed.decode()}\n"
            "------END USER NKEY SEED------\n"
        )
    storage = dict.fromkeys(("mem_storage", "disk_storage", "streams", "consumer"), -1)
    accounts = {system: free | {"conn": -1}, account: free | storage | {"conn": -1}}
    address = rig.address("central")
    settings = {
        "listen": address.url.removeprefix("nats://"),
        "jetstream": {"store_dir": "store"},
        "operator": jwt(operator, operator, type="operator"),
        "system_account": system.public_key.decode(),
        "resolver": "MEMORY",
        "resolver_preload": {
            each.public_key.decode(): jwt(operator, each, type="account", limits=limits)
            for each, limits in accounts.items()
        },
    }
    (config := rig.folder / "operator.conf").write_text(json.dumps(settings, indent=1))
    server = rig.enter_context(Server(config, int(address.url.rpartition(":")[2]), rig.folder))

    assert rig.call("ada", "join", "ada.json").returncode == 1
    rig.run("ada", "join", "ada.json", "--creds", "host-ada.creds")
    (rig.folder / "host-ada.creds").unlink()
    bus = msgspec.structs.replace(address, password="", credentials=str(rig.folder / "central.creds"))
    rig.central.save_settings(msgspec.structs.replace(rig.central.settings, bus=bus))
    ada = rig.home("ada")
    assert counted_through(rig, rig.home("central"), ada) == [1]
    assert "Violation" not in server.log.read_text()

    async def publish_a_verdict():
        async with connected(ada.fleet_bus, "test") as bus:
            await bus.nc.publish("onrecord.verdicts", b"{}")
            await bus.nc.flush()
            await bus.nc.flush()
            return bus.last_error

    assert "permissions violation" in asyncio.run(publish_a_verdict())


async def test_the_private_server_needs_the_homes_secret(home):
    """Another local user, who can find the port but cannot read the home, cannot sign in."""
    async with session(home) as opened:
        address = (await opened.bus()).address
        assert address.url.startswith("nats://127.0.0.1:")
        for stranger in (Address(url=address.url), msgspec.structs.replace(address, password="guess")):
            with pytest.raises(BusError, match=r"(?i)authorization"):
                async with connected(stranger, "test"):
                    pass
        for path in (home.path, home.private_bus_path, home.path / "nats" / "server.conf"):
            assert path.stat().st_mode & 0o077 == 0
