"""Release a promoted candidate exactly once, and end cycles."""

from ...rules.builds import short_build
from ...rules.errors import BadInput, OnrecordError
from ...store.builds import current_candidate, name_serving, pin_tag, retire_candidate
from ...store.cycles import Cycle, Ending
from .commands import CommandFailed, NotStarted
from .desk import Desk

_SETTLE_IT = (
    "Look at what the hosts serve. If it is the candidate, run `onrecord weekly --released`; "
    "if not, `onrecord weekly --not-released` asks the gate and tries again"
)


class ReleaseInDoubt(OnrecordError):
    """The release command has run, and only the operator can say whether the candidate is in service."""


async def release(desk: Desk, cycle: Cycle) -> Cycle:
    """The start is on disk before the command runs, so no crash can lead to a second run."""
    if not desk.config.commands.release:
        raise OnrecordError("the gate said PROMOTE, and there is no `release` under [commands]")
    try:
        await desk.command("release", desk.cycles.save(cycle, release="started"))
    except NotStarted:
        desk.cycles.save(cycle, release="")
        raise
    except CommandFailed as error:
        desk.cycles.save(cycle, release="failed")
        raise ReleaseInDoubt(f"{error}. It is not run again, and the baseline has not moved. {_SETTLE_IT}") from None
    return move_baseline(desk, cycle)


def require_no_doubt(cycle: Cycle) -> None:
    if cycle.release:
        how = "failed" if cycle.release == "failed" else "was started by a run that did not see it end"
        raise ReleaseInDoubt(
            f"cannot tell whether {cycle.tag} was released: the release command {how}. "
            f"It is not run again, and the baseline has not moved. {_SETTLE_IT}"
        )


def resolve_doubt(desk: Desk, cycle: Cycle | None, *, released: bool) -> Cycle:
    if not cycle or not cycle.release:
        raise BadInput("no release is in doubt; only a PROMOTE from the gate starts one")
    return move_baseline(desk, cycle) if released else desk.cycles.save(cycle, release="")


def move_baseline(desk: Desk, cycle: Cycle) -> Cycle:
    with desk.home.host_db.write():
        if tag := desk.config.serving.tag:
            pin_tag(desk.facts, tag, cycle.digest)
        name_serving(desk.facts, cycle.build)
        cycle = desk.cycles.save(cycle, release="done", ending="released")
    desk.say(f"Released {cycle.tag}. The serving build is {short_build(cycle.build)}.")
    return cycle


def end(desk: Desk, cycle: Cycle, ending: Ending) -> Cycle:
    """End a cycle without a release. The hosts stop shadowing its candidate."""
    with desk.home.host_db.write():
        if is_candidate(desk, cycle):
            retire_candidate(desk.facts, cycle.build)
        return desk.cycles.save(cycle, ending=ending)


def is_candidate(desk: Desk, cycle: Cycle) -> bool:
    return (registered := current_candidate(desk.facts)) is not None and registered.build == cycle.build
