"""The roles on the bus, and the least that each must be allowed."""

from typing import Literal

import msgspec

from .fleet_messages import AUDIT_TOPIC
from .gate_messages import COLONY_SUBJECT, OUTCOMES_TOPIC, QUERY_TOPIC, VERDICTS_TOPIC
from .subjects import FLEET, STREAM_TOPICS, Stream, Subjects, token

Role = Literal["central", "host", "trusted-host", "citizen", "asker", "colony"]

_HOST_QUERIES = ("progress.query", "table.query", QUERY_TOPIC)


class Rights(msgspec.Struct, frozen=True):
    """The subjects that a user may publish and subscribe to. All others are denied."""

    publish: tuple[str, ...]
    subscribe: tuple[str, ...]


def user_name(role: Role, host: str = "") -> str:
    """A host keeps its user when it gains or loses trust."""
    return f"{role.removeprefix('trusted-')}-{host}" if host else role


def rights(role: Role, subjects: Subjects, host: str = "") -> Rights:
    of, inbox = subjects.of, f"_INBOX.{token(user_name(role, host))}.>"
    match role:
        case "central":
            managing = [subject for stream in STREAM_TOPICS for subject in _managing(subjects.stream(stream))]
            return Rights((of(">"), "_INBOX.>", *managing), (inbox, of(">"), COLONY_SUBJECT))
        case "host" | "trusted-host":
            own = [f"{topic}.{host}" for topic in ("grades", "facts", "hosts", "replay")]
            topics = [f"answers.{host}.*", *own, f"{AUDIT_TOPIC}.*.{host}", *_HOST_QUERIES]
            # A score's subject names no host, so the server cannot vouch for who sent it.
            topics += ["probes.*"] if role == "trusted-host" else []
            answers = _consuming(subjects, "answers", f"grader-{host}", f"answers.{host}.*")
            facts = _consuming(subjects, "facts", f"facts-{host}", f"facts.{FLEET}")
            return Rights((*map(of, topics), *answers, *facts), (inbox, of(f"replay.{host}")))
        case "citizen":
            return Rights((of(f"answers.{host}.*"),), (inbox,))
        case "asker":
            return Rights((of(QUERY_TOPIC),), (inbox, of(VERDICTS_TOPIC)))
        case "colony":
            return Rights((COLONY_SUBJECT, of(OUTCOMES_TOPIC)), (inbox,))


def _consuming(subjects: Subjects, stream: Stream, durable: str, topic: str) -> list[str]:
    """Make, read and remake one durable. The server refuses a filter other than the one in the request's subject."""
    name = subjects.stream(stream)
    return [
        f"$JS.API.STREAM.INFO.{name}",
        f"$JS.API.CONSUMER.CREATE.{name}.{durable}.{subjects.of(topic)}",
        *(f"$JS.API.CONSUMER.{verb}.{name}.{durable}" for verb in ("INFO", "DELETE", "MSG.NEXT")),
        *_acknowledging(name, durable),
    ]


def _managing(stream: str) -> list[str]:
    return [
        f"$JS.API.STREAM.*.{stream}",
        f"$JS.API.CONSUMER.*.{stream}.>",
        f"$JS.API.CONSUMER.MSG.NEXT.{stream}.*",
        *_acknowledging(stream, "*"),
    ]


def _acknowledging(stream: str, durable: str) -> list[str]:
    # From 2.14 on, a server may put a domain and an account before the stream.
    return [f"$JS.ACK.{stream}.{durable}.>", f"$JS.ACK.*.*.{stream}.{durable}.>"]
