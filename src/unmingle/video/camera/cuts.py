"""Shot boundaries, and whether the camera pans or zooms."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.media import Picture
from unmingle.video.camera.infrared import already_switched
from unmingle.video.camera.registration import Keypoints, displacement, warp
from unmingle.video.camera.signatures import (
    CHANGED,
    COMPARED,
    TEXTURED,
    ShotSignature,
    Signature,
    differ,
    median_of_pairs,
    signature,
    stack_patterns,
)
from unmingle.video.camera.stabilisation import PROBES, Stabiliser
from unmingle.video.grid import Grid

DRIFT = 2.0  # Pixels of a 320 × 240 frame by which the view must move between two probes.
LAG = 8  # The fewest frames between them: over fewer, ripples drift as one, like a panned view.

Images = Sequence[NDArray[Any]]
Reader = Callable[[range], Iterable[Picture]]


def find_cuts(
    frames: range, indices: Sequence[int], images: Images, others: Iterable[Picture], read: Reader
) -> list[int]:
    """The first frame of each new shot, from samples with these indices and from a few `others`."""
    signatures = list(map(signature, images))
    seen = dict(zip(indices, signatures, strict=True))
    seen |= {picture.index: signature(picture.image) for picture in others}
    cuts = list(chain.from_iterable(_sudden_cuts(gap, frames, read) for gap in _changes(seen)))
    for gap, shot in _lasting_changes(indices, signatures):
        if not any(cut in gap for cut in cuts):
            changed = (one.index for one in read(gap[:-1]) if shot.excludes(signature(one.image)))
            cuts.append(next(changed, gap[-1]))
    return sorted(set(cuts))


def _changes(seen: dict[int, Signature]) -> list[range]:
    """The frames between each two pictures of which one does not fit the other's steady view."""
    indices, gaps = sorted(seen), list[range]()
    signatures = [seen[index] for index in indices]
    for split in range(1, len(indices)):
        before, after = signatures[max(split - 2, 0) : split], signatures[split : split + 2]
        sides = (before, after[0]), (after, before[-1])
        if any(len(x) > 1 and ShotSignature(x).excludes(y, knocks=False) for x, y in sides):
            start = indices[split - 1] + 1
            joins = gaps and start < gaps[-1].stop + 2 * COMPARED
            gaps.append(range(gaps.pop().start if joins else start, indices[split] + 1))
    return gaps


def _sudden_cuts(gap: range, frames: range, read: Reader) -> Iterator[int]:
    """The frames of a gap at which one steady picture gives way to another, however briefly."""
    around = range(max(gap.start - COMPARED, frames.start), min(gap.stop + COMPARED, frames.stop))
    upcoming = ((picture.index, signature(picture.image)) for picture in read(around))
    before, after = deque[Signature](maxlen=COMPARED), deque(islice(upcoming, COMPARED))
    while after:
        index, first = after[0]
        if index in gap and len(before) > 1:
            shot = ShotSignature(before)
            # A camera that shakes can rest for a few frames, which is no knock.
            if shot.excludes(first, knocks=False) and shot.is_cut_to(
                [one for _, one in after], knocks=False
            ):
                yield index - already_switched([one.surfaces for one in before], first.surfaces)
                before.clear()
        before.append(after.popleft()[1])
        after.extend(islice(upcoming, 1))


def _lasting_changes(
    indices: Sequence[int], signatures: Sequence[Signature]
) -> Iterator[tuple[range, ShotSignature]]:
    """The frames among which a shot ends for good, be it by a knock or a fade; and that shot."""
    similarity = np.array([size @ size.T for size in stack_patterns(signatures)])

    def is_cut(before: slice, start: int) -> bool:
        after = slice(start, start + COMPARED)
        across = similarity[:, before, before.stop : after.stop].max(axis=(1, 2))
        one, other = (median_of_pairs(similarity[:, part, part]) for part in (before, after))
        return differ(np.minimum(one, other), across)

    first = 0
    for split in range(2, len(indices) - 1):
        before = slice(max(split - COMPARED, first), split)
        if split - first < 2 or (similarity[:, before, split].max(axis=1) > CHANGED).all():
            continue  # No similarity is above 1, so that sample is of the same shot.
        # A few samples of a transition may come before the new shot settles.
        starts = range(split, min(split + COMPARED, len(indices) - 1))
        if any(is_cut(before, start) for start in starts):
            gap = range(indices[split - 1] + 1, indices[split] + 1)
            yield gap, ShotSignature(signatures[before])
            first = split


def camera_moves(
    indices: Sequence[int],
    images: Images,
    plate: NDArray[Any],
    read: Reader,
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
