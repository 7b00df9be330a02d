"""The cuts between views that are steady."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from unmingle.media import Picture
from unmingle.video.camera.infrared import already_switched
from unmingle.video.camera.motion import Reader
from unmingle.video.camera.signatures import (
    CHANGED,
    COMPARED,
    ShotSignature,
    Signature,
    differ,
    median_of_pairs,
    signature,
    stack_patterns,
)


def find_cuts(
    frames: range,
    indices: Sequence[int],
    signatures: Sequence[Signature],
    others: Iterable[Picture],
    read: Reader,
) -> list[int]:
    """The first frame of each new shot, from samples with these indices and from a few `others`."""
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
