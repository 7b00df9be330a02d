"""Reasons to doubt a result. Stages return them as data, and only the public interface warns."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np

from unmingle.errors import UnmingleWarning
from unmingle.media import Clip
from unmingle.video.grid import Mask

FLOODED = 0.75  # Share of a frame above which its mask is more likely a failure than an object.


@dataclass(frozen=True)
class Finding:
    kind: Literal["camera moves", "other view", "flooded"]
    message: str
    start: int = 0
    stop: int = 0
    """The frames, if any, whose `transform` is only a guess."""

    def warn(self) -> None:
        warnings.warn(self.message, UnmingleWarning, stacklevel=3)


def untrusted(clip: Clip, frames: range, cause: str) -> Finding:
    """That the camera's motion spoils the masks of these frames."""
    message = f"{clip.name}: {cause} {_between(clip, frames)}, so the masks there cannot be trusted"
    return Finding("camera moves", message)


def guessed(clip: Clip, frames: range, cause: str, *, moving: bool) -> Finding:
    """That the pictures do not tell whether the camera moves, and which is assumed."""
    return Finding(
        "camera moves",
        f"{clip.name}: {cause} {_between(clip, frames)}, so the camera is taken to be"
        f' {"moving" if moving else "fixed"}; if it moves, set the camera to "moving", and'
        ' otherwise to "fixed"',
    )


def not_fixed(clip: Clip, frames: range) -> Finding:
    return Finding(
        "camera moves",
        f"{clip.name}: it seems that the camera pans or zooms {_between(clip, frames)}; if it does,"
        " the masks there cannot be trusted",
    )


def _between(clip: Clip, frames: range) -> str:
    start, end = clip.times[[frames[0], frames[-1]]]
    return f"between {start:.1f} s and {end:.1f} s"


def other_view(name: str) -> Finding:
    message = f"{name}: does not seem to show the view of the background throughout"
    return Finding("other view", message)


def is_flooded(mask: Mask) -> bool:
    return bool(np.count_nonzero(mask) > FLOODED * mask.size)


def flooding(name: str, flooded: int, count: int) -> Finding | None:
    """What to say, if anything, when `flooded` of `count` masks are over `FLOODED`."""
    if flooded <= count / 10:
        return None
    return Finding(
        "flooded",
        f"{name}: most of the picture is foreground in {flooded} of {count} frames;"
        " something may be in front of the lens, or the camera may be moving",
    )
