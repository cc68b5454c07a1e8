"""A candidate's standing, from what the central home holds now. It reads the home and never touches the bus."""

import threading
from collections.abc import Callable, Hashable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from ..bus.gate_messages import ServingNamed, Verdict
from ..bus.probe_messages import ProbeScore, SetOpened, SetRegistered
from ..rules.builds import Pin, short_build
from ..rules.days import now_ms, to_date, to_ms, today
from ..rules.errors import FrozenChanged
from ..rules.gate.decision import Decision, decide
from ..rules.gate.evidence import Evidence, SetEvidence, TrafficEvidence
from ..rules.gate.naming import Named, Names, Source
from ..rules.gate.policy import Policy, ProbePolicy, content_hash
from ..rules.gate.probes import Run, set_evidence
from ..rules.gate.reasons import Finding, Reason
from ..store.bindings import Bindings, answer_sources
from ..store.builds import current_candidate, finished_builds, policy_in_force
from ..store.counts import Counts
from ..store.facts import Registry
from ..store.home import Home
from ..store.hosts import Code, Hosts, Problem
from ..store.outcomes import OutcomeCounts
from ..store.scores import Scores
from ..store.verdicts import Case
from .gate_traffic import Fleet, gather_traffic, name_hosts, read_corpus

Value = TypeVar("Value")

_ID_CHARS = 16
_REMEMBERED = 32
_PROBLEMS: dict[Code, str] = {
    "host_silent": "Nothing has been heard lately from",
    "grades_missing": "Grades have yet to arrive from",
    "other_key": "Another hash key is in use on",
    "other_ruler": "Another ruler is in use on",
    "wrong_clock": "The clock is wrong on",
    "tail_cut": "Records have gone missing on",
}
_NAMING: dict[str, tuple[Reason, Reason, str]] = {
    "unknown": ("candidate_unknown", "serving_unknown", "is not known. `onrecord builds` lists the builds that are."),
    "unpinned": (
        "candidate_unpinned",
        "serving_unpinned",
        "is a tag, and tags move. Tie it to its weights with `onrecord builds pin TAG DIGEST`.",
    ),
    "ambiguous": ("candidate_ambiguous", "serving_ambiguous", "may mean more than one build. Name one of: "),
}


def judge(evidence: Evidence, policy: Policy, what_if: bool) -> Case:
    decision = decide(evidence, policy)
    evidence_hash = content_hash(evidence)
    verdict = Verdict(
        id=content_hash([policy.hash, evidence_hash, what_if])[:_ID_CHARS],
        verdict=decision.verdict,
        candidate=evidence.candidate,
        serving=evidence.serving,
        evaluators=decision.evaluators,
        reasons=tuple(finding.code for finding in decision.findings),
        messages=tuple(finding.message for finding in decision.findings),
        needs=decision.traffic and decision.traffic.needs,
        what_if=what_if,
        first_day=evidence.first_day,
        last_day=evidence.last_day,
        policy_name=policy.name,
        policy=policy.hash,
        ruler=evidence.ruler,
        evidence=evidence_hash,
        ts=datetime.now(UTC),
    )
    return Case(verdict, evidence, policy)


def replay(case: Case) -> Decision:
    """Reach a stored verdict again from its evidence and policy. Raises FrozenChanged if any of the three differs."""
    stored, again = case.verdict, judge(case.evidence, case.policy, case.verdict.what_if).verdict
    for field in ("policy", "evidence", "id", "candidate", "serving", "ruler", "verdict", "evaluators", "reasons"):
        if getattr(stored, field) != getattr(again, field):
            raise FrozenChanged(f"verdict {stored.id} does not replay: its `{field}` differs from what was recorded")
    return decide(case.evidence, case.policy)


