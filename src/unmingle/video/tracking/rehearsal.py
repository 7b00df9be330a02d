"""Compiling the tracker's kernels before they are needed, which takes seconds after installing."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from unmingle.cpu import awaits_compiling
from unmingle.video.tracking.association import find_candidates
from unmingle.video.tracking.bodies import BODY
from unmingle.video.tracking.objects import Object
from unmingle.video.tracking.observations import observe_objects
from unmingle.video.tracking.tracker import Tracker, TrackingConfig
from unmingle.video.tracking.visits import is_solid


@contextmanager
def compiling_aside() -> Iterator[None]:
    """Have another process fill the cache on disk meanwhile, and wait for it at the end.

    A thread would not do, since Numba compiles one kernel at a time and mostly holds the GIL.
    """
    if not awaits_compiling(find_candidates):
        yield
        return
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as helper:
        try:
            yield
        except BaseException:
            helper.kill()
            raise


def rehearse_tracking(config: TrackingConfig) -> None:
    """Track two squares that meet and part again."""
    tracker = Tracker(config)
    for t in range(12):
        lefts = 4 * t, 44 - 4 * t
        tracker.update(observe_objects(t, t, [Object(x, 0, 9, 9, x + 4, 4, 81) for x in lefts]))
    tracker.finish()
    is_solid(np.ones(1, BODY)[0], 1.0)  # As a sudden visitor is judged.


if __name__ == "__main__":
    rehearse_tracking(TrackingConfig())
