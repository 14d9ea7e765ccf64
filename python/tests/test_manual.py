"""Runs each Python block of the manual on two ranks."""

import re
import sys

import pytest
from conftest import C10D, ROOT, needs_torch, run

import c10d


def blocks():
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
        for number, block in enumerate(re.findall(r"(?s)```python\n(.*?)```", page.read_text()), 1):
            marks = [needs_torch] if "torch" in block else []
            yield pytest.param(block, id=f"{page.name}-{number}", marks=marks)


@pytest.mark.parametrize("block", list(blocks()))
def test_a_block_runs_and_prints_what_it_says(block):
    output = run([C10D, "run", "-n", "2", sys.executable, "-c", block])
    for line in re.findall(r"# two ranks print: (.*)", block):
        assert output.count(line) == 2, output


def test_the_public_names_are_the_documented_ones():
    def public(owner):
        return {name for name in dir(owner) if not name.startswith("_")}

    page = (ROOT / "docs/python.md").read_text()
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    assert public(c10d) == set(c10d.__all__)
    with c10d.Group() as group:
        assert set().union(*map(public, (c10d, group, c10d.Work, c10d.ReduceOp))) <= documented
