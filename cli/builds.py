"""`onrecord builds`."""

from datetime import date
from typing import TYPE_CHECKING

import click
import msgspec

from ..rules.builds import Pin, short_build
from ..rules.days import now_ms, to_moment, to_ms
from ..rules.errors import BadInput
from ..rules.gate.naming import weights_of
from .render import note, print_json, print_table, printable
from .running import deliver, open_home, run, settle, wait_option

if TYPE_CHECKING:
    from ..store.home import Home


class Listed(msgspec.Struct, frozen=True):
    build: str
    role: str
    pinned: bool
    tags: list[str]
    served: int
    shadow: int
    first_day: date | None
    last_day: date | None


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list of builds.")
@wait_option
@click.pass_context
def builds(context: click.Context, as_json: bool, wait: float) -> None:
    """List builds, tie tags to digests, and name the serving build and the candidate.

    \b
    Example:
      onrecord builds pin brain-7b-v1 sha256:4f2a9c1e
      onrecord builds serve brain-7b-v1
    """
    if context.invoked_subcommand:
        return
    home = open_home()
    settle(home, wait)
    listed = _list_builds(home)
    if as_json:
        print_json(listed)
    elif listed:
        print_table(["build", "role", "tags", "served", "shadow", "days"], map(_cells, listed))
        if not all(one.pinned for one in listed):
            note("The gate holds an unpinned build: use `onrecord builds pin TAG DIGEST`.")
    else:
        note("No builds yet. Record answers with `onrecord ingest FILE`.")


@builds.command()
@click.argument("tag", required=False)
@click.argument("digest", required=False)
@click.option("--ollama", metavar="URL", help="Take TAG's digest, or every tag's, from this Ollama server.")
@click.option("--host", default="", help="Pin on this host alone.  [default: all]")
@click.option("--since", metavar="TIME", help="From this UTC day or time on.  [default: always at first, later now]")
def pin(tag: str | None, digest: str | None, ollama: str | None, host: str, since: str | None) -> None:
    """Say which weights a tag stands for. Answers that carry only the tag then count for that digest.

    \b
    Example:
      onrecord builds pin brain:latest sha256:9b1e77d0 --since 2026-09-29T10:00Z
      onrecord builds pin --ollama http://127.0.0.1:11434
    """
    from ..producers.files.cells import as_time
    from ..store.builds import pin_tag
    from ..store.facts import Facts

    if ollama and not digest:
        digests = _from_ollama(ollama, tag)
    elif tag is not None and digest is not None and not ollama:
        digests = {tag: digest}
    else:
        raise click.UsageError("Give TAG and DIGEST, or --ollama URL.")
    moment, home = as_time(since, "--since"), open_home()
    for name, weights in digests.items():
        stated = pin_tag(Facts(home), name, weights, host, to_ms(moment) if moment else None)
        start = f" from {to_moment(stated.since_ms):%Y-%m-%d %H:%M:%S} UTC" if stated and stated.since_ms else ""
        where = f" on {host}" if host else ""
        click.echo(printable(f"{name} is {'' if stated else 'already '}{short_build(weights)}{where}{start}."))
    deliver(home)


@builds.command()
@click.argument("build")
def serve(build: str) -> None:
    """Name the serving build, which candidates are compared with. Nothing else moves this baseline.

    BUILD is a digest or a pinned tag, with +WRAPPER if its answers carry one.

    \b
    Example:
      onrecord builds serve brain-7b-v2
    """
    from ..store.builds import name_serving
    from ..store.facts import Facts

    home = open_home()
    name_serving(Facts(home), build := _resolved(home, build))
    deliver(home)
    click.echo(printable(f"The serving build is {short_build(build)}."))


@builds.command()
@click.argument("tag")
@click.option("--digest", default="", help="Its weights.  [default: what the tag is pinned to]")
@click.option("--wrapper", default="", help="The label of the wrapper that it is behind.")
def candidate(tag: str, digest: str, wrapper: str) -> None:
    """Register the build that every host's `shadow` follows, in place of any earlier one.

    \b
    Example:
      onrecord builds candidate brain-7b-v2 --digest sha256:9b1e77d0
    """
    from ..rules.builds import build_name
    from ..store.builds import register_candidate
    from ..store.facts import Facts

    home = open_home()
    build = build_name(tag, digest, wrapper)
    register_candidate(Facts(home), build := build if digest else _resolved(home, build), tag)
    deliver(home)
    click.echo(printable(f"The candidate is {short_build(build)}."))


