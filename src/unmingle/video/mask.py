"""From evidence at single pixels to a clean mask. Every method ends here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from unmingle.video.grid import Box, Floats, Grid, Mask, blur, box_around, close, dilate, regions
from unmingle.video.kernels import Bytes, drop_weak_regions, vote_among_alike
from unmingle.video.motion import Affine, warp

EVEN = 32  # The surprise of a pixel that is as likely object as background.

# Sizes are in pixels of a 320 × 240 frame, and grow with the frame's side.
VOTERS = 4  # Width of the neighbourhood in which pixels vote.
GAP = 9  # Widest gap that is closed.
HALO = 21  # Side of the square in which a strong object outshines what is near it.
REACH = 4  # How far a pixel looks for others of its colour.

# A pixel more surprising than this needs no votes, so that tiny objects survive; and its own vote
# counts for no more, so that strong objects do not swell.
CERTAIN = 56
LIKELY = 36  # Nor does a patch of 3 × 3 pixels that is this surprising.
HALO_SHARE = 0.2  # Below this share of the contrast nearby, a change is glow, blur or shade.
LEAST_EVIDENCE = 10 * EVEN  # Summed over a region: more than one pixel can have alone.
DOUBT = 1.0  # The logit within which a network leaves a pixel to the evidence.
NO_SHADOW = 4.0  # The logit above which it overrules the proof of a shadow.
ODDS = 2.0  # The logit that twice the sensitivity is worth.
ALIKE = 10.0  # Levels of difference in colour at which a neighbour's vote counts a quarter.


@dataclass(frozen=True)
class Evidence:
    """What a method has to say of one frame, as (H, W) arrays on the working grid."""

    surprise: Bytes
    """The residual against the pixel's own noise, scaled so that the threshold is `EVEN`."""
    contrast: Bytes
    """The residual in levels."""
    shade: Callable[[Mask, Box], Mask]
    """Picks the shadows from among the pixels that were found in a box."""

    def without(self, where: Mask) -> Self:
        return replace(self, surprise=self.surprise * ~where)


@dataclass(frozen=True)
class Verdict:
    """What a network has to say of one frame, beside the planned background's own evidence."""

    logits: Floats
    evidence: Evidence

    @property
    def surprise(self) -> Bytes:
        return self.evidence.surprise

    def without(self, where: Mask) -> Self:
        logits = np.where(where, np.float32(-np.inf), self.logits)
        return replace(self, logits=logits, evidence=self.evidence.without(where))


@dataclass(frozen=True)
class Criteria:
    """What the user counts as foreground."""

    sensitivity: float = 1.0
    min_area: float = 0
    """In pixels of the full frame."""
    ignore: Mask | None = None
    keep_shadows: bool = False


