"""The suite's own rule for optional packages."""

from pathlib import Path

import pytest

SKIPPERS = {
    "module": "pytest.importorskip('no_such_package')\ndef test(): pass",
    "body": "def test(): pytest.importorskip('no_such_package')",
    "mark": "@pytest.mark.needs('no_such_package')\ndef test(): pass",
}


@pytest.mark.parametrize("form", SKIPPERS)
def test_a_missing_package_is_a_skip_but_fails_a_complete_run(form, pytester):
    pytester.makeconftest(Path(__file__).with_name("conftest.py").read_text("utf-8"))
    pytester.makepyfile(f"import pytest\n{SKIPPERS[form]}")
    assert pytester.runpytest().parseoutcomes() == {"skipped": 1}
    assert pytester.runpytest("--complete").parseoutcomes() in ({"failed": 1}, {"errors": 1})
