"""Masks of discs that follow given paths, as frames that `unmingle.track` takes."""

from types import SimpleNamespace

import cv2
import numpy as np

SHAPE = 120, 200


def stage(count, *actors, rate=25, radius=7, scale=1, edit=None, cuts=()):
    """An actor maps a frame's number to (x, y), or to (x, y, grey), or to None if it is away."""
    random = np.random.default_rng(0)
    for index in range(count):
        mask = np.zeros(np.multiply(SHAPE, scale), np.uint8)
        image = np.zeros_like(mask)
        for x, y, *grey in filter(None, (actor(index) for actor in actors)):
            disc = (round(16 * scale * x), round(16 * scale * y)), 16 * scale * radius
            cv2.circle(mask, *disc, 1, -1, shift=4)
            cv2.circle(image, *disc, grey[0] if grey else 100, -1, shift=4)
        if edit:
            edit(index, mask)
        image += random.integers(8, size=mask.shape, dtype=np.uint8)
        yield SimpleNamespace(
            index=index, time=index / rate, cut=index in cuts, image=image, mask=mask > 0
        )


def walk(first, last, start=(10, 60), end=(190, 60), stay=False):
    """Goes straight between two frames. It is away before them, and afterwards unless it stays."""

    def actor(index):
        if index < first or (index > last and not stay):
            return None
        share = min((index - first) / (last - first), 1)
        return tuple(a + share * (b - a) for a, b in zip(start, end, strict=True))

    return actor


def error(tracking, actor, track):
    """The furthest that a track's centre is from an actor."""
    own = [p for p in tracking if p.track == track]
    return max(
        np.hypot(p.centre_x - actor(p.frame)[0], p.centre_y - actor(p.frame)[1]) for p in own
    )


def spans(tracking):
    return [(one.first_frame, one.last_frame) for one in tracking.tracks]


def periods(tracking):
    return [(one.first_frame, one.last_frame) for one in tracking.events]
