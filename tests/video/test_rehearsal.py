"""Compiling the tracker ahead of its use."""

import subprocess
import sys

import pytest

from unmingle.video.tracking import rehearsal


@pytest.fixture
def helpers(monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(rehearsal, "awaits_compiling", lambda _: True)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1]
    )
    return started


def test_the_helper_has_rehearsed_when_the_block_ends(helpers):
    with rehearsal.compiling_aside():
        pass
    assert [(helper.args[0], helper.returncode) for helper in helpers] == [(sys.executable, 0)]


def test_a_failure_does_not_wait_for_the_helper(helpers):
    with pytest.raises(KeyError), rehearsal.compiling_aside():
        raise KeyError
    assert helpers[0].returncode not in (0, None)
