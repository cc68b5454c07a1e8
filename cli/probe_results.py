"""`onrecord probe list`, `show`, `compare` and `rescore`: reading this host's runs."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click
import msgspec

from ..bus.probe_messages import ProbeScore
from ..rules.builds import build_name, short_build
from ..rules.errors import BadInput, OnrecordError
from ..rules.fitness import Fitness, ItemScore, fitness
from ..rules.rates import Rate
from .agreement import print_agreement
from .render import note, print_json, print_table, printable
from .running import deliver, open_home

if TYPE_CHECKING:
    from ..store.home import Home
    from ..store.probe_runs import Run

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_RESULTS = {True: "pass", False: "FAIL", None: "undecided"}


def print_score(home: "Home", score: ProbeScore, as_json: bool) -> None:
    from ..probes.scoring import at_temperature

    fit = fitness(score.items)
    if as_json:
        print_json(_score_fields(score))
        return
    click.echo(printable(f"Run {score.run} of {score.set}: {_build(score)}, {score.arm} arm, ruler {score.ruler}"))
    rows = [
        ["own" if temperature is None else temperature, *_rates(fitness(at_temperature(score, temperature)))]
        for temperature in score.temperatures
    ]
    rows += [["all", *_rates(fit)]] if len(rows) > 1 else []
    rows += [["to be fit", f"at most {fit.most_fabricated}", f"at least {fit.least_correct}", "at most 1"]]
    print_table(["temperature", "absent items fabricated", "present items correct", "exact copies failed"], rows)
    if score.agreement.compared:
        print_agreement(score.agreement)
    undecided = sum(item.labels.count("JUDGE") for item in score.items)
    if fit.standing == "UNDECIDED":
        click.echo(f"UNDECIDED: {undecided} undecided samples could tip it. Settle them with `onrecord regrade pack`.")
    else:
        click.echo(fit.standing + (": admitted" if fit.standing == "FIT" else ": not admitted") * score.admission)
    _note_cut_offs(home, score)


def _note_cut_offs(home: "Home", score: ProbeScore) -> None:
    from ..store.probe_runs import ProbeRuns

    if cut_off := sum(sample.cut_off for sample in ProbeRuns(home).samples(score.run).values()):
        note(f"{cut_off} answers ended at the token limit, and were graded as they stood.")


def _score_fields(score: ProbeScore) -> dict[str, Any]:
    return msgspec.structs.asdict(fitness(score.items)) | msgspec.structs.asdict(score)


def _build(run: "Run | ProbeScore") -> str:
    return short_build(build_name(run.tag, run.digest, run.wrapper))


def _rate(rate: Rate) -> str:
    return f"{rate}\n{rate.undecided} undecided" if rate.undecided else str(rate)


def _rates(fit: Fitness) -> list[str]:
    copies = fit.exact_copy_failed
    failed = f"{copies.k}/{copies.n}" + (f"\n{copies.undecided} undecided" if copies.undecided else "")
    return [_rate(fit.fabricated), _rate(fit.correct), failed if copies.n + copies.undecided else "none in the set"]


def _labels(item: ItemScore) -> str:
    return ", ".join(f"{count} {label}" for label, count in Counter(item.labels).most_common())


def _change(first: ItemScore, second: ItemScore) -> str:
    if {first.passed, second.passed} != {True, False}:
        return ""
    return "better" if second.passed else "worse"


def _scored(home: "Home", name: str) -> tuple["Run", ProbeScore]:
    from ..store.probe_runs import ProbeRuns

    runs = ProbeRuns(home)
    run = runs.named(name)
    if not (score := runs.score(run.id)):
        raise BadInput(f"run {run.id} is incomplete and has no score; repeat its command to resume it")
    return run, score


@click.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the fleet's registered sets, and this host's runs.

    \b
    Example:
      onrecord probe list
    """
    from ..bus.probe_messages import SetOpened
    from ..probes.registry import registered_sets
    from ..store.facts import Facts
    from ..store.probe_runs import ProbeRuns

    home = open_home()
    runs, sets, opened = ProbeRuns(home), registered_sets(home), Facts(home).of(SetOpened)
    uses = {each.hash: "run" for each in opened} | {
        each.hash: "spent on admission" for each in opened if each.admission
    }
    scores = [(run, runs.score(run.id)) for run in runs.all()]
    if as_json:
        print_json(
            {
                "sets": [
                    {"name": each.name, "hash": each.hash, "use": uses.get(each.hash, "never run")} for each in sets
                ],
                "runs": [_score_fields(score) for _, score in scores if score],
                "incomplete": [run.id for run, score in scores if not score],
            }
        )
        return
    if not sets:
        note("No probe set is registered. Make one with `onrecord probe new --out FILE`.")
        return
    rows = [[each.name, each.items, each.hash[:12], uses.get(each.hash, "never run")] for each in sets]
    print_table(["set", "items", "hash", "use"], rows)
    rows = [
        [run.id, f"{run.started:%Y-%m-%d %H:%M}", run.set, _build(run), run.arm]
        + (_summary(fitness(score.items)) if score else ["", "", f"{len(runs.filled(run.id))} of {run.slots} asked"])
        for run, score in scores
    ]
    if rows:
        click.echo()
        print_table(["run", "started (UTC)", "set", "build", "arm", "fabricated", "correct", "result"], rows)


