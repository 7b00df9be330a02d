"""``camera.csv``: how far the scene has moved in each frame, which is a microscope's drift."""

import csv
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from unmingle.jobs.outputs.base import JoinedRun, Output
from unmingle.media import Clip
from unmingle.video.camera.homography import Homography, Points, adjugate, project

COLUMNS = ["frame", "time", "reference", "shift_x", "shift_y", "rotation", "scale"]
ENTRIES = [f"h{row}{column}" for row in "123" for column in "123"]
FURTHEST = 100.0  # Times the scale at which a new reference is taken. A drive would overflow.


@dataclass(frozen=True)
class Pose:
    """The motion of the scene from a reference frame to a later one."""

    reference: int
    homography: Homography = field(default_factory=partial(np.eye, 3))
    affine: Homography = field(default_factory=partial(np.eye, 3))
    """About the middle. It is made of each step's motion there, and so outlasts a whole turn."""
    rotation: float = 0.0

    def then(self, step: Homography, middle: Points, aspect: float) -> "Pose":
        homography, affine = step @ self.homography, _linearised(step, middle) @ self.affine
        (a, b), (c, d) = affine[:2, :2]
        angle = math.degrees(math.atan2(c / aspect - b * aspect, a + d))
        rotation = self.rotation + math.remainder(angle - self.rotation, 360)
        return Pose(self.reference, homography / homography[2, 2], affine, rotation)

    @property
    def is_sound(self) -> bool:
        stretches = np.linalg.svd(self.affine[:2, :2], compute_uv=False)
        return bool(1 / FURTHEST < stretches[1] <= stretches[0] < FURTHEST)

    @cached_property
    def cells(self) -> list[str]:
        scale = math.sqrt(abs(np.linalg.det(self.affine)))
        numbers = *self.affine[:2, 2].round(3), round(self.rotation, 4), round(scale, 6)
        return [
            str(self.reference),
            *(f"{x + 0.0:.10g}" for x in (*numbers, *self.homography.flat)),
        ]


class CameraTable(Output):
    def file_name(self, clip: Clip) -> str:
        return "camera.csv"

    def derive(self, path: Path, run: JoinedRun) -> None:
        with path.open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(COLUMNS + ENTRIES)
            table.writerows(_rows(run))


def _rows(run: JoinedRun) -> Iterator[list[object]]:
    highlights, pose = run.highlights, None
    frames = highlights.whole[: len(highlights)]
    breaks = set(highlights.cuts).union(*(range(*ends) for ends in highlights.unfollowed))
    lost = {frame for loss in run.lost for frame in loss.frames}
    middle = (np.array(run.linked.shape[::-1]) - 1) / 2
    transforms = run.linked.transforms(frames)
    for frame, time, transform in zip(frames, highlights.times, transforms, strict=True):
        if frame in lost:
            continue
        if pose is None or frame in breaks:
            pose = Pose(frame)
        elif transform is not None:
            pose = pose.then(adjugate(transform), middle, float(highlights.pixel_aspect))
            pose = pose if pose.is_sound else Pose(frame)
        yield [frame, round(float(time), 6), *pose.cells]


def _linearised(step: Homography, middle: Points) -> Homography:
    """Around the point that the step takes across the middle, so that a pan does not stretch."""
    (moved,) = project(step, middle[None])
    start = middle - (moved - middle) / 2
    (end,), depth = project(step, start[None]), step[2] @ [*start, 1]
    linear = (step[:2, :2] - np.outer(end, step[2, :2])) / depth
    return np.vstack([np.c_[linear, end - middle - linear @ (start - middle)], [0, 0, 1]])


CAMERA = CameraTable()
