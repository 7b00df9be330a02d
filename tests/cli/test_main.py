"""`main` wherever it is called from."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from unmingle.cli import main
from unmingle.media import write_image


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.png", "b.png"):
        write_image(name, np.full((16, 16), 90, np.uint8))


def cleaned():
    return sorted(path.parent.name for path in Path("out").glob("*/clean.png"))


@pytest.mark.parametrize("workers", [1, 2])
def test_it_runs_off_the_main_thread(workers):
    command = ["image", "a.png", "b.png", "-o", "out", "--outputs=clean", f"--workers={workers}"]
    with ThreadPoolExecutor() as thread:
        assert thread.submit(main, command).result() == 0
    assert cleaned() == ["a", "b"]


def test_sigterm_ends_a_run_by_an_exception_and_its_handler_is_put_back(monkeypatch):
    before = signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(
        "unmingle.jobs.commands.image.ImageJob.perform",
        lambda *_: signal.raise_signal(signal.SIGTERM),
    )
    with pytest.raises(SystemExit, match="143"):
        main(["image", "a.png", "-o", "out"])
    assert signal.getsignal(signal.SIGTERM) == before


def test_wildcards_are_expanded_on_windows_whose_shells_leave_them(monkeypatch):
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["unmingle", "image", "*.png", "-o", "out", "--outputs=clean"])
    assert main() == 0
    assert cleaned() == ["a", "b"]


@pytest.mark.parametrize("arguments", [None, []])
def test_no_arguments_give_the_help(arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["unmingle"])
    assert main(arguments) == 0
    assert capsys.readouterr().out.startswith("Usage: unmingle")
