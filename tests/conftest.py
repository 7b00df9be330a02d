"""Tests that need an optional package skip themselves without it, unless `--complete` is given.

A test or a parameter says so with ``pytest.mark.needs("torch")``, and a whole module with
``pytest.importorskip("torch")`` before its other imports.
"""

import signal
from importlib.util import find_spec

import pytest
from hypothesis import Phase, settings

pytest_plugins = ["pytester"]

# A shell starts background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)

if find_spec("torch"):
    import torch

    # The tensors here are tiny, and PyTorch's threads wait for one another on a busy machine.
    torch.set_num_threads(1)

# Property tests are seeded and quick: a failing example is reported as found, not shrunk.
settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--complete", action="store_true", help="fail where a package is missing")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*modules): skip the test without these modules")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        for module in mark.args:
            pytest.importorskip(module)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _judged((yield), collector.config)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _judged((yield), item.config)


def _judged(report, config):
    """Skips for other reasons, such as the lack of a GPU, stay skips."""
    if config.getoption("complete") and report.skipped and isinstance(report.longrepr, tuple):
        *_, reason = report.longrepr
        if "could not import" in reason:
            report.outcome, report.longrepr = "failed", f"--complete allows no such skip. {reason}"
    return report
