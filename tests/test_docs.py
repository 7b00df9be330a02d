"""The examples in the manual run, and their assertions hold."""

import re
from pathlib import Path

import pytest

from unmingle.errors import MissingExtraError

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: examples
    for page in sorted(ROOT.glob("docs/*.md"))
    if (examples := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}
OPTIONAL = {"dask", "distributed", "pandas", "polars", "sklearn", "torch", "xarray", "zarr"}


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        exec(compile("\n".join(PAGES[page]), page, "exec"), {})
    except MissingExtraError as error:
        pytest.skip(f"could not import: {error}")
    except ModuleNotFoundError as error:
        if error.name in OPTIONAL:
            pytest.importorskip(error.name)
        raise


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([\w./]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
