"""Every file, name and benchmark that the page "The papers" cites exists."""

import ast
import pkgutil
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "papers.md").read_text("utf-8")
CITATIONS = re.findall(r"\[`([\w.]+)` in `([\w/.]+)`\]\(([\w/.]+)\)", PAGE)


def defines(path, dotted_name):
    node = ast.parse(path.read_text("utf-8"))
    for name in dotted_name.split("."):
        node = next((child for child in node.body if getattr(child, "name", "") == name), None)
        if node is None:
            return False
    return True


def test_every_link_to_code_names_a_definition_in_that_file():
    assert len(CITATIONS) == PAGE.count(".py)") > 0
    for name, shown, target in CITATIONS:
        assert target.endswith(shown)
        assert defines(DOCS / target, name), f"{target} has no {name}"


def test_every_benchmark_command_names_parts_of_its_script():
    commands = re.findall(r"`python (benchmarks/\w+\.py)((?: \w+)+)", PAGE)
    assert commands
    for script, parts in commands:
        for part in parts.split():
            assert defines(DOCS.parent / script, part), f"{script} has no {part}"


def test_every_call_and_network_exists():
    pytest.importorskip("torch")
    from unmingle.training.catalogue import NETWORKS

    for name in re.findall(r"`(unmingle\.[\w.]+)\(", PAGE):
        assert callable(pkgutil.resolve_name(name))
    assert set(re.findall(r"--network ([\w-]+)", PAGE)) <= set(NETWORKS)