class Masker:
    """Turns evidence on the working `grid` into masks of the `full` size."""

    def __init__(self, full: Grid, grid: Grid, criteria: Criteria) -> None:
        self._full, self._grid, self._criteria = full, grid, criteria
        side = 2 * math.ceil(VOTERS * grid.size / 2) + 1
        self._bell = cv2.getGaussianKernel(side, side / 3)
        self._gap = int(GAP * grid.size) | 1
        self._certain = np.full((grid.height, grid.width), CERTAIN, np.uint8)
        self._min_area = criteria.min_area * grid.pixels / full.pixels
        self._heeded = None if criteria.ignore is None else ~criteria.ignore
        self._heeded_cells = None if self._heeded is None else grid.resample_mask(self._heeded)

    def __call__(
        self,
        evidence: Evidence | Verdict,
        motion: Affine | None = None,
        guide: Floats | None = None,
    ) -> Mask:
        """The mask of a frame that was steadied by `motion`. A `guide`, in levels, draws edges."""
        if isinstance(evidence, Verdict):
            mask = self._judge(evidence, guide)
        else:
            mask, _ = self._find(evidence, guide)
        if self._min_area:
            _drop(mask, evidence.surprise, 0, self._min_area)
        if motion is not None:
            mask = warp(mask.view(np.uint8), motion).view(bool)
        mask = self._full.resample_mask(mask)
        return mask if self._heeded is None else mask & self._heeded

    def _judge(self, verdict: Verdict, guide: Floats | None) -> Mask:
        found, shadows = self._find(verdict.evidence, guide)
        even = -ODDS * math.log2(self._criteria.sensitivity)
        mask = found if self._criteria.keep_shadows else found & (verdict.logits > even - DOUBT)
        mask |= (verdict.logits > even + DOUBT) & (~shadows | (verdict.logits > even + NO_SHADOW))
        return mask if self._heeded_cells is None else mask & self._heeded_cells

    def _find(self, evidence: Evidence, guide: Floats | None) -> tuple[Mask, Mask]:
        """The foreground, and the shadows that were left out of it."""
        surprise = self._weigh(evidence)
        mask = self._vote(surprise, np.s_[:, :])
        shadows = np.zeros(mask.shape, bool)
        # Most of a frame is usually empty, so only the box around what was found is cleaned.
        if box := box_around(mask, self._gap):
            found = self._tidy(mask[box].copy(), surprise[box])
            if not self._criteria.keep_shadows and (shade := evidence.shade(found, box)).any():
                shadows[box] = shade
                np.minimum(surprise[box], EVEN // 2, out=surprise[box], where=shade)
                found = self._tidy(self._vote(surprise, box), surprise[box])
            if guide is not None:
                found = self._tidy(self._snap(found, surprise[box], guide[box]), surprise[box])
            mask[box] = found
        return mask, shadows

    def _weigh(self, evidence: Evidence) -> Bytes:
        """The surprise that counts: heeded, scaled by the sensitivity, and outside any halo."""
        surprise, contrast = evidence.surprise, evidence.contrast
        sensitivity, size = self._criteria.sensitivity, self._grid.size
        if self._heeded_cells is not None:
            surprise, contrast = surprise * self._heeded_cells, contrast * self._heeded_cells
        if sensitivity != 1:
            surprise = np.asarray(cv2.convertScaleAbs(surprise, alpha=sensitivity), np.uint8)
        stride = math.ceil(size)  # The halo is wide and smooth, so a few pixels find it.
        peaks = dilate(blur(contrast, 5)[::stride, ::stride], int(HALO * size / stride) | 1)
        nearby = self._grid.resample(peaks)[..., 0]
        outshone = cv2.divide(contrast, nearby | 1, scale=EVEN * sensitivity / HALO_SHARE)
        return np.asarray(np.minimum(surprise, outshone), np.uint8)

    def _vote(self, surprise: Bytes, box: Box) -> Mask:
        # Not GaussianBlur, whose threads would compete with ours.
        capped = np.minimum(surprise[box], self._certain[box])
        votes = cv2.sepFilter2D(capped, -1, self._bell, self._bell)
        return np.asarray((votes > EVEN) | (blur(capped, 3) > LIKELY) | (surprise[box] > CERTAIN))

    def _tidy(self, found: Mask, surprise: Bytes) -> Mask:
        _drop(found, surprise, LEAST_EVIDENCE, 0)
        return close(found, self._gap)

    def _snap(self, found: Mask, surprise: Bytes, guide: Floats) -> Mask:
        """Vote again, among the neighbours that have a pixel's own colour."""
        support = (0.8 * np.minimum(surprise, 2 * EVEN) + EVEN / 2 * found).astype(np.float32)
        stride = max(1, round(self._grid.size))
        votes = vote_among_alike(support, guide / ALIKE, dilate(found, self._gap), REACH, stride)
        return np.asarray(votes > EVEN)


def _drop(mask: Mask, surprise: Bytes, least: float, area: float) -> None:
    count, labels = regions(mask)
    flat = mask.view(np.uint8).ravel()
    drop_weak_regions(flat, labels.ravel(), count, surprise.ravel(), float(least), float(area))
