"""A soft dark patch is a shadow only if something is there to cast it."""

import numpy as np
from scipy.ndimage import gaussian_filter
from video.scenes import boxes, film, masks_of

SHAPE = (120, 160)
LEFTS = [None] * 36 + list(range(10, 130, 10))
PATCH = boxes(LEFTS, top=60, side=26, shape=SHAPE)
CORE = np.roll(boxes(LEFTS, top=68, side=10, shape=SHAPE), 8, axis=2)
FLOOR = 160 * (1 - 0.45 * gaussian_filter(PATCH.astype(float), (0, 6, 6)))[..., None].repeat(3, 3)


def test_a_lone_blurred_dark_blob_is_an_object():
    found = masks_of(film(np.zeros_like(PATCH), FLOOR), method="lowrank")
    assert found[CORE].mean() > 0.9


def test_the_same_blob_below_an_object_is_its_shadow():
    caster = boxes(LEFTS, top=15, side=26, shape=SHAPE)
    found = masks_of(film(caster, FLOOR), method="lowrank")
    assert found[caster].mean() > 0.95
    assert found[CORE].mean() < 0.05
