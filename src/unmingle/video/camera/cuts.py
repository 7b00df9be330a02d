"""Shot boundaries, and whether the camera pans or zooms."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.media import Picture
from unmingle.video.camera.registration import Keypoints, displacement, warp
from unmingle.video.camera.signatures import (
    CHANGED,
    COMPARED,
    TEXTURED,
    ShotSignature,
    differ,
    signature,
)
from unmingle.video.camera.stabilisation import PROBES, Stabiliser
from unmingle.video.grid import Floats, Grid

DRIFT = 2.0  # Pixels of a 320 × 240 frame by which the view must move between two probes.
LAG = 8  # The fewest frames between them: over fewer, ripples drift as one, like a panned view.

Images = Sequence[NDArray[Any]]


def find_cuts(
    indices: Sequence[int], images: Images, read: Callable[[range], Iterable[Picture]]
) -> list[int]:
    """The first frame of each new shot, from samples with these indices."""
    signatures = list(map(signature, images))
    similarity = np.array([size @ size.T for size in map(np.array, zip(*signatures, strict=True))])

    def within(part: slice) -> Floats:
        block = similarity[:, part, part]
        return np.asarray(np.median(block[:, *np.triu_indices(block.shape[1], 1)], axis=1))

    def is_cut(before: slice, start: int) -> bool:
        after = slice(start, start + COMPARED)
        across = similarity[:, before, before.stop : after.stop].max(axis=(1, 2))
        return differ(np.minimum(within(before), within(after)), across)

    cuts, first = [], 0
    for split in range(2, len(images) - 1):
        before = slice(max(split - COMPARED, first), split)
        if split - first < 2 or (similarity[:, before, split].max(axis=1) > CHANGED).all():
            continue  # No similarity is above 1, so that sample is of the same shot.
        # A few samples of a transition may come before the new shot settles.
        starts = range(split, min(split + COMPARED, len(images) - 1))
        if any(is_cut(before, start) for start in starts):
            shot = ShotSignature(signatures[before])
            between = range(indices[split - 1] + 1, indices[split])
            changed = (each.index for each in read(between) if shot.excludes(signature(each.image)))
            cuts.append(next(changed, indices[split]))
            first = split
    return cuts


def camera_moves(
    indices: Sequence[int],
    images: Images,
    plate: NDArray[Any],
    read: Callable[[range], Iterable[Picture]],
) -> bool:
    """Whether the camera pans or zooms, further than it can be followed from the plate."""
    stabiliser = Stabiliser(plate)
    size, moves, reads = Grid(*images[0].shape[:2]).size, 0, 0
    step = max(len(images) // PROBES, math.ceil(LAG * len(images) / (indices[-1] - indices[0] + 1)))
    for first, last in pairwise(range(0, len(images), step)):
        one, other = images[first], images[last]
        if not (shot := ShotSignature([signature(one)])).excludes(signature(other)):
            continue
        if stabiliser.register(one) is not None and stabiliser.register(other) is not None:
            continue
        keypoints = Keypoints.of(one)
        transform = keypoints.register(other)
        if transform is None and reads < 3:  # It may be too fast to follow from probe to probe.
            reads, soon = reads + 1, indices[first] + LAG
            other = next((picture.image for picture in read(range(soon, soon + 1))), one)
            transform = keypoints.register(other)
        if transform is not None and displacement(transform, one.shape) > DRIFT * size:
            # On a plain ground an object has all the corners, but little of the picture.
            aligned = warp(other, transform, back=True)
            moves += shot.similarity_to(signature(aligned))[0] > 2 * TEXTURED
    return bool(moves >= 2)
