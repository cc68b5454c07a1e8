"""Join several hosts' exports into one corpus."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from hashlib import file_digest
from pathlib import Path
from typing import Any, cast

import msgspec

from ...probes.leaks import leak_guard
from ...rules.errors import BadInput, FrozenChanged, OnrecordError
from ...store.home import Home
from ...store.hosts import Hosts
from .draft import Draft, guarded
from .examples import Example
from .export import check_destination
from .manifest import Lesson, Manifest, Window, manifest_path, read_manifest
from .spool import spooling

_MUST_AGREE = {
    "format": "export each host with the same --format",
    "ruler": "give every host the same onrecord release and rules, and export again",
    "key_id": "the gate could not recognise their prompts; set the hosts up with `onrecord join`",
}
_COLUMNS = {"sft": {"messages"}, "dpo": {"prompt", "chosen", "rejected"}, "kto": {"prompt", "completion", "label"}}


class HostMissing(OnrecordError):
    """A host of the fleet has no export among those given."""


def fleet_hosts(home: Home) -> set[str]:
    """The hosts that hold answers and have not been retired, as far as this home knows."""
    return {
        state.host
        for state in Hosts(home).states()
        if not state.retired and (not state.heartbeat or any(mark.head for mark in state.heartbeat.ledgers))
    }


def exports_in(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the exports in it, and a manifest for its export, so that `exports/*` works."""
    suffix = manifest_path(Path("x")).name[1:]
    found = [each for path in paths for each in (sorted(path.rglob(f"*{suffix}")) if path.is_dir() else [path])]
    return list(dict.fromkeys(path.with_name(path.name.removesuffix(suffix)) for path in found))


def merge(home: Home, paths: Sequence[Path], out: Path, hosts: Collection[str] = ()) -> Manifest:
    """Nothing is written unless every export matches its manifest and every host of the fleet or `hosts` has one."""
    check_destination(out)
    manifests = {path: _checked(path) for path in exports_in(paths) if path.resolve() != out.resolve()}
    _check_hosts(manifests, {*hosts, *fleet_hosts(home)})
    _check_agreement(manifests)
    first, guard = next(iter(manifests.values())), leak_guard(home)
    if first.key_id != home.key.id:
        raise BadInput(
            f"the exports were made with the hash key {first.key_id}, and this home has {home.key.id}; "
            "merge on a host of their fleet, where the leak guard knows its probe sets"
        )
    with spooling(home.path) as spool:
        draft = Draft(spool)
        for path, manifest in manifests.items():
            draft.add(guarded(example, prompt, guard) for prompt, example in _examples(path, manifest))
            draft.left_out.update(manifest.left_out)
        return draft.write(
            home,
            out,
            format=first.format,
            answers=sum(manifest.answers for manifest in manifests.values()),
            ruler=first.ruler,
            window=_joined([manifest.window for manifest in manifests.values()]),
            hosts=tuple(sorted(host for manifest in manifests.values() for host in manifest.hosts)),
            probe_sets=tuple(sorted(guard.sets)),
        )


def check_unchanged(path: Path, manifest: Manifest) -> None:
    with path.open("rb") as file:
        if (found := file_digest(file, "sha256").hexdigest()) != manifest.sha256:
            raise FrozenChanged(
                f"{path} has the hash {found[:12]}, and its manifest says {manifest.sha256[:12]}: "
                "it was changed or cut short; export or fetch it again"
            )


def _checked(path: Path) -> Manifest:
    if not path.is_file():
        raise BadInput(f"there is no export {path}")
    check_unchanged(path, manifest := read_manifest(path))
    return manifest


def _check_hosts(manifests: dict[Path, Manifest], expected: set[str]) -> None:
    given = Counter(host for manifest in manifests.values() for host in manifest.hosts)
    if missing := sorted(expected - given.keys()):
        raise HostMissing(
            f"no export from {', '.join(missing)}; run `onrecord corpus` there and fetch the file with its manifest, "
            "or take a host that is gone out of the fleet with `onrecord fleet retire HOST`"
        )
    if not given:
        raise BadInput("found no export to merge; each needs its manifest beside it")
    for host in sorted(host for host, count in given.items() if count > 1):
        files = ", ".join(str(path) for path, manifest in manifests.items() if host in manifest.hosts)
        raise BadInput(f"more than one export is from {host} ({files}); an older one may hold what was since erased")


def _check_agreement(manifests: dict[Path, Manifest]) -> None:
    for field, remedy in _MUST_AGREE.items():
        found = {getattr(manifest, field): path for path, manifest in manifests.items()}
        if len(found) > 1:
            which = ", ".join(f"{path} has {value}" for value, path in found.items())
            raise BadInput(f"the exports differ in their {field.replace('_', ' ')} ({which}): {remedy}")


def _examples(path: Path, manifest: Manifest) -> Iterator[tuple[str, Example]]:
    repeats: Counter[str] = Counter()
    with path.open("rb") as file:
        try:
            for entry, line in zip(manifest.index, file, strict=True):
                row = msgspec.json.decode(line, type=dict[str, Any])
                if not _COLUMNS[manifest.format] <= row.keys():
                    raise ValueError
                prompt, lesson = entry.split()
                yield prompt, Example(cast("Lesson", lesson), row, (repeats[entry],))
                repeats[entry] += 1
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise BadInput(f"{path} does not hold the rows that its manifest lists; export it again") from None


def _joined(windows: list[Window]) -> Window:
    since, until = [each.since for each in windows], [each.until for each in windows]
    return Window(
        min(filter(None, since)) if all(since) else None,
        max(filter(None, until)) if all(until) else None,
        min((each.first_day for each in windows if each.first_day), default=None),
        max((each.last_day for each in windows if each.last_day), default=None),
    )
