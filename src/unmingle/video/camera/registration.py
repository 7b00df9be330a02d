"""Image registration: the homography between two pictures, from tracked corners.

A moving object has corners that agree on a motion too, and often more than the scene has. So the
corners are spread evenly, which makes their number a measure of area, and they count for more
towards the frame's border, since a camera keeps what it follows in the middle.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy import fft
from numpy.typing import NDArray

from unmingle.video.camera.homography import (
    Homography,
    Points,
    outline,
    project,
    translation,
    warp,
)
from unmingle.video.filters import blur, brightness, erode, halve
from unmingle.video.grid import Bytes, Floats, Grid, Mask

# Lengths are in pixels of the grid on which corners are tracked.
PIXELS = 320 * 240  # The most that a frame has there.
CORNERS = 160  # About so many are found in a frame that has texture everywhere.
SURROUND = 21  # Side of the square over which light is evened out.
PATCH = 13  # Side of the patch that is tracked around each corner.
UNLIKE = 0.8  # Difference of two patches, in shares of their contrast, at which they do not match.
# Shares of a patch's contrast that a 3 × 3 mean leaves: of noise, and of what is surely the scene.
SMOOTHNESS = 0.4, 0.6
LEAST_TRUST = 0.1  # Of a corner that seems to be noise, or that never agrees.
SUPPORT, FEWEST = 0.15, 8  # The share and the number of the corners that must agree on a motion.
CONVINCING, CERTAIN = 0.3, 0.7  # Those with which a match is believed, and no other is looked for.
SPREAD = 0.15  # Share of the frame that they must be spread over.
CENTRAL = 0.04  # The weight of a corner in the middle of the frame, against one at its border.
HYPOTHESES = 128  # Pairs of corners. If a fifth agree, all pairs fail once in 200 times.
RIVAL = 0.5  # Share of the highest correlation above which another shift is tried.
REFITS = 4
FINEST = 0.02  # The least error of a tracked corner.
NEEDED = 1.15  # Times by which shear and perspective must lower the errors, or else are left out.
SKEW = 0.5  # The deviation that is expected of shear and perspective, at the frame's border.


def tracking_grid(frame: Grid) -> Grid:
    return frame.at_most(PIXELS)


def local_contrast(image: NDArray[Any], grid: Grid) -> Bytes:
    """Detail divided by its local strength, which neither the light nor the bit depth changes."""
    grey = brightness(grid.resample(image))
    detail = grey - blur(grey, SURROUND)
    size = np.abs(detail)
    strength = blur(size, 2 * SURROUND + 1) + size.mean() + np.float32(1e-30)
    return np.asarray((128 + 64 * detail / strength).clip(0, 255), np.uint8)


def outwardness(points: Points, frame: Grid) -> Points:
    """The weights of points as witnesses of the camera's motion."""
    x, y = np.moveaxis((2 * points + 1) / (frame.width, frame.height) - 1, -1, 0)
    return np.asarray(CENTRAL + (1 - CENTRAL) * np.maximum(x * x, y * y) ** 2)


@dataclass(frozen=True)
class Reach:
    """How far corners are looked for."""

    levels: int
    """Of the pyramid. Each doubles how far a guess may be off."""
    patch: int = PATCH
    agreement: float = 1.0
    """How near a corner must be to where the camera's motion puts it."""


CLOSE, NEAR = Reach(1), Reach(2)
BLURRED = Reach(3, 21, 2.5)
"""For a jolt, which smears a frame and bends it by the rolling shutter."""


@dataclass(frozen=True)
class Match:
    transform: Homography
    support: float
    """The share of the corners in view that agree with it, by their weights."""
    found: float
    """The share that are recognised at all, wherever they are."""
    spread: float
    """The share of the frame that those are spread over."""
    visible: Mask
    agreeing: Mask


