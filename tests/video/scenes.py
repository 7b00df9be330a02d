"""Small scenes whose foreground is known."""

import numpy as np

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
