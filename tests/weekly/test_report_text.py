"""Users' names stay text in the Markdown report."""

import pytest

from onrecord.loop.weekly.report import _table


@pytest.mark.parametrize(
    ("name", "written"),
    [("`brain`", r"\`brain\`"), ("a|b", r"a\|b"), ("<b>*x*", r"\<b\>\*x\*"), ("brain_v2\nnext", "brain_v2 next")],
)
def test_a_name_does_not_become_markup(name, written):
    assert _table(["build"], [[name]]).splitlines()[-1] == f"| {written} |"
