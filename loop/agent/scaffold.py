"""`loop init`: a configuration and a prompt, with a small sample task in place of whatever the project lacks."""

import json
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from string import Template

from ...rules.errors import BadInput

AGENT = ("claude", "-p", "--output-format", "json", "--permission-mode", "acceptEdits")

_STARTER = Path(__file__).with_name("starter")
_SAMPLE_FOLDER = "loop-data"
_TOPICS = {
    "billing": ("invoice", "refund", "card payment"),
    "account": ("password", "username", "login code"),
    "delivery": ("parcel", "courier", "tracking link"),
}
_POOL_WORDING = ("Something is wrong with my {}", "Who can help with the {}", "I have a question about a {}")
_GOLD_WORDING = ("The {} is giving me trouble",)
_ENDINGS = (".", ", please.", " today.", " again.")


def scaffold(
    folder: Path,
    *,
    agent: Sequence[str],
    run: Sequence[str],
    metric: str,
    data: tuple[str, str] | None,
    may_edit: Sequence[str],
) -> list[Path]:
    """Write the files and return them. `data` is the pool and the gold set. Nothing is ever overwritten."""
    files: dict[str, str] = {}
    if not run:
        run, may_edit = ("python3", "predict.py"), may_edit or ("rules.txt",)
        for name, source in (("predict.py", "predict.py.txt"), ("rules.txt", "rules.txt")):
            if not (folder / name).exists():
                files[name] = (_STARTER / source).read_text()
    if not may_edit:
        raise BadInput("say what the agent may change, with --may-edit")
    usual = ("../data/pool.jsonl", "../data/gold.jsonl")
    if data is None and all((folder / name).is_file() for name in usual):
        data = usual
    if data is None:
        data = (f"{_SAMPLE_FOLDER}/pool.jsonl", f"{_SAMPLE_FOLDER}/gold.jsonl")
        files |= {
            data[0]: _sample(_POOL_WORDING),
            data[1]: _sample(_GOLD_WORDING),
            f"{_SAMPLE_FOLDER}/.gitignore": "*\n",
        }
    values = {"agent": agent, "run": run, "metric": metric, "pool": data[0], "gold": data[1], "may_edit": may_edit}
    toml = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
    files = {
        "loop.toml": _filled("loop.toml", toml),
        "PROMPT.md": _filled("PROMPT.md", {"may_edit": ", ".join(f"`{name}`" for name in may_edit)}),
        **files,
    }
    if taken := [name for name in files if (folder / name).exists()]:
        raise BadInput(f"{folder / taken[0]} already exists; nothing was written")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in files]


def _filled(name: str, values: dict[str, str]) -> str:
    return Template((_STARTER / name).read_text()).substitute(values)


def _sample(wordings: Sequence[str]) -> str:
    topics = [(label, topic) for label, names in _TOPICS.items() for topic in names]
    rows = (
        {"id": f"t{number}", "text": wording.format(topic) + ending, "expected": label}
        for number, (wording, ending, (label, topic)) in enumerate(product(wordings, _ENDINGS, topics), 1)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)
