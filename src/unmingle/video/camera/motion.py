"""Whether a camera is still, shakes or moves, as a few of a shot's samples tell.

Water, leaves and crowds move too, and much of a picture may move as one. So a motion is taken for
the camera's only if undoing it makes two whole pictures more alike than they were.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice, pairwise
from operator import itemgetter
from statistics import fmean, mode
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from unmingle.media import Picture
from unmingle.media.clip import spread
from unmingle.video.camera.ground import InPlace, is_constellation, share_a_ground
from unmingle.video.camera.homography import (
    Homography,
    displacement,
    footprint,
    rescale,
    step_back,
    warp,
)
from unmingle.video.camera.registration import Match, outwardness
from unmingle.video.camera.signatures import (
    TEXTURED,
    ShotSignature,
    Signature,
    pattern_grids,
    signature,
)
from unmingle.video.camera.stabilisation import FARTHEST, Images, Stabiliser, is_shaking
from unmingle.video.filters import blur, brightness, median
from unmingle.video.grid import Grid

PROBES = 12  # Samples that are compared with the middle one,
ODDEST = 3  # and so many more that are least like the next, for a move that is brief.
# Lengths are in pixels of a 320 × 240 frame.
WIDEST_SWAY = 8.0  # From its middle position, beyond which a camera has left its view,
JOLT = 2.0  # unless it jumps to and fro by this much from frame to frame.
# By how much it must move in so many frames, if it is out of sight of the middle one. Ripples drift
# as one too, like a panned view, but they change their shape before they have gone as far.
DRIFTS = {8: 2.0, 3: 8.0, 1: 20.0}
SWAY_TESTS, DRIFT_TESTS = 3, 4  # The most probes that are put to each of those tests.
DOUBTFUL = 0.45  # The support below which a probe may have drifted.
LOST = 0.25  # Share of the probes that a shake may blur beyond recognition.
WIDE = 0.6  # The spread below which a coarse pattern may be that of objects on a plain ground.
RESTLESS = 0.01  # Share of its brightness by which the median pixel strays, if all changes.
BROAD = 5  # Coarse pixels over which such a change holds, and noise does not.
BETTER = 1.5  # Times by which undoing a move must raise the similarity of two pictures.
ALIKE = TEXTURED, 0.2  # What it must be raised to, in the fine pattern or in the coarse one.
SHARED = 0.25  # Share of the probes with a flow's ground. A swing shows a view only once more.
LEAD = 2  # Votes by which a move, or a shake or a crowd, must be ahead.

Verdict = Literal["stays", "restless", "crowd", "flow", "drift", "moves in part", "moves"]
"""If nothing stays put, a view is restless. A crowd passes as one before a scene that stays, and a
flow over a plain ground. A drift is a flow that remains in view."""
MOVING, PASSING = ("drift", "moves in part", "moves"), ("crowd", "flow")

Reader = Callable[[range], Iterable[Picture]]
Soon = Callable[[int], NDArray[Any] | None]
"""The picture that is so many frames away from a given one."""


class Motion:
    """What the samples of a shot, which have these numbers, tell of its camera."""

    def __init__(self, indices: Sequence[int], images: Images) -> None:
        self._indices, self._images, self._grid = indices, images, Grid(*images[0].shape[:2])
        self._probes = range(len(images))[:: max(1, len(images) // PROBES)]
        self._middle = images[self._probes[len(self._probes) // 2]]
        self._search, self._nearby = Stabiliser(self._middle).search, dict[int, NDArray[Any]]()
        self._found = {place: self._search(images[place]) for place in self._probes}
        usual = [x.transform / x.transform[2, 2] for x in self._found.values() if x]
        self._centre = np.linalg.inv(np.median(usual, axis=0)) if usual else np.eye(3)
        self.misfit = 1 - len(usual) / len(self._probes)
        """The share of the probes in which no part of the middle one's view is found."""

    def stabiliser(self) -> Stabiliser | None:
        """If the camera shakes, one that aligns frames with the middle of their positions."""
        found = {place: x.transform @ self._centre for place, x in self._found.items() if x}
        if self.misfit > 0.5 or not is_shaking(list(found.values()), self._grid):
            return None
        if self._is_slow_flow(list(found.values())):
            return None
        probes = [self._images[place] for place in found]
        aligned = list(map(partial(warp, back=True), probes, found.values()))
        before, after = (
            ShotSignature(list(map(signature, x))).similarity for x in (probes, aligned)
        )
        is_wide = np.median([x.spread for x in self._found.values() if x]) > WIDE
        fine, coarse = after > np.maximum(before, ALIKE)
        is_better = fine or (coarse and is_wide and after[0] > before[0])
        reach = max(displacement(x, self._grid) for x in found.values()) / max(self._middle.shape)
        is_better = is_better or (reach < FARTHEST and is_constellation(probes, aligned))
        # The median of the aligned probes has no objects, whose corners would mislead.
        return Stabiliser(np.median(aligned, axis=0)) if is_better else None

    def judge(self, signatures: Sequence[Signature], read: Reader) -> Verdict:
        """Whether the camera leaves its view, so that every frame should be followed."""
        likeness = [one.patterns[0] @ other.patterns[0] for one, other in pairwise(signatures)]
        odd = *np.argsort(likeness, kind="stable")[:ODDEST].tolist(), len(likeness)
        others = set(odd) - self._found.keys()
        found = self._found | {n: self._search(self._images[n]) for n in sorted(others)}
        far = self._far(found)
        # What little of a probe is found may be an object that the camera follows.
        doubtful = [n for n, x in sorted(found.items()) if not (x and x.support > DOUBTFUL)]
        tested = list(far)[:SWAY_TESTS]
        tested += [doubtful[n] for n in spread(range(len(doubtful)), DRIFT_TESTS)]
        reach = max(far.values(), default=0) / max(self._middle.shape)
        stays = self.misfit < LOST and reach < FARTHEST
        votes = list[Verdict]()
        for place in dict.fromkeys(tested):
            image, soon = self._images[place], partial(self._soon, place, read=read)
            if stays and _shakes(image, soon):
                votes.append("stays")
            elif place in far or drifts(image, soon):
                votes.append(self._what_moves(image, leaves=not stays))
            if abs(lead := sum(1 if x in MOVING else -1 for x in votes)) == LEAD:
                if lead > 0:
                    return mode(x for x in votes if x in MOVING)
                break
        if passing := [x for x in votes if x in PASSING]:
            return mode(passing)
        return "restless" if self._is_restless() else "stays"

    def _is_restless(self) -> bool:
        """Whether all of the picture changes and nothing in it stays put, as over open water."""
        coarse = pattern_grids(self._middle)[-1]
        if self.misfit <= 0.5 or min(coarse.height, coarse.width) < BROAD:
            return False
        greys = np.array(
            [brightness(coarse.resample(np.float32(1) * self._images[n])) for n in self._probes]
        )
        greys /= np.median(np.abs(greys), axis=(1, 2), keepdims=True) + np.float32(1e-30)
        changes = greys - median(greys)
        fine, broad = (np.median(np.abs(x)) for x in (changes, [blur(x, BROAD) for x in changes]))
        return bool(fine > RESTLESS and broad > fine / 2)  # Blurring would remove noise.

    def _what_moves(self, image: NDArray[Any], *, leaves: bool) -> Verdict:
        """Of a sample in which much moves as one. It may be a crowd, a train or a flow."""
        probes = [self._images[n] for n in self._probes]
        scene = InPlace.of([image, self._middle], probes)
        if scene.is_behind_a_crowd():
            return "crowd"
        shares = partial(share_a_ground, image)
        like_middle = image is not self._middle and shares(self._middle)
        if like_middle and fmean(shares(x) for x in probes if x is not image) > SHARED:
            return "flow" if leaves else "drift"
        return "moves in part" if scene.is_in_part() else "moves"

    def _is_slow_flow(self, transforms: Sequence[Homography]) -> bool:
        """Whether what the probes have followed creeps far, and over a plain ground."""
        steps = [displacement(step_back(x, y), self._grid) for x, y in pairwise(transforms)]
        return any(
            np.median(steps) < distance / 2 and share_a_ground(self._images[place], self._middle)
            for place, distance in islice(self._far(self._found).items(), 1)
        )

    def _far(self, found: dict[int, Match | None]) -> dict[int, float]:
        """The probes that have left the middle position, and by how much: the farthest first."""
        matched = {place: match for place, match in found.items() if match}
        moves = {
            n: displacement(x.transform @ self._centre, self._grid) for n, x in matched.items()
        }
        return {
            place: float(distance)
            for place, distance in sorted(moves.items(), key=itemgetter(1), reverse=True)
            if distance > WIDEST_SWAY * self._grid.size
            and _explains(matched[place], self._middle, self._images[place])
        }

    def _soon(self, place: int, lag: int, read: Reader) -> NDArray[Any] | None:
        """A picture from about `lag` frames after a sample, or before it near the end."""
        indices, longest = np.array(self._indices), max(DRIFTS)
        index, way = int(indices[place]), 1 if indices[place] + lag <= indices[-1] else -1
        nearest = int(np.abs(indices - index - way * lag).argmin())
        if abs(indices[nearest] - index - way * lag) <= lag // 3:
            return self._images[nearest]
        if index + way * lag not in self._nearby:  # One seek serves every lag.
            first, last = sorted((index + way, index + way * longest))
            frames = range(max(first, indices[0]), min(last, indices[-1]) + 1)
            self._nearby = {picture.index: picture.image for picture in read(frames)}
        return self._nearby.get(index + way * lag)


