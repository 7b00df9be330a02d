"""The reference is what the docstrings give, and leaves out no public name."""

import runpy
from pathlib import Path

import pytest

import unmingle

pytest.importorskip("griffe")

DOCS = Path(__file__).parents[1] / "docs"


def test_the_page_is_up_to_date():
    built = runpy.run_path(str(DOCS / "build_reference.py"))["build"]()
    if (DOCS / "reference.md").read_text("utf-8") != built:
        pytest.fail("docs/reference.md is stale; run make reference")


@pytest.mark.parametrize("name", unmingle.__all__)
def test_a_top_level_name_has_an_entry(name):
    assert f"\n### `unmingle.{name}`\n" in (DOCS / "reference.md").read_text("utf-8")
