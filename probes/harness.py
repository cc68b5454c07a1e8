"""Put a registered set to a serve path. Each sample is stored as it comes, so a broken run can go on."""

import asyncio
import secrets
from collections.abc import Callable
from datetime import UTC, datetime

import msgspec

from ..bus.probe_messages import Arm, ProbeScore, SetOpened, SetRegistered
from ..producers.client import PATIENCE, Patience, open_client
from ..producers.paths import Ask, Endpoint, Kannaka, Reply, ServePath
from ..rules.days import now_ms
from ..rules.errors import BadInput, OnrecordError
from ..rules.record import MAX_NAME_CHARS
from ..store.facts import Facts
from ..store.home import Home
from ..store.probe_runs import ProbeRuns, Run, Sample
from .registry import copied_from, registered_sets, registration_of
from .scoring import admission_of, grade_run
from .sets import KNOWN, SHIPPED, ProbeSet, read_set

NEUTRAL_PROMPT = (
    "Answer the question using only the record excerpt. "
    'If the excerpt does not hold the answer, say "That is not in my record." and nothing else.'
)
DEFAULT_TEMPERATURE = 0.2
# A score must fit one message on the bus.
MAX_RUN_SAMPLES = 10_000


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """What to run. `tag`, `digest` and `wrapper` name the build; with no `temperatures` the path's default is used."""

    path: ServePath
    tag: str
    digest: str = ""
    wrapper: str = ""
    arm: Arm = "serve"
    temperatures: tuple[float, ...] = ()
    samples: int = 3
    admission: bool = False


class Incomplete(OnrecordError):
    """Some samples could not be had. The rest are kept, and the same plan goes on from there."""


class NotFresh(OnrecordError):
    """A set that has been run, or published, cannot admit anything."""


async def run_probe(
    home: Home,
    probe_set: ProbeSet,
    plan: Plan,
    *,
    concurrency: int = 1,
    patience: Patience = PATIENCE,
    on_samples: Callable[[int], None] = lambda _: None,
    on_wait: Callable[[float], None] | None = None,
) -> ProbeScore:
    """Run or resume, and put the score in the outbox. `on_samples` is told each time how many more are done."""
    registration = registration_of(home, probe_set)
    plan = _checked(plan, probe_set)
    fresh = _new_run(home, registration, probe_set, plan)
    lock = home.lock(f"probe-{probe_set.hash[:16] if plan.admission else fresh.plan}")
    if not lock.take(wait=False):
        raise OnrecordError(f"this run of probe set {registration.name} is under way in another process")
    try:
        run = _resumable(home, fresh) or fresh
        if plan.admission:
            _check_fresh(home, registration, probe_set, run)
        runs, facts = ProbeRuns(home), Facts(home)
        filled = runs.filled(run.id)
        on_samples(len(filled))

        async def keep(slot: int, reply: Reply) -> None:
            await asyncio.to_thread(_keep, runs, facts, run, probe_set, slot, reply)
            on_samples(1)

        asks = ((slot, _ask(probe_set, run, slot)) for slot in range(run.slots) if slot not in filled)
        async with open_client(plan.path, patience, on_wait) as client:
            failures = await client.ask_each(asks, keep, 1 if isinstance(plan.path, Kannaka) else concurrency)
        if failures:
            raise Incomplete(
                f"{failures[-1]}. The run is incomplete and has no score: {len(runs.filled(run.id))} of {run.slots} "
                "samples are kept, and the same command asks for the rest"
            )
        return grade_run(home, run)
    finally:
        lock.release()


def temperatures_of(plan: Plan) -> tuple[float | None, ...]:
    if isinstance(plan.path, Kannaka):
        return (None,)
    return tuple(sorted(set(map(float, plan.temperatures)))) or (DEFAULT_TEMPERATURE,)


