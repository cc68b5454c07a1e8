"""The second half of a cycle: gather what the gate needs on a registered candidate."""

from collections import Counter

from ...bus.gate_messages import Outcome
from ...consumers.standing import Gate
from ...probes.harness import Plan, run_probe
from ...probes.regrade.model_grader import label_by_model
from ...probes.regrade.packing import Selection, make_pack
from ...probes.regrade.report import report
from ...probes.scoring import grade_run
from ...probes.sets import ProbeSet
from ...producers.colony import read_outcomes
from ...producers.files.rows import BadRow
from ...producers.paths import Kannaka, ServePath
from ...producers.shadow import Target, check_weights
from ...store.cycles import Cycle
from ...store.outcomes import OutcomeBook
from ...store.probe_runs import ProbeRuns
from ...store.rulers import ruler_in_force
from ...store.scores import Scores
from ...store.verdicts import Case
from .desk import Desk, Waiting
from .sources import probe_files

# Temperatures, and samples at each.
_Setting = tuple[tuple[float | None, ...], int]


async def standing(desk: Desk, cycle: Cycle) -> Case:
    """What the gate would say now. It is neither stored nor published."""
    await desk.settle()
    return Gate(desk.home).case(cycle.build)


def take_colony_files(desk: Desk) -> None:
    for name in desk.config.colony.files:
        if not (path := desk.folder / name).exists():
            continue
        rows = list(read_outcomes(path))
        receipt = OutcomeBook(desk.facts).add((row for row in rows if isinstance(row, Outcome)), "file")
        if receipt.new:
            desk.say(f"Took in {receipt.new:,} colony outcomes from {name}.")
        if bad := [row for row in rows if isinstance(row, BadRow)]:
            desk.say(f"{len(bad):,} rows of {name} could not be read, the first being {bad[0]}.")


async def probe(desk: Desk, cycle: Cycle) -> None:
    """Make the runs that the gate lacks, and no others. The serving build is run as the candidate was."""
    _score_by_ruler_in_force(desk)
    case = await standing(desk, cycle)
    if "probes" not in case.policy.evaluators:
        return
    files, settings = probe_files(desk), desk.config.probes
    if path := desk.candidate_path(cycle.tag):
        for each in case.evidence.probes:
            missing = case.policy.probes.runs - len(each.candidate_runs)
            for _ in range(missing if each.hash in files else 0):
                setting = settings.temperatures, settings.samples
                await _run(desk, each.name, files[each.hash or ""], path, cycle.tag, cycle.build, setting)

    case, tag = await standing(desk, cycle), desk.serving_tag()
    ran: dict[str, _Setting] = {score.run: (score.temperatures, score.samples) for *_, score in Scores(desk.home).all()}
    if tag and (path := desk.config.serving.path(tag, desk.folder)):
        for each in case.evidence.probes:
            missing = Counter(ran[run] for run in each.candidate_runs) - Counter(ran[run] for run in each.serving_runs)
            for setting in missing.elements() if each.hash in files else ():
                await _run(desk, each.name, files[each.hash or ""], path, tag, desk.required_serving(), setting)


def _score_by_ruler_in_force(desk: Desk) -> None:
    """After a change of ruler the stored answers are graded again, which spares asking for them again."""
    runs, ruler = ProbeRuns(desk.home), ruler_in_force(desk.facts).id
    for run in runs.all():
        if (score := runs.score(run.id)) and score.ruler != ruler and len(runs.samples(run.id)) == run.slots:
            grade_run(desk.home, run)


async def _run(
    desk: Desk, name: str, probe_set: ProbeSet, path: ServePath, tag: str, build: str, setting: _Setting
) -> None:
    digest, _, wrapper = build.partition("+")
    # Only a build's first runs count, so none may be made on other weights.
    await check_weights(desk.home, path, Target(tag, digest, wrapper))
    temperatures = () if isinstance(path, Kannaka) else tuple(each for each in setting[0] if each is not None)
    plan = Plan(path=path, tag=tag, digest=digest, wrapper=wrapper, temperatures=temperatures, samples=setting[1])
    desk.say(f"Probing {tag} on {name}.")
    await run_probe(desk.home, probe_set, plan, concurrency=desk.config.probes.concurrency)


def require_shadowed_days(case: Case) -> None:
    days, empty = case.policy.traffic.days, case.evidence.traffic.empty_days
    if case.evidence.obstacles:
        raise Waiting(" ".join(finding.message for finding in case.evidence.obstacles))
    if "traffic" in case.policy.evaluators and (empty or not case.evidence.traffic.cells):
        shadowed = days - len(empty) if case.evidence.traffic.cells else 0
        raise Waiting(
            f"The candidate has shadowed {shadowed} of the last {days} closed UTC days, and needs all of them. "
            "Keep `onrecord shadow` running on each host."
        )


async def regrade(desk: Desk, cycle: Cycle, case: Case) -> None:
    """Make a pack the first time, and later where the gate wants more regrades; then see it labelled."""
    wanted = case.verdict.needs.regrades if case.verdict.needs else 0
    more = bool(wanted) or "probe_samples_undecided" in case.verdict.reasons
    if not cycle.packs or (more and not _unlabelled(desk, cycle.packs[-1])):
        if desk.config.commands.regrade:
            await desk.command("regrade", cycle)
        builds, prompts = (cycle.build, desk.required_serving()), max(desk.config.regrade.prompts, wanted)
        selection = Selection(prompts=prompts, days=case.policy.traffic.days, open_day=False, builds=builds)
        if pack := make_pack(desk.home, selection):
            cycle = desk.cycles.save(cycle, packs=(*cycle.packs, pack.id))
            desk.say(f"Made regrade pack {pack.id}, of {pack.tasks:,} items.")
    if cycle.packs:
        await _label(desk, cycle.packs[-1])


async def _label(desk: Desk, pack: str) -> None:
    failures = []
    for grader in desk.config.regrade.graders:
        failures += await label_by_model(
            desk.home,
            pack,
            grader.endpoint,
            name=grader.name,
            allow_remote=grader.allow_remote,
            concurrency=grader.concurrency,
        )
    if failures:
        desk.say(f"A model grader gave no label {len(failures):,} times: {failures[-1]}.")
    if (left := _unlabelled(desk, pack)) and desk.config.regrade.wait:
        raise Waiting(
            f"Regrade pack {pack} has {left:,} items that two graders have yet to label. Use `onrecord regrade label "
            "--grader NAME`, and run `onrecord weekly` again that day: at midnight UTC the gate's window moves on."
        )


def _unlabelled(desk: Desk, pack: str) -> int:
    return report(desk.home, pack).packs[0].unlabelled