def drifts(picture: NDArray[Any], soon: Soon) -> bool:
    """Whether the camera moves at the time of this picture."""
    grid, search = Grid(*picture.shape[:2]), Stabiliser(picture).search
    for lag, least in DRIFTS.items():
        if (other := soon(lag)) is None or not (match := search(other)):
            continue
        if displacement(match.transform, grid) > least * grid.size:
            if _explains(match, picture, other):
                return True
        elif match.support > DOUBTFUL:
            break
    return False


def _shakes(picture: NDArray[Any], soon: Soon) -> bool:
    """Whether it moves at once, but in three frames not even twice as far."""
    grid, search = Grid(*picture.shape[:2]), partial(Stabiliser(picture).search, blurred=True)
    matches = (None if x is None else search(x) for x in map(soon, (1, 3)))
    steps = [float(displacement(match.transform, grid)) for match in matches if match]
    return len(steps) == 2 and steps[0] > max(JOLT * grid.size, steps[1] / 2)


def _explains(match: Match, one: NDArray[Any], other: NDArray[Any]) -> bool:
    """In the fine pattern, or in the coarse one, which noise does not hide."""
    transform = match.transform
    patterns = (signature(x).patterns for x in (one, other, warp(other, transform, back=True)))
    for least, grid, view, before, after in zip(ALIKE, pattern_grids(one), *patterns, strict=True):
        shared = footprint(rescale(transform, Grid(*one.shape[:2]), grid), grid, grid)
        weights = (outwardness(grid.points, grid) * shared).ravel()
        weighted = view * weights / (weights.mean() or 1)
        if weighted @ after > max(BETTER * weighted @ before, least):
            return True
        if match.spread < WIDE:
            break
    return False
