"""A campaign's proposal file, and the hashes by which it is registered."""

import math
import re
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from ...rules.errors import BadInput
from ...store.research import Hypothesis
from ..agent.changes import file_hash
from ..agent.values import as_struct, read_toml

MAX_HYPOTHESES = 1_000
MAX_CLAIM_CHARS = 10_000

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class Paired(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind", tag="paired"):
    """Baseline and candidate are measured on the same inputs. `files` are hashed too, such as the harness."""

    better: Literal["higher", "lower"]
    inputs: str | None = None
    confidence: Annotated[float, msgspec.Meta(ge=0.5, lt=1)] = 0.95
    min_pairs: Annotated[int, msgspec.Meta(ge=2)] = 10
    max_runs: Annotated[int, msgspec.Meta(ge=1)] = 1
    files: tuple[str, ...] = ()


class Exact(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind", tag="exact"):
    """Every input in `outcomes` must give exactly its `expected`."""

    outcomes: str
    files: tuple[str, ...] = ()


class Proposal(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    question: str = ""
    evaluator: Paired | Exact
    hypotheses: Annotated[tuple[Hypothesis, ...], msgspec.Meta(min_length=1, max_length=MAX_HYPOTHESES)]


def read_proposal(path: Path) -> Proposal:
    proposal = as_struct(read_toml(path), Proposal, path)
    ids = [hypothesis.id for hypothesis in proposal.hypotheses]
    if bad := [name for name in (proposal.name, *ids) if not _NAME.fullmatch(name)]:
        raise BadInput(f"{path}: `{bad[0][:70]}` is no name; use up to 64 letters, digits, `_`, `.` and `-`")
    for hypothesis in proposal.hypotheses:
        if ids.count(hypothesis.id) > 1:
            raise BadInput(f"{path}: two hypotheses have the id {hypothesis.id}")
        if not hypothesis.claim.strip() or len(hypothesis.claim + hypothesis.new) > MAX_CLAIM_CHARS:
            raise BadInput(f"{path}: {hypothesis.id} needs a claim of 1 to {MAX_CLAIM_CHARS:,} characters")
        if not math.isfinite(hypothesis.min_effect) or (
            hypothesis.min_effect and isinstance(proposal.evaluator, Exact)
        ):
            raise BadInput(f"{path}: min_effect in {hypothesis.id} must be finite, and needs a paired evaluator")
    return proposal


def fixed_evaluator(evaluator: Paired | Exact, folder: Path) -> dict[str, Any]:
    """All that decides a verdict: every setting, defaults included, and the hash of each file that is named."""
    data = evaluator.inputs if isinstance(evaluator, Paired) else evaluator.outcomes
    paths = {name: folder / name for name in (data, *evaluator.files) if name}
    hashes = {name: file_hash(path) if path.is_file() else None for name, path in paths.items()}
    return msgspec.json.decode(msgspec.json.encode(evaluator)) | {"sha256": hashes}


def canonical_hash(value: dict[str, Any] | Iterable[Hypothesis]) -> str:
    return sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
