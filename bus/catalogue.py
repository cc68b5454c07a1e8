"""Every subject with its message, and the JSON Schemas made from the structs."""

from typing import Any

import msgspec

from .facts import Statement
from .fleet_messages import CountsPage, CountsQuery, Marks, MarksQuery
from .gate_messages import GateQuery, OutcomeReceipt, OutcomeReport, Verdict
from .messages import (
    AnswerEvent,
    Batch,
    GradeEvent,
    Heartbeat,
    Progress,
    ProgressQuery,
    Replay,
    Table,
    TablePage,
    TableQuery,
)
from .probe_messages import ProbeScore

SHAPES: dict[str, Any] = {
    "answers": Batch[AnswerEvent],
    "grades": Batch[GradeEvent],
    "hosts": Heartbeat,
    "replay": Replay,
    "facts": Batch[Statement],
    "tables": Table,
    "probes": Batch[ProbeScore],
    "verdicts": Verdict,
    "gate.query": GateQuery,
    "outcomes": OutcomeReport,
    "outcomes.reply": OutcomeReceipt,
    "table.query": TableQuery,
    "table.reply": TablePage,
    "progress.query": ProgressQuery,
    "progress.reply": Progress,
    "audit.marks": MarksQuery,
    "audit.marks.reply": Marks,
    "audit.counts": CountsQuery,
    "audit.counts.reply": CountsPage,
}


def json_schema(name: str) -> bytes:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(SHAPES[name])}
    return msgspec.json.format(msgspec.json.encode(schema), indent=1) + b"\n"
