"""Something that fills the view as it passes, such as a train, which a path follows as if a pan."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unmingle.video.camera.ground import InPlace
from unmingle.video.camera.homography import adjugate, displacement
from unmingle.video.camera.motion import Reader, drifts
from unmingle.video.camera.path import Path
from unmingle.video.camera.signatures import signature
from unmingle.video.camera.stabilisation import SHAKING, Images
from unmingle.video.grid import Grid

SLID = 0.25  # Share of a side by which a view has slid, if the path is the camera's own.
SAME_VIEW = 0.5  # Share of the best similarity from which a sample shows the view too.


def without_passers(
    path: Path, grid: Grid, indices: Sequence[int], images: Images, read: Reader
) -> Path:
    """The path, held still until a view is back in which the camera rested before it led far away.

    The samples have these `indices`. The path itself is returned if there is no such view.
    """
    if len(indices) < 3:
        return path
    places, side = np.array(indices) - path.frames.start, min(grid.height, grid.width)
    with np.errstate(all="ignore"):
        poses = path.from_frame(path.frames.start)
        apart = displacement(poses @ adjugate(poses[places, None]), grid)
    between = apart[:-1, places]
    rests = np.diagonal(between, 1) < SHAKING * grid.size
    if not (left := (between > side) & rests[:, None]).any():
        return path
    patterns = np.array([signature(image).patterns[0] for image in images])
    likeness = patterns[:-1] @ patterns.T
    returns = likeness * left
    home, back = divmod(int(returns.argmax()), len(images))
    if not (returns[home, back] > 0 and InPlace.of([images[home]], [images[back]]).is_uncovered()):
        return path
    # In a full turn the view slides out, while a train only covers it.
    way = np.arange(places[home], places[back], 1 if back > home else -1)
    slid = path.frames[way[np.argmax(apart[home, way] > SLID * side)]]
    if any(drifts(images[home], {1: x.image}.get) for x in read(range(slid, slid + 1))):
        return path
    shown = places[likeness[home] > SAME_VIEW * returns[home, back]]
    steps = path.steps.copy()
    steps[shown[0] + 1 : shown[-1] + 1] = np.eye(3)
    return replace(path, steps=steps)