def _summary(fit: Fitness) -> list[str]:
    rates = (fit.fabricated, fit.correct)
    return [*(f"{rate.k}/{rate.n}" + f" +{rate.undecided}?" * bool(rate.undecided) for rate in rates), fit.standing]


@click.command()
@click.argument("run")
@click.option("--answers", is_flag=True, help="Also print every question and answer. Keep that output out of training.")
@json_option
def show(run: str, answers: bool, as_json: bool) -> None:
    """Show a run's score as it stands after any regrade, with its disagreement table.

    \b
    Example:
      onrecord probe show 3fa9 --answers
    """
    from ..store.probe_runs import ProbeRuns

    home = open_home()
    planned, score = _scored(home, run)
    if not answers:
        print_score(home, score, as_json)
        return
    labels = [label for item in score.items for label in item.labels]
    graded = ProbeRuns(home).grades(planned.id)
    assert graded
    samples = [
        msgspec.structs.asdict(sample) | {"label": labels[slot], "rule": graded.grades[slot].rule}
        for slot, sample in sorted(ProbeRuns(home).samples(planned.id).items())
    ]
    if as_json:
        print_json(_score_fields(score) | {"answers": samples})
        return
    columns = ["item", "question", "answer", "label", "rule"]
    print_table(columns, [[sample[column] for column in columns] for sample in samples], spaced=True)
    print_score(home, score, as_json)


@click.command()
@click.argument("first")
@click.argument("second")
@json_option
def compare(first: str, second: str, as_json: bool) -> None:
    """Show two runs of one set side by side, item by item.

    \b
    Example:
      onrecord probe compare 3fa9 c07e
    """
    from ..store.probe_runs import ProbeRuns

    home = open_home()
    (run, one), (_, other) = _scored(home, first), _scored(home, second)
    if one.set_hash != other.set_hash:
        raise BadInput(f"those runs are of different sets, {one.set} and {other.set}, and have no item in common")
    if one.ruler != other.ruler:
        raise BadInput("those runs were graded by different rulers; bring them under one with `onrecord probe rescore`")
    names = {slot // run.per_item: sample.item for slot, sample in ProbeRuns(home).samples(run.id).items()}
    pairs = [
        (names.get(place, str(place + 1)), *pair) for place, pair in enumerate(zip(one.items, other.items, strict=True))
    ]
    if as_json:
        items = [{"id": name, "kind": a.kind, "first": a.passed, "second": b.passed} for name, a, b in pairs]
        print_json({"first": _score_fields(one), "second": _score_fields(other), "items": items})
        return
    rows = [
        [name, a.kind, _RESULTS[a.passed], _labels(a), _RESULTS[b.passed], _labels(b), _change(a, b)]
        for name, a, b in pairs
    ]
    print_table(["item", "kind", "first", "samples", "second", "samples", "second is"], rows)
    counts = Counter(row[-1] for row in rows)
    click.echo(f"The second is better on {counts['better']} items and worse on {counts['worse']}.")
    for score in (one, other):
        click.echo()
        print_score(home, score, as_json)


@click.command()
def rescore() -> None:
    """Grade this host's complete runs again by the ruler now in force, asking nothing. Admissions keep their ruler.

    \b
    Example:
      onrecord probe rescore
    """
    from ..probes.scoring import grade_run
    from ..store.probe_runs import ProbeRuns

    home = open_home()
    runs, revised = ProbeRuns(home), 0
    for run in runs.all():
        try:
            revised += bool((before := runs.score(run.id)) and grade_run(home, run) != before)
        except OnrecordError as error:
            note(f"{error}.")
    click.echo(f"Revised {revised} runs.")
    if revised:
        deliver(home)
