"""Small scenes whose foreground is known."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from unmingle import separate_video

HEIGHT, WIDTH = 60, 80


def ground(height=HEIGHT, width=WIDTH):
    y, x = np.mgrid[:height, :width]
    texture = 16 * np.sin(x / 3) * np.cos(y / 4) + 8 * ((x // 9 + y // 7) % 2)
    return (
        np.stack([90 + 30 * x / width, 100 + 20 * y / height, 120 + 0 * x], -1) + texture[..., None]
    )


def boxes(lefts, top=20, side=12, shape=(HEIGHT, WIDTH)):
    """A square at each frame's left edge, or nothing for None."""
    masks = np.zeros((len(lefts), *shape), bool)
    for mask, left in zip(masks, lefts, strict=True):
        if left is not None:
            mask[top : top + side, int(left) : int(left) + side] = True
    return masks


def crossing(count=48, **options):
    return boxes(np.linspace(2, WIDTH - 14, count), **options)


def film(masks, background=None, colour=(230, 210, 40), light=None, noise=2.0):
    background = ground(*masks.shape[1:]) if background is None else background
    frames = np.where(masks[..., None], np.float32(colour), np.float32(background))
    if light is not None:
        frames *= np.float32(light)[:, None, None, None]
    frames += noise * np.random.default_rng(0).standard_normal(frames.shape, np.float32)
    return np.rint(frames).clip(0, 255).astype(np.uint8)


def masks_of(frames, **options):
    return np.array([frame.mask for frame in separate_video(frames, **options)])


def f_measure(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def landscape(seed=0, shape=(240, 400)):
    """A wide scene that repeats nowhere, with sharp edges."""
    blotches = gaussian_filter(np.random.default_rng(seed).normal(size=(*shape, 3)), (3, 3, 1))
    return 110 + 45 * np.tanh(3 * blotches / blotches.std())


def seen_from(scene, corners, shape=(120, 160)):
    """What a camera sees from each (left, top)."""
    return np.array(
        [cv2.getRectSubPix(np.float32(scene), shape[::-1], (x + 80, y + 60)) for x, y in corners]
    )
