"""What each role can and cannot do under the generated configuration, on a real server."""

import asyncio
import json

import msgspec
import pytest
from fleet_rig import Rig, until
from nats.js.errors import NotFoundError
from running_services import eventually, running
from spine_samples import answer, settled

from onrecord.bus.address import Address
from onrecord.bus.connection import connected
from onrecord.bus.facts import HostRetired, RulerRegistered
from onrecord.bus.gate_messages import GateQuery, Outcome, OutcomeReceipt, OutcomeReport, Verdict
from onrecord.bus.messages import Batch
from onrecord.bus.provision import ensure_consumer, provision
from onrecord.producers.relay import flush_home
from onrecord.rules.builds import Pin
from onrecord.rules.errors import BusError
from onrecord.store.builds import name_serving, serving_build
from onrecord.store.counts import Counts
from onrecord.store.facts import Facts, Registry
from onrecord.store.grades import Grades
from onrecord.store.hosts import Hosts

ADA, ADA_CITIZEN, ASKER, COLONY = ("host", "ada"), ("citizen", "ada"), ("asker",), ("colony",)
RESULTS = ["onrecord.verdicts", "onrecord.tables.2027-01-01", "onrecord.facts._fleet", "onrecord.probes.v1"]
AS_BOB = [
    "onrecord.answers.bob.c",
    *(f"onrecord.{topic}.bob" for topic in ("grades", "facts", "hosts", "replay", "audit.counts", "audit.marks")),
    "$JS.ACK.onrecord_answers.grader-bob.1.1.1.1.0",
    *(f"$JS.API.CONSUMER.{verb}.onrecord_answers.grader-bob" for verb in ("MSG.NEXT", "DELETE")),
]
READING_SCORES = [
    *(f"$JS.API.{verb}.onrecord_probes" for verb in ("STREAM.MSG.GET", "DIRECT.GET", "STREAM.SNAPSHOT", "STREAM.INFO")),
    "$JS.API.CONSUMER.CREATE.onrecord_probes",
    "$JS.API.CONSUMER.CREATE.onrecord_probes.grader-ada.onrecord.probes.v1",
    "$JS.API.CONSUMER.DURABLE.CREATE.onrecord_probes.mine",
    "$JS.API.CONSUMER.MSG.NEXT.onrecord_probes.aggregator",
    "$JS.API.STREAM.CREATE.mirror",
]
MANAGING = [
    *(f"$JS.API.STREAM.{verb}.onrecord_answers" for verb in ("CREATE", "UPDATE", "PURGE", "DELETE", "MSG.DELETE")),
    "$JS.API.CONSUMER.CREATE.onrecord_answers.grader-ada",
    "$JS.API.CONSUMER.CREATE.onrecord_answers.grader-ada.onrecord.answers.bob.*",
    "$JS.API.CONSUMER.CREATE.onrecord_facts.facts-ada.onrecord.facts.bob",
]
NOBODY_PUBLISHES = [*RESULTS, *AS_BOB, *READING_SCORES, *MANAGING, "_INBOX.host-bob.x"]
NOBODY_HEARS = [">", "onrecord.>", "onrecord.probes.*", "onrecord.grades.*", "onrecord.gate.query", "_INBOX.>"]
NOBODY_HEARS += ["_INBOX.central.>", "_INBOX.host-bob.>", "onrecord.tables.*", "onrecord.replay.bob", "$JS.EVENT.>"]
OWN_HOST = ["onrecord.grades.ada", "onrecord.facts.ada", "onrecord.hosts.ada", "onrecord.table.query"]
OUTCOMES = ["onrecord.outcomes", "GRID.one.verdict"]


@pytest.fixture
def rig(tmp_path, cli):
    with Rig(tmp_path, cli) as made:
        made.init()
        made.ada, made.bob = made.add("ada"), made.add("bob", "--trusted")
        yield made.start()


async def refused(address, publish=(), subscribe=()):
    """The subjects that the server turns down. It answers in order, so a flush follows each refusal."""
    found = []
    async with connected(address, "test") as bus:
        for subject in [*publish, *subscribe]:
            bus.last_error = ""
            await (bus.nc.publish(subject, b"{}") if subject in publish else bus.nc.subscribe(subject))
            await bus.nc.flush()
            await bus.nc.flush()
            if "permissions violation" in bus.last_error:
                found.append(subject)
    return found


