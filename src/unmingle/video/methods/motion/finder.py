"""Run the motion network over a shot, and add what it finds to a method's S."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from unmingle.video.camera.canvas import Canvas
from unmingle.video.camera.homography import scaling, warp
from unmingle.video.findings import Finding, untrusted
from unmingle.video.footage import Footage
from unmingle.video.grid import Floats, Grid
from unmingle.video.methods.motion.evidence import Evidence, motion_grid, stretched
from unmingle.video.methods.network.runtime import Graph
from unmingle.video.plan import equal_parts, overlap, widen
from unmingle.video.records import Estimate, Logits, Window
from unmingle.weight_files import shipped

RUN, OVERLAP = 100, 8  # The most frames that are looked at together, and those on either side.
SURE = 0.88  # The F-measure that the network must expect of its own masks, or it warns.
NEGLIGIBLE = 0.002  # Share of the picture below which doubtful foreground hardly counts.
# The least and the greatest logit that a canvas may add. It is more often wrong about an object
# than about the background, since whatever is out of place stands out from it.
VOTES = np.array([-5.0, 3.5])
USELESS = 1.25  # The misfit at which those would have shrunk to nothing.


@dataclass(frozen=True)
class Movers:
    """What moves by itself in some frames."""

    logits: Mapping[int, Floats]
    """By the frames' numbers, on the motion grid."""
    findings: tuple[Finding, ...] = ()

    def join(
        self, estimate: Estimate, window: Window, numbers: Sequence[int], misfit: float
    ) -> Estimate:
        """The two are independent evidence, so their logits add up."""
        assert isinstance(estimate.sparse, Logits)
        objects, votes = estimate.sparse.objects.copy(), VOTES * (USELESS - misfit)
        for t in window.own:
            logits, transform = self.logits.get(numbers[t]), window.transforms[t]
            if logits is not None and transform is not None:
                transform = scaling(window.grid, Grid(*logits.shape)) @ transform
                moved = warp(logits, transform, Grid(*objects.shape[1:]), back=True)
                objects[t] = objects[t].clip(*votes) + moved
        return replace(estimate, sparse=replace(estimate.sparse, objects=objects))


class MotionFinder:
    """Divides a shot into runs, and keeps the latest of them. It is for one thread at a time."""

    def __init__(self, footage: Footage) -> None:
        self._footage = footage
        self._runs: dict[tuple[range, range], Movers] = {}

    def __call__(self, frames: range, shot: range, canvas: Canvas, pool: Executor) -> Movers:
        """For those `frames` that are in the `shot`. The frames of its `canvas` have no cut."""
        found = [self._run(x, canvas, pool) for x in equal_parts(shot, RUN) if overlap(x, frames)]
        return Movers(
            {number: each for run in found for number, each in run.logits.items()},
            tuple(finding for run in found for finding in run.findings),
        )

    def _run(self, run: range, canvas: Canvas, pool: Executor) -> Movers:
        around = canvas.frames
        if (run, around) not in self._runs:
            # Where chunks overlap, two shots take turns, each with a run and the one before.
            self._runs = dict(list(self._runs.items())[-3:])
            self._runs[run, around] = self._find(run, canvas, pool)
        return self._runs[run, around]

    def _find(self, run: range, canvas: Canvas, pool: Executor) -> Movers:
        grid, seen = motion_grid(canvas.frame), widen(run, OVERLAP, canvas.frames)
        images = {
            x.index: grid.resample(x.image) for x in self._footage.read_moving(seen, canvas.picture)
        }
        if len(images) < 2:
            return Movers({})
        evidence = Evidence(stretched(np.array(list(images.values()))), pool)
        evidence.refer_to(scipy.special.expit(self._step(evidence, pool)))
        logits = self._step(evidence, pool)
        own = {number: each for number, each in zip(images, logits, strict=True) if number in run}
        cause = "the camera travels, and what moves by itself is unclear"
        doubt = untrusted(self._footage.clip, run, cause)
        return Movers(own, (doubt,) if expected_f_measure(logits) < SURE else ())

    def _step(self, evidence: Evidence, pool: Executor) -> Floats:
        return np.array([x[0, 0] for (x,) in pool.map(self._graph, evidence.planes[:, None])])

    @cached_property
    def _graph(self) -> Graph:
        return Graph(shipped("motion.safetensors"), "motion")


def expected_f_measure(logits: Floats) -> float:
    """That of the mask, if each pixel is foreground with the probability that its logit gives."""
    chances, mask = scipy.special.expit(logits), logits > 0
    right, both = 2 * (chances * mask).mean(), chances.mean() + mask.mean()
    return float((right + NEGLIGIBLE) / (both + NEGLIGIBLE))
