"""A video file as a clip."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.media.clip import Colour, Picture, check_size, spread, within
from unmingle.media.container import open_video
from unmingle.media.damage import with_losses
from unmingle.media.video.decoding import decode
from unmingle.media.video.pixels import Layout
from unmingle.media.video.timeline import scan

_WIDEST_GAP = 3
"""How much wider than even a gap in a sample may grow, for the sake of using only keyframes."""


class VideoFile:
    """A `Clip` that keeps only an index. Each read opens the file, so threads share nothing."""

    def __init__(self, path: Path, rate: float | None) -> None:
        self._path = path
        self.name, self.colour = str(path), Colour()
        with open_video(path) as (container, stream):
            ratio = stream.sample_aspect_ratio or 1
            aspect = Fraction(ratio.numerator, ratio.denominator)
            self._timeline = scan(path, container, stream, rate)
        self.times = self._timeline.times

        first = list(decode(path, self._timeline, range(min(self._timeline.good, 1))))
        if not first:
            raise InputError(f"{path}: not one frame can be decoded")
        _, frame = first[0]
        check_size(self.name, frame.height, frame.width)
        self._layout = Layout.of(frame)
        try:
            image = self._layout.convert(frame, VideoReformatter())
        except av.FFmpegError as error:
            raise InputError(f"{path}: its colour format is not supported") from error
        self.shape, self.dtype = image.shape, image.dtype
        self.pixel_aspect = 1 / aspect if self._layout.orientation.transpose else aspect

    def read(self, frames: range) -> Iterator[Picture]:
        frames = within(frames, len(self.times))
        pictures = self._pictures(within(frames, self._timeline.good))
        return with_losses(self.name, self.times, frames, pictures)

    def sample(self, frames: range, count: int) -> Iterator[Picture]:
        frames = within(frames, self._timeline.good)
        keyframes = np.flatnonzero(np.isin(self._timeline.packet_of, self._timeline.keys))
        return self._pictures(_choose(frames, count, keyframes))

    def _pictures(self, wanted: Sequence[int]) -> Iterator[Picture]:
        reformatter = VideoReformatter()
        for index, frame in decode(self._path, self._timeline, wanted):
            yield Picture(index, float(self.times[index]), self._layout.convert(frame, reformatter))


def _choose(frames: range, count: int, keyframes: NDArray[np.int64]) -> list[int]:
    """A frame from each of `count` parts: its keyframe, if any. Keyframes alone, if enough."""
    even = np.array(spread(frames, count))
    keyframes = keyframes[(keyframes >= frames.start) & (keyframes < frames.stop)]
    if count < 1 or len(frames) <= 2 * count:
        return list(even.tolist())
    parts = (keyframes - frames.start) * count // len(frames)
    nearest_first = np.argsort(np.abs(keyframes - even[parts]), kind="stable")
    served, best = np.unique(parts[nearest_first], return_index=True)
    cheap = keyframes[nearest_first[best]]
    gaps = np.diff([frames.start, *cheap, frames.stop])
    if 2 * len(cheap) >= count and gaps.max() <= _WIDEST_GAP * len(frames) / count:
        return list(cheap.tolist())
    even[served] = cheap
    return list(even.tolist())