async def test_each_role_is_refused_all_but_its_own_subjects(rig):
    """No citizen, host, asker or colony can publish a result, read probe scores, pose as a host or manage a stream."""
    for user, own, others in [
        (ADA_CITIZEN, ["onrecord.answers.ada.c"], [*OWN_HOST, *OUTCOMES, "onrecord.gate.query"]),
        (ADA, ["onrecord.answers.ada.c", "onrecord.gate.query", *OWN_HOST], OUTCOMES),
        (ASKER, ["onrecord.gate.query"], [*OWN_HOST, *OUTCOMES, "onrecord.progress.query"]),
        (COLONY, OUTCOMES, [*OWN_HOST, "onrecord.gate.query"]),
    ]:
        address, denied = rig.address(*user), [*NOBODY_PUBLISHES, *others]
        assert await refused(address, publish=[*own, *denied]) == denied, user
        assert await refused(address, subscribe=[f"_INBOX.{address.user}.x", *NOBODY_HEARS]) == NOBODY_HEARS, user
    bob = rig.address("host", "bob")
    assert await refused(bob, publish=["onrecord.probes.v1", *READING_SCORES]) == READING_SCORES
    assert await refused(bob, subscribe=["onrecord.probes.*"]) == ["onrecord.probes.*"]


async def test_strangers_and_revoked_hosts_cannot_sign_in(rig):
    """Signing in takes the user's own, current password."""
    ada = rig.address(*ADA)
    async with connected(ada, "test") as bus:
        assert bus.nc.is_connected
        await asyncio.to_thread(rig.run, "central", "fleet", "retire", "ada", "--revoke")
        await asyncio.to_thread(rig.servers[0].reload)
        await until(lambda: not bus.nc.is_connected)
    for address in (ada, Address(url=ada.url), msgspec.structs.replace(ada, user="central")):
        with pytest.raises(BusError, match=r"(?i)authorization"):
            async with connected(address, "test"):
                pass


async def test_a_host_cannot_widen_its_durable(rig):
    """The server refuses a filter other than the one that the host's rights name."""
    async with connected(rig.address("central"), "test") as bus:
        await provision(bus)
    async with connected(rig.address(*ADA), "test") as bus:
        subject = "$JS.API.CONSUMER.CREATE.onrecord_answers.grader-ada.onrecord.answers.ada.*"
        for wanted in ("onrecord.answers.bob.*", ""):
            config = {"durable_name": "grader-ada", "ack_policy": "explicit", "filter_subject": wanted}
            reply = await bus.nc.request(
                subject, json.dumps({"stream_name": "onrecord_answers", "config": config}).encode()
            )
            assert "error" in json.loads(reply.data)
        await ensure_consumer(bus, "answers", "grader-ada", "answers.ada.*")


def test_the_services_work_under_their_rights_and_outlive_their_streams(rig):
    """Answers of a host and of a citizen apart from it are counted, also once every stream was deleted."""
    rig.run("citizen", "join", "ada.citizen.json")
    (rig.folder / "citizen" / "ledgers").rmdir()
    (rig.folder / "citizen" / "ledgers").symlink_to(rig.ada.path / "ledgers")
    citizen = rig.home("citizen")

    async def announce():
        async with connected(citizen.fleet_bus, "test") as bus:
            return await flush_home(citizen, bus)

    async def delete_streams():
        async with connected(rig.address("central"), "test") as bus:
            for stream in ("answers", "grades", "facts", "probes", "results"):
                await bus.js.delete_stream(f"onrecord_{stream}")

    async def has_durables():
        async with connected(rig.address(*ADA), "test") as bus:
            try:
                await bus.js.consumer_info("onrecord_answers", "grader-ada")
                return await bus.js.consumer_info("onrecord_facts", "facts-ada")
            except NotFoundError:
                return None

    with running(rig.central):
        settled(rig.central)
        citizen.record([answer(0)])
        assert asyncio.run(announce()) == 1
        with running(rig.ada, ["grader"]):
            rig.ada.record([answer(1, days_ago=1)])
            assert [row["answers"] for row in rig.json("ada", "table")] == [1, 1]
            assert rig.json("ada", "verify")["counted"] == 2
            assert rig.call("ada", "gate", "m2").returncode == 5
            assert "Violation" not in rig.servers[0].log.read_text()
            asyncio.run(delete_streams())
            rig.ada.record([answer(2)])
            eventually(lambda: asyncio.run(has_durables()))
            assert [row["answers"] for row in rig.json("ada", "table")] == [1, 2]


