"""How a recording is divided in time. There are four words for that, each with one meaning.

chunk
    Up to `CHUNK` frames, for which backgrounds are fitted together. Neighbours overlap, and their
    backgrounds are blended there.
shot
    The frames of a chunk from one cut to the next. Each has its own background. Where the camera
    moves further than a canvas holds, the next canvas is a shot too, but follows no cut.
window
    The frames of one call of a method.
segment
    The frames that the command saves at once, so that a stopped run can carry on.

Only the shots depend on the pictures. Nothing depends on which frames were separated before.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

CHUNK = 2500  # Frames: 100 s at 25 frames a second.
FADE = 100  # Frames on either side of a boundary in which two chunks are blended.


@dataclass(frozen=True)
class Plan:
    frames: range
    chunks: tuple[range, ...]
    window: int
    """The length of a window. Windows are counted from the very first frame."""
    context: int
    """The frames on either side of a window that its method sees as well."""

    @classmethod
    def of(cls, frames: range, window: int, context: int) -> Self:
        chunks = tuple(widen(part, FADE, frames) for part in equal_parts(frames, CHUNK))
        return cls(frames, chunks, window, context)

    def whole_windows(self, frames: range) -> range:
        """The frames of all the windows that these frames lie in."""
        start = frames.start - (frames.start - self.frames.start) % self.window
        return range(start, min(self._next_window(frames.stop), self.frames.stop))

    def with_context(self, frames: range) -> range:
        """At least the frame before, from which the camera's motion is measured."""
        return widen(frames, max(self.context, 1), self.frames)

    def segments(self, longest: int | None = None) -> list[range]:
        """Segments of at most `longest` frames.

        By default each begins just after a chunk has faded out, and so needs only two chunks.
        """
        ends = (self._next_window(chunk.stop + self.context) for chunk in self.chunks)
        starts = self.frames[::longest] if longest else [self.frames.start, *ends]
        bounds = [start for start in starts if start < self.frames.stop]
        return [range(*ends) for ends in pairwise([*bounds, self.frames.stop])]

    def _next_window(self, frame: int) -> int:
        return frame + (self.frames.start - frame) % self.window


def fade_weights(chunk: range, shot: range, frames: Sequence[int]) -> NDArray[np.float64]:
    """A shot's weight in each of some frames, which grows away from the ends of its chunk."""
    at = np.asarray(frames)
    inside = np.minimum(at - chunk.start, chunk.stop - 1 - at) + 0.5
    return np.asarray(inside * ((shot.start <= at) & (at < shot.stop)))


def equal_parts(frames: range, longest: int) -> list[range]:
    """As few as can be, with at most `longest` frames each."""
    count = math.ceil(len(frames) / longest)
    return [frames[len(frames) * n // count : len(frames) * (n + 1) // count] for n in range(count)]


def overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def widen(frames: range, by: int, whole: range) -> range:
    return range(max(frames.start - by, whole.start), min(frames.stop + by, whole.stop))
