"""What tracking knows of a shot as a whole, and the measures that depend on it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.tracking.observations import Record
from unmingle.video.tracking.sightings import LOOK

SCENE = np.dtype(
    [
        ("width", "f8"),  # Of the frame, or 0 if that is not known.
        ("height", "f8"),
        ("count", "f8"),  # Of the individuals, likewise.
        ("typical_area", "f8"),  # Of an individual, likewise.
        ("area_weight", "f8"),
        ("look_variance", "f8", LOOK),  # Of one individual from frame to frame.
        ("look_weight", "f8"),
    ]
)

LEAST_SIZE = 4.0  # Pixels. Below this, outlines and steps no longer shrink with the object.
BORDER = 2  # Pixels by which the mask of something that the border cuts may fall short of it.
LONGEST_STRIDE = 0.12  # As a share of the frame's side. Near things do not leap across the view.
LARGE = 0.6  # The share of that from which a thing is larger than the patches of leaves or water.
AREA_MEMORY = 100.0  # Sizes of travel, by all individuals, over which the typical area is averaged.
LOOK_MEMORY = 500.0  # Sightings over which the variance of looks is.
SAME_LOOK = 0.5  # The mean of log(1 + z²) for a normal z, which makes one individual's cost 0.


@compiled
def size_of(area: float) -> float:
    """The unit of length in tracking: the side of a square with an object's area."""
    return max(math.sqrt(area), LEAST_SIZE)


@compiled
def stride(scene: Record, size: float) -> float:
    """The length by which motion is judged: the size, unless the object fills much of the view."""
    return min(size, longest_stride(scene))


@compiled
def longest_stride(scene: Record) -> float:
    side = math.sqrt(scene.width * scene.height)
    return max(LONGEST_STRIDE * side, LEAST_SIZE) if side else 1e9


@compiled
def is_large(scene: Record, size: float) -> bool:
    return size > LARGE * longest_stride(scene)


@compiled
def at_edge(scene: Record, body: Record) -> bool:
    margin = min(body.left, body.top, scene.width - body.right, scene.height - body.bottom)
    return bool(scene.width > 0 and margin < BORDER)


@compiled
def unlikeness(scene: Record, one: NDArray[Any], other: NDArray[Any]) -> float:
    """How much two looks differ. It needs no scale of the pixels, and forgives one odd band."""
    total = 0.0
    for k in range(LOOK):
        total += math.log1p((one[k] - other[k]) ** 2 / (scene.look_variance[k] + 1e-30))
    return total / LOOK - SAME_LOOK if scene.look_weight else 0.0


@compiled
def learn_area(scene: Record, area: float, travel: float) -> None:
    """What travels counts, and what is large counts more, so that leaves and crumbs do not."""
    weight = travel * size_of(area)
    scene.area_weight = scene.area_weight * (1 - travel / AREA_MEMORY) + weight + 1e-9
    scene.typical_area += (area - scene.typical_area) * weight / scene.area_weight


@compiled
def learn_look(scene: Record, known: NDArray[Any], seen: NDArray[Any]) -> None:
    scene.look_weight = min(scene.look_weight + 1, LOOK_MEMORY)
    for k in range(LOOK):
        change = (seen[k] - known[k]) ** 2 - scene.look_variance[k]
        scene.look_variance[k] += change / scene.look_weight