@builds.command()
@click.argument("build", required=False)
def retire(build: str | None) -> None:
    """Stop shadowing BUILD, by default the registered candidate. Its evidence stays on record.

    \b
    Example:
      onrecord builds retire
    """
    from ..store.builds import current_candidate, retire_candidate
    from ..store.facts import Facts

    home = open_home()
    facts = Facts(home)
    registered = current_candidate(facts)
    if registered and build in (None, registered.model, registered.build):
        build = registered.build
    elif build:
        build = _resolved(home, build)
    else:
        raise BadInput("no candidate is registered; name the build to retire")
    retire_candidate(facts, build)
    deliver(home)
    click.echo(printable(f"{short_build(build)} is retired."))


def _from_ollama(url: str, tag: str | None) -> dict[str, str]:
    from ..producers.ollama import digest_of, ollama_digests
    from ..producers.paths import Endpoint

    if not (digests := run(ollama_digests(Endpoint(url, "")))):
        raise BadInput(f"{url} lists no models at /api/tags; is it an Ollama server?")
    if tag and not digest_of(digests, tag):
        raise BadInput(f"{url} has no tag {tag!r}; it has {', '.join(digests)}")
    wanted = [tag] if tag else list(digests)
    # Clients may leave `:latest` out, and answers carry the tag as the client wrote it.
    return {name: digest_of(digests, one) for one in wanted for name in (one, one.removesuffix(":latest"))}


def _resolved(home: "Home", name: str) -> str:
    """The digest is stored where it is known, so that moving the tag later moves nothing else."""
    from ..store.bindings import known_names

    named = known_names(home).resolve(name.strip(), now_ms())
    if named.problem == "ambiguous":
        raise BadInput(f"{name} may mean {' or '.join(named.choices)}; name one of them")
    if named.problem == "unpinned":
        note(f"The gate holds until `onrecord builds pin {weights_of(name)} DIGEST`.")
    elif named.problem:
        note(f"Nothing is known of {name} yet. If it is a tag, tie it to its weights with `onrecord builds pin`.")
    return named.build


def _list_builds(home: "Home") -> list[Listed]:
    from ..bus.gate_messages import ServingNamed
    from ..store.bindings import answer_sources, known_names
    from ..store.builds import current_candidate
    from ..store.facts import Facts
    from .table import read_rows

    facts, names = Facts(home), known_names(home)
    stated = {"candidate": current_candidate(facts), "serving": next(reversed(facts.of(ServingNamed)), None)}
    named = {role: names.resolve(fact.build, to_ms(fact.ts)) for role, fact in stated.items() if fact}
    roles = {one.build: role for role, one in named.items()}
    tags = {(pin.digest, pin.tag) for pin in facts.of(Pin)}
    tags |= {(source.digest, source.tag) for source in answer_sources(home) if source.tag}
    rows = read_rows(home, None, None)
    known = {row.build: row.pinned for row in rows}
    known = {one.build: not one.problem for one in named.values()} | known
    known |= {digest: True for digest, _ in tags if digest and digest not in map(weights_of, known)}

    def listed(build: str) -> Listed:
        # An answer that two rulers graded stands in two rows.
        most = {
            (row.day, row.kind): row.answers for row in sorted(rows, key=lambda row: row.answers) if row.build == build
        }
        served, shadow = (sum(n for (_, kind), n in most.items() if kind == wanted) for wanted in ("served", "shadow"))
        own, days = sorted(tag for digest, tag in tags if digest == weights_of(build)), [day for day, _ in most]
        return Listed(
            build,
            roles.get(build, ""),
            known[build],
            own,
            served,
            shadow,
            min(days, default=None),
            max(days, default=None),
        )

    return sorted(map(listed, known), key=lambda one: (one.role != "serving", one.role != "candidate", one.build))


def _cells(one: Listed) -> tuple[str, ...]:
    days = f"{one.first_day} to {one.last_day}" if one.first_day != one.last_day else str(one.first_day or "")
    tags = ", ".join(one.tags) if one.pinned else "unpinned"
    return short_build(one.build), one.role, tags, f"{one.served:,}", f"{one.shadow:,}", days