@dataclass(frozen=True)
class Keypoints:
    """The corners of a picture."""

    contrast: Bytes
    corners: Floats
    """(N, 2)"""
    strength: Floats
    """The mean contrast of each one's patch."""
    trust: Floats
    """From 0 to 1: how likely each is to be part of the scene."""

    @classmethod
    def of(cls, contrast: Bytes, frame: Grid | None = None, known: Mask | None = None) -> Self:
        """Of a frame; or of the `known` part of a canvas, as densely as in such a `frame`."""
        apart = 0.8 * math.sqrt((frame.pixels if frame else contrast.size) / CORNERS)
        inner = np.zeros(contrast.shape, np.uint8)
        inner[PATCH // 2 : -PATCH // 2, PATCH // 2 : -PATCH // 2] = 1
        inner &= True if known is None else erode(known, PATCH)
        found = cv2.goodFeaturesToTrack(contrast, 0, 0.01, apart, mask=inner, blockSize=5)
        corners = np.array([] if found is None else found, np.float32).reshape(-1, 2)
        x, y = corners.astype(int).T
        detail = contrast - np.float32(128)
        strength, smooth = (blur(np.abs(each), PATCH)[y, x] for each in (detail, blur(detail, 3)))
        trust = np.interp(smooth / np.maximum(strength, 1), SMOOTHNESS, (LEAST_TRUST, 1))
        return cls(contrast, corners, strength, trust.astype(np.float32))

    def search(self, contrast: Bytes, reach: Reach = NEAR) -> Match | None:
        """As `match`, for a picture of the same size that may have shifted by any amount."""
        match = self.match(contrast, np.eye(3), reach)
        if (match and match.support > CERTAIN) or len(self.corners) < FEWEST:
            return match
        # Beside an object, the coarse levels of a pyramid follow that and not the scene.
        guess = _other_shift(self.contrast, contrast, match)
        if guess is None:
            return match
        return best(match, self.match(contrast, guess, replace(reach, levels=reach.levels - 1)))

    def match(
        self, contrast: Bytes, guess: Homography, reach: Reach = NEAR, *, refines: bool = False
    ) -> Match | None:
        """The transform from this picture to a frame, or None if too few corners agree on one.

        Where they leave its shear and perspective in doubt, those are taken to be 0; or to be the
        guess's, if it only `refines` that.
        """
        frame = Grid(*contrast.shape)
        middle, expected = outline(frame)[2] / 2, project(guess, self.corners)
        visible = (np.abs(expected - middle) <= middle - PATCH // 2).all(axis=1)
        if visible.sum() < FEWEST:
            return None
        weights = self.trust[visible] * outwardness(expected[visible], frame)
        before = self.corners[visible]
        aligned = warp(contrast, guess, Grid(*self.contrast.shape), back=True)
        moved, found, errors = cv2.calcOpticalFlowPyrLK(
            self.contrast, aligned, before, None, winSize=(reach.patch,) * 2, maxLevel=reach.levels,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02),
        )  # fmt: skip
        alike = (found[:, 0] > 0) & (errors[:, 0] < UNLIKE * self.strength[visible])
        if alike.sum() < FEWEST:
            return None
        before, moved, share = before[alike], moved[alike], weights[alike] / weights.sum()
        after = moved if refines else project(guess, moved)
        misses = _consensus(before, moved, share, reach.agreement)
        transform, misses = _refit(
            before, after, self.trust[visible][alike], misses, reach.agreement, frame
        )
        near = misses < reach.agreement
        if near.sum() < FEWEST or (support := float(share[near].sum())) < SUPPORT:
            return None
        spread = 12 * math.sqrt(abs(np.linalg.det(np.cov(before[near].T)))) / frame.pixels
        if spread < SPREAD:
            return None
        agreeing = np.zeros_like(visible)
        agreeing[np.flatnonzero(visible)[alike][near]] = True
        return Match(
            guess @ transform if refines else transform,
            support,
            float(share.sum()),
            spread,
            visible,
            agreeing,
        )


def best(*matches: Match | None) -> Match | None:
    return max(filter(None, matches), key=lambda match: match.support, default=None)


def _other_shift(one: Bytes, other: Bytes, match: Match | None) -> Homography | None:
    """The highest peak of two pictures' correlation, but for a match's; None if it is low."""
    first, second = (halve(x) - np.float32(128) for x in (one, other))
    grid = Grid(*first.shape)
    first *= outwardness(grid.points, grid)
    spectrum = fft.rfft2(second) * fft.rfft2(first).conj()
    surface = fft.fftshift(fft.irfft2(spectrum, first.shape, (0, 1)))
    shifts, highest = 2 * (grid.points - (grid.width // 2, grid.height // 2)), surface.max()
    if match:
        middle = outline(grid)[2:3]
        found = project(match.transform, middle)[0] - middle[0]
        surface[(np.abs(shifts - found) < PATCH / 4).all(axis=2)] = 0
    peak = shifts.reshape(-1, 2)[surface.argmax()]
    return translation(*peak) if surface.max() > RIVAL * highest else None


def _consensus(before: Points, after: Points, weights: Floats, agreement: float) -> Points:
    """RANSAC: each point's distance from the similarity transform that most weight is near."""
    z, w = (np.ascontiguousarray(x, np.float32).view(np.complex64)[:, 0] for x in (before, after))
    draws = np.random.default_rng(0).random((2, HYPOTHESES, 1))
    one, other = np.searchsorted(np.cumsum(weights)[:-1], draws * weights.sum())
    other = np.where(one == other, other - 1, other)
    misses = np.abs(w[one] + (w[other] - w[one]) / (z[other] - z[one]) * (z - z[one]) - w)
    return np.asarray(misses[np.argmax(1 / (1 + (2 * misses / agreement) ** 2) @ weights)])


def _refit(
    before: Points, after: Points, weights: Floats, misses: Points, agreement: float, frame: Grid
) -> tuple[Homography, Points]:
    """Reweighted least squares, from these first distances. Gives the last ones too."""
    radius = math.hypot(frame.height, frame.width) / 2
    sources, targets = (
        np.diag([1 / radius, 1 / radius, 1]) @ translation(*-x.mean(axis=0))
        for x in (before, after)
    )
    (x, y), (u, v) = project(sources, before).T, project(targets, after).T
    zero, one = np.zeros_like(x), np.ones_like(x)
    rows = np.array(
        [
            [x, y, one, zero, zero, zero, -x * u, -y * u, u],
            [zero, zero, zero, x, y, one, -x * v, -y * v, v],
        ]
    )

    a, b, _, d, e, _, g, h = np.eye(8)  # The entries of a homography, but for the last.
    skews = np.array([a - e, b + d, g, h])  # These are 0 in a similarity transform.

    def solve(normal: NDArray[Any], stiffness: float) -> tuple[Homography, Points]:
        prior = stiffness * skews.T @ skews + 1e-9 * np.eye(8)
        entries = np.linalg.solve(normal[:8, :8] + prior, normal[:8, 8])
        transform = np.linalg.inv(targets) @ np.append(entries, 1).reshape(3, 3) @ sources
        return transform, np.linalg.norm(project(transform, before) - after, axis=1)

    for _ in range(REFITS):
        near = misses[misses < agreement]
        noise = FINEST + (float(np.median(near)) if len(near) else agreement)
        robust = weights / weights.mean() / (1 + (misses / (3 * noise)) ** 2) ** 2  # Geman–McClure.
        normal = ((rows * robust) @ rows.swapaxes(1, 2)).sum(axis=0)
        transform, misses = solve(normal, (noise / SKEW) ** 2)
    # Along a path, the errors of parameters that are not needed would grow without bound.
    similarity, more = solve(normal, 1e6)
    suffices = robust @ more < NEEDED * (robust @ misses) + FINEST * robust.sum()
    return (similarity, more) if suffices else (transform, misses)
