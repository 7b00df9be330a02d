"""Occlusion: tell the objects in a thumbnail from the changes that a background should learn.

Both differ from the background. But changing light leaves the texture visible, and a shaking
camera or a swaying branch only moves values that were already near. All arrays are in levels.
"""

import cv2
import numpy as np

from unmingle.video.filters import (
    OPPONENT,
    blur,
    brightness,
    close,
    dilate,
    edges,
    erode,
    magnitude,
    regions,
)
from unmingle.video.grid import Floats, Mask

PATCH = 7  # Side, in thumbnail pixels, of the patches whose texture is compared.
SAME_TEXTURE = 0.7  # Correlation above which a patch is the background in another light.
OUTLYING = 3.5  # Residual, in noise scales, above which a pixel may be occluded.
OUTLINE = 0.12  # Slope of new edge around an object, per level of its contrast.
STRONG_EDGE = 6  # Levels per pixel.
HIDDEN = 0.3  # Share of the strong edges behind it that a blurred object hides.
DEEP_SHADE = 0.7  # Share of the light below which a patch may be a plain object,
TINT = 0.07  # if its colour has turned by this many radians.
BLACK = 10  # Levels added before colours are compared, so that noise in the dark has none.
REACH = 9  # Side of the square in which an object is followed from where it was found.
MARGIN = 5  # Thumbnail pixels by which objects are widened, to take in their soft edges.


def compare_texture(plate: Floats, sample: Floats, seen: Mask) -> tuple[Mask, Floats]:
    """Where the plate's texture shows in the sample, and how many times as bright it is there."""
    a, b = brightness(sample).astype(np.float64), brightness(plate).astype(np.float64)
    mean_a, mean_b = blur(a, PATCH), blur(b, PATCH)
    # One level of variance is added, so that flat patches correlate with nothing.
    variance_a = blur(a * a, PATCH) - mean_a**2 + 1
    variance_b = blur(b * b, PATCH) - mean_b**2 + 1
    covariance = blur(a * b, PATCH) - mean_a * mean_b
    shows = seen & (covariance > SAME_TEXTURE * np.sqrt(variance_a * variance_b))
    return shows, ((mean_a[shows] + 2) / (mean_b[shows] + 2)).astype(np.float32)


def plain_objects(sample: Floats, plate: Floats) -> Mask:
    """Wide patches that are both darker than the plate and of another colour, as shade is not.

    They need no noise scale, which objects inflate where they are seen more than the background.
    """
    here, there = (np.abs(blur(x, PATCH)) + np.float32(BLACK) for x in (sample, plate))
    lit, expected = (brightness(x)[..., None] for x in (here, there))
    tint = magnitude(here / lit - there / expected)
    return dilate(erode((tint > TINT) & (lit < DEEP_SHADE * expected)[..., 0], PATCH), PATCH)


def find_occlusion(
    noise: Floats, sample: Floats, background: Floats, shows: Mask, plain: Mask
) -> Mask:
    """The pixels of `sample` that objects cover, the `plain` ones among them, with a margin."""
    contrast = _distance_from_nearby(sample, background)
    score = np.minimum(contrast / noise, 2 * OUTLYING) * ~shows
    outlying = close(blur(score, 3) > OUTLYING, 5) | plain
    if not outlying.any():
        return outlying

    count, labels = regions(outlying)

    def mean(values: Floats | Mask, where: Mask) -> Floats:
        owner = labels[where]
        total = np.bincount(owner, values[where], count)
        return (total / np.maximum(np.bincount(owner, minlength=count), 1)).astype(np.float32)

    seen, expected = edges(sample), edges(background)
    new_edges = dilate(np.maximum(seen - dilate(expected, 3), 0), 3)
    rim = outlying & ~erode(outlying, 3)
    has_outline = mean(new_edges, rim) > OUTLINE * mean(contrast, outlying)
    lost_edges = expected > 2.5 * dilate(seen, 3)
    hides_edges = mean(lost_edges, outlying & (expected > STRONG_EDGE)) > HIDDEN
    objects = (has_outline | hides_edges)[labels] | plain
    # Beside a known object, a difference needs no more proof: over bold texture, some of the
    # object always resembles a value that is near.
    objects |= dilate(objects, REACH) & (magnitude(sample - background) > OUTLYING * noise)
    return dilate(objects, MARGIN)


def _distance_from_nearby(sample: Floats, background: Floats) -> Floats:
    """How far each pixel is outside the range of the background within a pixel of it."""
    if sample.shape[2] == 3:  # In RGB, every colour would lie between black and white.
        rotation = np.sqrt(3) * OPPONENT
        sample, background = (
            np.asarray(cv2.transform(x, rotation), np.float32) for x in (sample, background)
        )
    return magnitude(sample - np.clip(sample, erode(background, 3), dilate(background, 3)))
