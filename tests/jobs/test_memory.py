"""Running out of memory is one line, in whichever library and process it happens."""

import errno
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from jobs.footage import FRAMES

from unmingle.cli import main
from unmingle.jobs.executors.processes import Processes
from unmingle.jobs.executors.workers import Shared, Workers
from unmingle.media import write_image

pytestmark = pytest.mark.usefixtures("workplace")

SIDE = 2**30  # A square of this many bytes a side is past any machine's addresses.


def too_much_for_opencv(worker=None):
    cv2.resize(np.zeros((2, 2), np.uint8), (SIDE, SIDE))


def throw(error):
    raise error


SHORTAGES = {
    "numpy": lambda: np.ones((SIDE, SIDE), np.uint8),
    "opencv": too_much_for_opencv,
    "torch": lambda: pytest.importorskip("torch").empty(SIDE, SIDE),
    "ffmpeg": lambda: av.error.err_check(-errno.ENOMEM),
    "ffmpeg's threads": lambda: av.error.err_check(-errno.EAGAIN),
    "thread": lambda: throw(RuntimeError("can't start new thread")),
    "system": lambda: throw(OSError(errno.ENOMEM, "Cannot allocate memory")),
    "loader": lambda: throw(ImportError("libx.so: failed to map segment from shared object")),
}


def fail_with(shortage, monkeypatch):
    monkeypatch.setattr("unmingle.jobs.commands.image.denoise_image", lambda *_, **__: shortage())
    for name in ("a.png", "b.png"):
        write_image(name, FRAMES[0])


@pytest.mark.parametrize("place", SHORTAGES)
def test_a_single_run_and_each_input_of_a_batch_say_so(place, monkeypatch, capsys):
    fail_with(SHORTAGES[place], monkeypatch)
    assert main(["image", "a.png", "-o", "out"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("unmingle: error: out of memory")
    assert not Path("out").exists()

    assert main(["image", "a.png", "b.png", "-o", "out"]) == 1
    inputs = json.loads(Path("out/summary.json").read_bytes())["inputs"]
    assert [one["error"] for one in inputs] == ["a.png: out of memory", "b.png: out of memory"]


def test_another_failure_of_opencv_is_not_taken_for_it(monkeypatch):
    fail_with(partial(cv2.resize, FRAMES[0], (0, 0)), monkeypatch)
    with pytest.raises(cv2.error):
        main(["image", "a.png", "-o", "out"])


class Unloadable:
    """As a task whose libraries there is no room to import."""

    def __reduce__(self):
        return bytearray, (SIDE * SIDE,)


def test_a_worker_hands_back_a_plain_error():
    with ThreadPoolExecutor(1) as executor, pytest.raises(MemoryError):
        Workers(executor).call(too_much_for_opencv, Shared({}))


def test_a_worker_that_cannot_load_its_libraries_prints_nothing(capfd):
    with Processes(1, preload="no_such_module") as processes:
        assert isinstance(processes.submit(id, Unloadable()).exception(), MemoryError)
    assert not capfd.readouterr().err
