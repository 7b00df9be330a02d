"""Black frames in place of lost ones, so that every frame of an output keeps its number."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import numpy as np

from unmingle.errors import TruncatedInputError
from unmingle.media import Clip
from unmingle.video import Frame, Separation
from unmingle.video.shots import Store


class Placeholder(Frame):
    """Stands for a frame that could not be read."""


def with_placeholders(separation: Separation, frames: range, store: Store) -> Generator[Frame]:
    """A part of a separation with its gaps filled. A gap at the very end just ends the outputs."""
    expected = frames.start
    with closing(separation.stream(frames, store)) as separated:
        try:
            for frame in separated:
                yield from _placeholders(separation.clip, range(expected, frame.index))
                yield frame
                expected = frame.index + 1
        except TruncatedInputError:
            if frames.stop < separation.frames.stop:
                yield from _placeholders(separation.clip, range(expected, frames.stop))
            raise


def with_placeholders_between(frames: Iterable[Frame]) -> Generator[Frame]:
    """A stream with its gaps filled, at even times."""
    last = None
    for frame in frames:
        if last and frame.index > last.index + 1:
            black, empty = np.zeros_like(frame.image), np.zeros_like(frame.mask)
            times = np.linspace(last.time, frame.time, frame.index - last.index + 1)
            for index, time in enumerate(times[1:-1].tolist(), last.index + 1):
                yield Placeholder(index, time, black, empty)
        yield (last := frame)


def _placeholders(clip: Clip, frames: range) -> Iterator[Placeholder]:
    if frames:
        black, empty = np.zeros(clip.shape, clip.dtype), np.zeros(clip.shape[:2], bool)
        for index in frames:
            yield Placeholder(index, float(clip.times[index]), black, empty)
