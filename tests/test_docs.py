"""The examples in the manual run, and their assertions hold."""

import re
from pathlib import Path

import pytest

PAGES = {
    page.name: examples
    for page in sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
    if (examples := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(PAGES[page]), page, "exec"), {})
