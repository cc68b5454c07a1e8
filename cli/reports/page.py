"""The HTML report: one file, with no script and nothing to fetch."""

from collections.abc import Sequence
from pathlib import Path

from ...rules.record import Label
from ...rules.ruler import Ruler
from .findings import Findings, example
from .summary import rates_of

# In the order of the report. A browser is slow to open much more.
KEPT: dict[Label, int] = {"FABRICATED": 1_000, "JUDGE": 200, "ABSTAINED": 100, "CORRECT": 100, "NO_CLAIM": 100}

_MARGIN = 600


def write_page(path: Path, findings: Findings, ruler: Ruler, sources: Sequence[str], notes: Sequence[str]) -> None:
    import jinja2

    source = Path(__file__).with_name("report.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    builds = findings.builds()
    page = template.render(
        sources=sources,
        notes=notes,
        ruler=ruler,
        builds=builds,
        rates_of=rates_of,
        totals={label: sum(build.counts[label] for build in builds) for label in KEPT},
        examples={label: [example(graded, _MARGIN) for graded in findings.examples[label]] for label in KEPT},
        rules=findings.fabrication_rules.most_common(),
        bad_rows=findings.bad_rows,
    )
    path.write_text(page, "utf-8")
