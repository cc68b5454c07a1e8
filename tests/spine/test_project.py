import ast
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import click
import pytest

from onrecord.cli.main import COMMANDS, onrecord

ROOT = Path(__file__).parents[2]
LAYERS = ["cli", "loop", "consumers", "probes", "producers", "store", "bus", "rules"]
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def every_command():
    for name in COMMANDS:
        command = onrecord.get_command(click.Context(onrecord), name)
        yield name, command
        yield from ((f"{name} {word}", inner) for word, inner in getattr(command, "commands", {}).items())


def test_every_command_has_an_example_and_a_place_in_the_docs():
    """A command that nobody can find out about fails the build."""
    docs = "".join(page.read_text() for page in PAGES)
    assert [name for name, command in every_command() if f"onrecord {name}" not in command.help] == []
    assert [name for name, _ in every_command() if not re.search(rf"(onrecord |`){name}\b", docs)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    """Each relative link names a file, and each anchor a heading in it."""
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], target


def test_imports_run_down_the_layers():
    """No folder imports from one above it."""
    upward = []
    for place, layer in enumerate(LAYERS):
        for path in (ROOT / layer).rglob("*.py"):
            depth = len(path.relative_to(ROOT).parts)
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom) and node.level == depth:
                    upward += [path] * ((node.module or "").partition(".")[0] in LAYERS[:place])
    assert upward == []


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, and so on Debian 12, `re` ends such a match in the wrong place. An atomic group is right."""
    sources = [path for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]
    assert [path.name for path in sources if re.search(r"(?<!\\)\)([*+?]|\{+[\d,]+\}+)\+", path.read_text())] == []


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    """Frozen rules, templates and the demo's data included."""
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, tmp_path / layer, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    wanted = {f"onrecord/{path.relative_to(tmp_path)}" for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('.')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    assert wanted - set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()) == set()