class Gate:
    """Keep one for as long as the home is open: it remembers what has not changed. Safe to share between threads."""

    def __init__(self, home: Home) -> None:
        self._home, self._turn = home, threading.RLock()
        self._counts, self._registry, self._scores = Counts(home), Registry(home), Scores(home)
        self._hosts, self._bindings = Hosts(home), Bindings(home)
        self._remembered: dict[Hashable, tuple[object, Any]] = {}

    def stamp(self) -> object:
        """Changes whenever a standing may have."""
        days = self._counts.packed_stamp(0, today())
        return (
            today(),
            days,
            self._facts_stamp(),
            self._scores.journal.mark().head,
            self._obstacles(self._hosts.problems()),
        )

    def standings(self) -> list[Case]:
        """The case, not stored, of the registered candidate and of each build with recent shadow answers."""
        with self._turn:
            names, registered = self._names(), current_candidate(self._registry)
            pins, first_day = self._registry.pins(), today() - policy_in_force(self._registry).traffic.days
            rows = [row for day in range(first_day, today() + 1) for row in self._counts.rows(day, pins)]
            builds = {row.build for row in rows if row.kind == "shadow"}
            builds -= {names.resolve(build, now_ms()).build for build in finished_builds(self._registry)}
            builds |= {names.resolve(registered.build, to_ms(registered.ts)).build} if registered else set()
            return [self.case(build) for build in sorted(builds)]

    def case(self, candidate: str, serving: str | None = None) -> Case:
        """The verdict that the evidence gives now, not stored. Against another `serving` build it is a what-if."""
        with self._turn:
            names = self._names()
            named = next(reversed(self._registry.of(ServingNamed)), None)
            baseline = names.resolve(named.build, to_ms(named.ts)) if named else None
            ours, theirs = names.resolve(candidate, now_ms()), names.resolve(serving, now_ms()) if serving else baseline
            policy = self._bindings.policy(ours.build)
            first_day = today() - policy.traffic.days
            evidence = Evidence(
                candidate=ours.build,
                serving=theirs.build if theirs else None,
                first_day=to_date(first_day),
                last_day=to_date(first_day + policy.traffic.days - 1),
                obstacles=_naming_obstacles(ours, theirs),
            )
            if theirs and not evidence.obstacles:
                traffic, ruler = self._traffic((ours.build, theirs.build), first_day, policy, names)
                evidence = msgspec.structs.replace(
                    evidence,
                    ruler=ruler,
                    traffic=traffic,
                    probes=self._probes(ours.build, theirs.build, ruler, policy.probes),
                    colony=self._outcomes().evidence(ours.build, theirs.build),
                )
            if "traffic" not in policy.evaluators and not evidence.obstacles:
                # Probe scores and outcomes go missing with a host too.
                evidence = msgspec.structs.replace(evidence, obstacles=self._obstacles(self._hosts.problems()))
            return judge(evidence, policy, what_if=theirs != baseline)

    def _remember(self, key: Hashable, stamp: object, compute: Callable[[], Value]) -> Value:
        known = self._remembered.pop(key, None)
        self._remembered[key] = known = known if known and known[0] == stamp else (stamp, compute())
        if len(self._remembered) > _REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        return known[1]

    def _facts_stamp(self) -> int:
        return self._registry.journal.mark().head

    def _outcomes(self) -> OutcomeCounts:
        return self._remember("outcomes", self._facts_stamp(), lambda: OutcomeCounts(self._registry))

    def _runs(self) -> list[tuple[str, ProbeScore]]:
        """Each run's standing score, with its host."""

        def latest() -> list[tuple[str, ProbeScore]]:
            scores = sorted(self._scores.all(), key=lambda found: found[2].revision)
            return list({(host, score.run): (host, score) for host, _, score in scores}.values())

        return self._remember("runs", self._scores.journal.mark().head, latest)

    def _names(self) -> Names:
        probed = {Source(score.tag, score.digest, score.wrapper) for _, score in self._runs()}
        tried = {source for source in self._outcomes().sources if not (source.tag and source.digest)}
        return Names(self._registry.of(Pin), answer_sources(self._home) | probed | tried)

    def _traffic(
        self, builds: tuple[str, str], first_day: int, policy: Policy, names: Names
    ) -> tuple[TrafficEvidence, str | None]:
        # The hosts are checked first: days that are packed after a clean check can only be more complete.
        obstacles, states = self._obstacles(self._hosts.problems()), self._hosts.states()
        ruler = next(
            (state.heartbeat.ruler for state in states if state.heartbeat and state.host == self._home.host), ""
        )
        fleet = Fleet(ruler, self._home.key.id, frozenset(state.host for state in states if state.retired))
        days, pins = (first_day, first_day + policy.traffic.days - 1), self._registry.of(Pin)
        corpus_stamp = self._bindings.corpus_stamp(), self._bindings.position(builds[0]), builds[0], pins

        def gather() -> tuple[TrafficEvidence, str | None]:
            corpus = self._remember(
                "corpus", corpus_stamp, lambda: read_corpus(self._bindings.corpus_parts(builds[0], names))
            )
            packs = iter(self._counts.packed(*days))
            return gather_traffic(packs, builds, first_day, self._registry.pins(), corpus, fleet, policy.traffic)

        stamp = days, self._counts.packed_stamp(*days), corpus_stamp, fleet, policy
        traffic, ruler = self._remember(builds, stamp, gather)
        return msgspec.structs.replace(traffic, obstacles=obstacles + traffic.obstacles), ruler

    @staticmethod
    def _obstacles(problems: Sequence[Problem]) -> tuple[Finding, ...]:
        """In words that leave out running counts, so that the same trouble gives the same verdict."""
        hosts = {code: {problem.host for problem in problems if problem.code == code} for code in _PROBLEMS}
        said = " ".join(f"{_PROBLEMS[code]} {name_hosts(hosts[code])}." for code in _PROBLEMS if hosts[code])
        return (Finding("hosts_incomplete", f"{said} See `onrecord status`.".strip()),) if problems else ()

    def _probes(self, candidate: str, serving: str, ruler: str | None, policy: ProbePolicy) -> tuple[SetEvidence, ...]:
        hashes: dict[str, str] = {}
        for fact in sorted(self._registry.of(SetRegistered), key=lambda fact: fact.ts):
            if fact.hash not in hashes.values():
                hashes.setdefault(fact.name, fact.hash)
        spent = {fact.hash for fact in self._registry.of(SetOpened) if fact.admission}
        pins, served = self._registry.pins(), list[tuple[str, ProbeScore]]()
        for host, score in self._runs():
            build = pins.build(score.tag, score.digest, score.wrapper, host, to_ms(score.started))
            if score.arm == "serve" and build.pinned:
                served.append((build.name, score))

        def one_set(name: str) -> SetEvidence:
            if name not in hashes:
                return SetEvidence(name=name)
            ours, theirs = (
                [score for build, score in served if build == wanted and score.set_hash == hashes[name]]
                for wanted in (candidate, serving)
            )
            # Scores never mix rulers. After a change of ruler the traffic's lags behind that of new runs.
            latest = max(ours, key=lambda score: (score.ruler == ruler, score.ts), default=None)
            runs = (
                [_run(score) for score in scores if score.ruler == (latest.ruler if latest else ruler or score.ruler)]
                for scores in (ours, theirs)
            )
            return set_evidence(name, hashes[name], next(runs), next(runs), policy)

        return tuple(map(one_set, policy.sets or sorted(name for name in hashes if hashes[name] not in spent)))


def _run(score: ProbeScore) -> Run:
    return Run(score.run, score.ts, score.temperatures, score.samples, score.items)


def _naming_obstacles(candidate: Named, serving: Named | None) -> tuple[Finding, ...]:
    found: list[Finding] = []
    for side, (role, named) in enumerate((("The candidate", candidate), ("The serving build", serving))):
        if named and named.problem:
            *codes, advice = _NAMING[named.problem]
            choices = ", ".join(map(short_build, named.choices[-5:]))
            found.append(Finding(codes[side], f"{role} {named.build} {advice}{choices}"))
    if not serving:
        found.append(
            Finding("no_serving_build", "No serving build is named. Name it with `onrecord builds serve BUILD`.")
        )
    elif not found and candidate == serving:
        found.append(Finding("candidate_is_serving", "The candidate is the serving build."))
    return tuple(found)