def test_an_asker_learns_only_the_verdict(rig):
    """The command works with an asker's sign-in alone, and the reply has no field but a verdict's."""
    sign_in = dict(line.split("=", 1) for line in rig.run("central", "fleet", "env", "asker").splitlines())

    async def converse():
        async with connected(rig.address(*COLONY), "test") as bus:
            report = OutcomeReport((Outcome("o1", True, digest="d"),))
            assert (await bus.ask("outcomes", report, OutcomeReceipt)).new == 1
        async with connected(rig.address(*ASKER), "test") as bus:
            heard = await bus.nc.subscribe("onrecord.verdicts")
            # The gate may publish verdicts and the asker may not, so it must not reply there.
            what_if = msgspec.json.encode(GateQuery("m3", "m4"))
            await bus.nc.publish("onrecord.gate.query", what_if, reply="onrecord.verdicts")
            reply = await bus.nc.request("onrecord.gate.query", msgspec.json.encode(GateQuery("m5")), 30)
            return json.loads(reply.data), json.loads((await heard.next_msg(30)).data)

    with running(rig.central):
        settled(rig.central)
        result = rig.call("asker", "gate", "m2", "--wait", "2", **sign_in)
        assert (result.returncode, result.stderr) == (5, "")
        reply, first_heard = asyncio.run(converse())
    assert set(reply) == set(Verdict.__struct_fields__)
    assert first_heard == reply


def test_only_trusted_hosts_decide_for_the_fleet(rig):
    """A host's command is refused, and so is its fact at the central home if it edits its own list."""
    result = rig.call("ada", "builds", "serve", "sha256:" + "a" * 64)
    assert result.returncode == 1
    assert "fleet add ada --trusted" in result.stderr
    name_serving(Facts(rig.bob), "bobs")
    (rig.ada.path / "trusted.json").unlink()
    name_serving(Facts(rig.ada), "adas")
    Facts(rig.ada).state(
        HostRetired("bob"), RulerRegistered("r", "h", chosen=True), Pin("m", "d"), Pin("m", "d", "bob")
    )
    Facts(rig.ada).state(Pin("m", "own", "ada"))
    with running(rig.central, ["aggregator"]):
        for home in (rig.bob, rig.ada):
            settled(home)
    registry = Registry(rig.central)
    assert serving_build(registry) == "bobs"
    assert registry.of(Pin) == [Pin("m", "own", "ada")]
    assert registry.of(HostRetired) == registry.of(RulerRegistered) == []


def test_a_host_cannot_pose_as_another_in_what_it_sends(rig):
    """Neither another name in a message, nor a stream's delivery to a forbidden subject, passes for that host."""
    rig.ada.record([answer()])
    poison = Counts(rig.central).receipts

    async def pose():
        ((_, _, _, event),) = Grades(rig.ada).journal.between(1, 1)
        grades = msgspec.json.encode(Batch(host="bob", outbox="x", first=1, chain="", events=[msgspec.Raw(event)]))
        (ada,) = Hosts(rig.central).states()
        beat = msgspec.json.encode(msgspec.structs.replace(ada.heartbeat, host="bob"))
        async with connected(rig.address(*ADA), "test") as bus:
            await bus.nc.publish("onrecord.hosts.ada", beat)
            await bus.js.publish("onrecord.grades.ada", grades)
            await bus.js.delete_consumer("onrecord_answers", "grader-ada")
            await ensure_consumer(bus, "answers", "grader-ada", "answers.ada.*")
            pull = "$JS.API.CONSUMER.MSG.NEXT.onrecord_answers.grader-ada"
            await bus.nc.publish(pull, b"1", (await bus.nc.subscribe(bus.nc.new_inbox())).subject)
            for body, target in ((beat, "onrecord.hosts.bob"), (grades, "onrecord.grades.bob")):
                await bus.js.publish("onrecord.answers.ada.bob", body)
                await bus.nc.publish(pull, b"1", target)
            # A genuine event behind the others shows when all have been dealt with.
            last = Batch(host="ada", outbox="last", first=1, chain="", events=[msgspec.Raw(event)])
            await asyncio.sleep(0.2)
            await bus.js.publish("onrecord.grades.ada", msgspec.json.encode(last))
            await until(lambda: not poison.missing("last", 1))

    with running(rig.central, ["aggregator"]):
        settled(rig.central)
        with running(rig.ada, ["grader"]):
            settled(rig.ada)
        asyncio.run(pose())
    assert [state.host for state in Hosts(rig.central).states()] == ["ada"]
    assert ("wrong_host",) in poison.db.rows("SELECT reason FROM poison")
    assert poison.missing("x", 1)
