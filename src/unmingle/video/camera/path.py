"""The path of a moving camera, from following every frame at a low resolution.

A frame is matched with a keyframe and not with its neighbour, so that errors add up slowly and
what moves slowly stands out. Earlier keyframes are tried again when the camera comes back to them.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from unmingle.media import Picture
from unmingle.video.camera.homography import Homography, displacement, project, rescale, warp, zoom
from unmingle.video.camera.registration import (
    BLURRED,
    CERTAIN,
    CLOSE,
    CONVINCING,
    LEAST_TRUST,
    Keypoints,
    Match,
    best,
    local_contrast,
    tracking_grid,
)
from unmingle.video.camera.signatures import TEXTURED, signature
from unmingle.video.grid import Bytes, Grid, Mask

WORN = 0.6  # Share of its first support, or of its corners in view, at which a keyframe is renewed.
STEADY = 0.7  # The same share, below which the camera may have changed its speed.
KEYFRAMES = 32  # The most that are kept.
CLOSING = 3  # Frames from one try of an earlier keyframe to the next,
NEARBY = 0.2  # which must be within this share of the frame's side.
LEARNING = 0.3  # Share of a corner's trust that each frame decides.
INHERITING = 0.1  # Share of the frame's side within which a new corner takes an old one's trust.


@dataclass(frozen=True)
class Path:
    frames: range
    steps: Homography
    """(T, 3, 3): from the frame before to each frame, on the working grid."""
    lost: Mask
    """Where that could not be found, and is only a guess."""
    changed: Mask
    """Where besides the picture is nothing like the one before, as after a cut, and that does not
    come back, as after a flash."""
    adrift: Mask
    """Where it is lost, and no keyframe is found again to make up for the guess."""

    def part(self, frames: range) -> "Path":
        places = slice(frames.start - self.frames.start, frames.stop - self.frames.start)
        masks = (mask[places] for mask in (self.lost, self.changed, self.adrift))
        return Path(frames, self.steps[places], *masks)

    def from_frame(self, anchor: int) -> Homography:
        """(T, 3, 3): from one of the frames to each."""
        poses, place = np.empty_like(self.steps), self.frames.index(anchor)
        poses[place], backward = np.eye(3), np.linalg.inv(self.steps)
        for t in range(place + 1, len(poses)):
            poses[t] = self.steps[t] @ poses[t - 1]
        for t in range(place, 0, -1):
            poses[t - 1] = backward[t] @ poses[t]
        return poses


def follow(pictures: Iterable[Picture], frames: range, grid: Grid) -> Path:
    """The path through `frames`, of which `pictures` are the intact ones."""
    steps = np.tile(np.eye(3), (len(frames), 1, 1))
    lost, changed, adrift = np.zeros((3, len(frames)), bool)
    small, follower, found = tracking_grid(grid), None, 0
    for picture in pictures:
        contrast, t = local_contrast(picture.image, small), picture.index - frames.start
        if follower:
            before = follower.latest
            steps[t], lost[t], resumes = follower.step_to(contrast)
            if resumes:
                changed[found + 1 : t] = adrift[found + 1 : t] = False
            found, adrift[t] = found if lost[t] else t, lost[t]
            changed[t] = lost[t] and _likeness(warp(before, steps[t]), contrast) < TEXTURED
        follower = follower or _Follower(contrast)
    return Path(frames, rescale(steps, small, grid), lost, changed, adrift)


def _likeness(one: Bytes, other: Bytes) -> float:
    return float(signature(one).patterns[-1] @ signature(other).patterns[-1])


@dataclass(eq=False)
class _Keyframe:
    keypoints: Keypoints
    pose: Homography
    """From it to the latest frame."""
    support: float = 0
    """The most that it has had."""


class _Follower:
    def __init__(self, contrast: Bytes) -> None:
        self._grid, self.latest, self._velocity = Grid(*contrast.shape), contrast, np.eye(3)
        self._key = _Keyframe(Keypoints.of(contrast), np.eye(3))
        self._keys, self._count = [self._key], 0

    def step_to(self, contrast: Bytes) -> tuple[Homography, bool, bool]:
        """The transform from the latest frame to this one, whether it is only a guess, and whether
        the keyframe has held."""
        self._count += 1
        key, match = self._find(contrast)
        holds = match is not None and key is self._key and match.support > CONVINCING
        step = match.transform @ np.linalg.inv(key.pose) if match else self._velocity
        self._velocity = step if match else (step + np.eye(3)) / 2
        if closed := self._close(contrast, step, key):
            key, match = closed
            step = match.transform @ np.linalg.inv(key.pose)
        step = step / np.cbrt(np.linalg.det(step))
        for each in self._keys:
            each.pose = step @ each.pose
        self._key, self.latest = key, contrast
        if match:
            self._learn(key, match)
        return step, match is None, holds

    def _find(self, contrast: Bytes) -> tuple[_Keyframe, Match | None]:
        """By ever wider searches: from the keyframe, and failing that from the latest frame."""
        key, guess = self._key, self._velocity @ self._key.pose
        match = key.keypoints.match(contrast, guess, CLOSE)
        if not match or match.support < STEADY * (key.support or CERTAIN):
            match = best(match, key.keypoints.match(contrast, guess))
        if match and match.support >= WORN * key.support / 2 and self._count > 1:
            return key, match
        fresh = self._renewed()
        other = best(
            fresh.keypoints.match(contrast, self._velocity), fresh.keypoints.search(contrast)
        )
        if not (other and other.support > CONVINCING):
            other = best(other, fresh.keypoints.search(contrast, BLURRED))
        return (self._keep(fresh), other) if other else (key, match)

    def _close(
        self, contrast: Bytes, step: Homography, key: _Keyframe
    ) -> tuple[_Keyframe, Match] | None:
        """Close a loop with an earlier keyframe: by turns the oldest nearby, and each other one."""
        earlier = self._keys[: self._keys.index(key)]
        if self._count % CLOSING or not earlier:
            return None
        distances = displacement(step @ np.array([each.pose for each in earlier]), self._grid)
        near = np.flatnonzero(distances < NEARBY * np.sqrt(self._grid.pixels))
        if not len(near):
            return None
        turn = self._count // CLOSING
        old = earlier[near[turn // 2 % len(near) if turn % 2 else 0]]
        match = old.keypoints.match(contrast, step @ old.pose, CLOSE)
        if not match or match.support < CONVINCING:
            return None
        old.support = match.support
        return old, match

    def _learn(self, key: _Keyframe, match: Match) -> None:
        trust, earned = key.keypoints.trust, np.maximum(match.agreeing, LEAST_TRUST)
        trust += LEARNING * match.visible * (earned - trust)
        key.support = max(key.support, match.support)
        in_view = min(match.visible.mean(), float(zoom(key.pose, self._grid)) ** 2)
        if min(match.support / key.support, in_view) < WORN:
            self._key = self._keep(self._renewed())

    def _renewed(self) -> _Keyframe:
        """The latest frame as a keyframe, whose corners are trusted as the nearest old ones are."""
        old, new = self._key.keypoints, Keypoints.of(self.latest)
        if len(old.corners):
            moved = project(self._key.pose, old.corners)
            distances = np.linalg.norm(new.corners[:, None] - moved, axis=2)
            close = distances.min(axis=1) < INHERITING * np.sqrt(self._grid.pixels)
            new.trust[close] = np.minimum(new.trust, old.trust[distances.argmin(axis=1)])[close]
        return _Keyframe(new, np.eye(3))

    def _keep(self, key: _Keyframe) -> _Keyframe:
        self._keys = [*(self._keys[::2] if len(self._keys) == KEYFRAMES else self._keys), key]
        return key