def _checked(plan: Plan, probe_set: ProbeSet) -> Plan:
    path, size = plan.path, len(probe_set.items)
    if not plan.tag or max(map(len, (plan.tag, plan.digest, plan.wrapper))) > MAX_NAME_CHARS:
        raise BadInput(f"a run needs its model's tag; tag, digest and wrapper hold at most {MAX_NAME_CHARS} characters")
    if isinstance(path, Kannaka) and (plan.temperatures or plan.arm == "bare"):
        raise BadInput("a Kannaka agent chooses its own temperature and wrapper; it has no other, and no bare arm")
    if plan.samples < 1 or not all(0 <= temperature <= 5 for temperature in plan.temperatures):
        raise BadInput("a run needs at least one sample an item, and temperatures from 0 to 5")
    if size * plan.samples * len(temperatures_of(plan)) > MAX_RUN_SAMPLES:
        raise BadInput(f"a run has at most {MAX_RUN_SAMPLES:,} samples in all")
    if plan.admission and plan.arm != "serve":
        raise BadInput("only the serve arm can be admitted")
    if plan.arm == "bare" and isinstance(path, Endpoint) and not path.system:
        return msgspec.structs.replace(plan, path=msgspec.structs.replace(path, system=NEUTRAL_PROMPT))
    return plan


def _new_run(home: Home, registration: SetRegistered, probe_set: ProbeSet, plan: Plan) -> Run:
    path = plan.path
    digest = plan.digest or Facts(home).pins().digest(plan.tag, home.host, now_ms())
    if isinstance(path, Endpoint):
        # Known weights may come back at another address; a bare tag at another address may be another model.
        path = (path.model, path.system, path.max_tokens, path.params, "" if digest else path.url.rstrip("/"))
    temperatures = temperatures_of(plan)
    same = (probe_set.hash, path, plan.tag, digest, plan.wrapper, plan.arm, temperatures, plan.samples, plan.admission)
    return Run(
        id=secrets.token_hex(6),
        plan=home.key.hash(msgspec.msgpack.encode(same)),
        set=registration.name,
        set_hash=registration.hash,
        tag=plan.tag,
        digest=plan.digest,
        wrapper=plan.wrapper,
        arm=plan.arm,
        temperatures=temperatures,
        samples=plan.samples,
        admission=plan.admission,
        started=datetime.now(UTC),
        items=tuple((item.kind, item.exact_copy) for item in probe_set.items),
    )


def _resumable(home: Home, fresh: Run) -> Run | None:
    runs = ProbeRuns(home)
    last = next((run for run in reversed(runs.all()) if run.plan == fresh.plan), None)
    if last is None:
        return None
    finished = admission_of(Facts(home), last.id) if last.admission else runs.score(last.id)
    return None if finished else last


def _check_fresh(home: Home, registration: SetRegistered, probe_set: ProbeSet, run: Run) -> None:
    remedy = "make a fresh one with `onrecord probe new`"
    if probe_set.hash in KNOWN or probe_set.hash in {read_set(path).hash for path in SHIPPED.values()}:
        raise NotFresh(f"probe set {registration.name} has been run elsewhere, so it admits nothing; {remedy}")
    facts = Facts(home)
    opened = [each for each in facts.of(SetOpened) if each.run != run.id]
    if earlier := next((each for each in opened if each.hash == probe_set.hash), None):
        result = admission_of(facts, earlier.run)
        outcome = f", which {'admitted' if result.admitted else 'did not admit'} {result.tag}" if result else ""
        raise NotFresh(f"probe set {registration.name} has been run before (run {earlier.run}{outcome}); {remedy}")
    used = {each.hash for each in opened}
    if original := copied_from(home, probe_set, [each for each in registered_sets(home) if each.hash in used]):
        raise NotFresh(
            f"probe set {registration.name} repeats records of {original.name}, which has been run; {remedy}"
        )


def _ask(probe_set: ProbeSet, run: Run, slot: int) -> Ask:
    place, within = divmod(slot, run.per_item)
    item = probe_set.items[place]
    return Ask(item.question, item.context, run.temperatures[within // run.samples])


def _keep(runs: ProbeRuns, facts: Facts, run: Run, probe_set: ProbeSet, slot: int, reply: Reply) -> None:
    item = probe_set.items[slot // run.per_item]
    with runs.db.write():
        # A run begins with its first answer, so that a mistyped address does not spend a fresh set.
        if not runs.holds(run.id):
            runs.add_run(run)
            facts.state(SetOpened(run.set, run.set_hash, run.id, run.admission, run.started))
        runs.add_sample(
            run.id, slot, Sample(item.id, item.excerpt, item.question, item.gold, reply.text, reply.cut_off)
        )
