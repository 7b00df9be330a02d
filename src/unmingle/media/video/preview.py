"""Small H.264 videos that every browser plays, written and read without converting colours.

Their images are in the layout I420: the rows of luma, followed by the two halved planes of chroma.
"""

import math
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import count
from pathlib import Path

import numpy as np
from av.codec.context import ThreadType
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from unmingle.media.clip import DEFAULT_RATE, Colour, Image, even_times
from unmingle.media.threads import codec_threads
from unmingle.media.video.encoding import (
    QUICKEST_H264,
    Encoding,
    VideoWriter,
    reporting,
    time_scale,
)
from unmingle.media.video.joining import open_part, restamped
from unmingle.media.video.muxing import remux

Size = tuple[int, int]
"""Width and height."""

LONGEST, SHORTEST = 960, 320
"""The longer side, in pixels. A smaller picture is enlarged, so that text can be read on it."""

# Frames a second that can be watched, and those at which slower and faster recordings are played.
SLOWEST, FASTEST = 0.99, 241
TIME_LAPSE, SLOW_MOTION = 10, 30

# A rate factor keeps noisy footage small. A seek decodes up to `g` frames.
_H264 = Encoding("mp4", "libx264", "yuv420p", QUICKEST_H264 | {"crf": "23", "g": "50"})
# A pipe's video is encoded only once and may grow for weeks, so its size is worth some time.
_COMPACT = replace(_H264, options={"preset": "veryfast", "crf": "28", "bf": "0"})

_INDEX_BYTES, _ENTRY_BYTES = 4096, 36  # At most, for an MP4's index and for each frame in it.


def preview_size(shape: tuple[int, ...], pixel_aspect: Fraction) -> Size:
    """The even size, in square pixels, at which images of this shape are shown."""
    sides = shape[1] * pixel_aspect, Fraction(shape[0])
    longer = max(sides)
    scale = min(LONGEST / longer, Fraction(math.ceil(SHORTEST / longer)))
    width, height = (max(2, int(side * scale + Fraction(1, 2)) // 2 * 2) for side in sides)
    return width, height


def played_times(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """When each of these frames is shown: from 0, at their own pace if that can be watched."""
    rate = 1 / np.median(np.diff(times)) if len(times) > 1 else SLOWEST
    if SLOWEST <= rate <= FASTEST:
        return np.asarray(times - times[0])
    return even_times(len(times), TIME_LAPSE if rate < SLOWEST else SLOW_MOTION)


@dataclass(frozen=True)
class _Plain:
    times: NDArray[np.float64] = field(default_factory=lambda: even_times(2, None))
    pixel_aspect: Fraction = Fraction(1)
    colour: Colour = field(default_factory=Colour)


class PreviewWriter(VideoWriter):
    """Takes I420 images of an even `size`. With a pipe's `times` it writes a whole video."""

    def __init__(self, path: Path, size: Size, times: NDArray[np.float64] | None = None) -> None:
        width, height = size
        model, encoding = (_Plain(), _H264) if times is None else (_Plain(times), _COMPACT)
        super().__init__(path, model, (height, width), np.dtype(np.uint8), encoding)
        self._shape, self._times = (height * 3 // 2, width), count(step=1 / DEFAULT_RATE)

    def append(self, image: Image) -> None:
        """Add the next image of a part, which gets its time when the parts are joined."""
        self.write(image, next(self._times))

    def _to_frame(self, image: Image) -> VideoFrame:
        return VideoFrame.from_numpy_buffer(image, "yuv420p")  # x264 takes its own copy.


def read_preview(path: Path) -> Generator[Image]:
    """The I420 images that a `PreviewWriter` wrote, as arrays that may be drawn on."""
    with reporting(path), open_part(path) as (container, stream):
        decoder = stream.codec_context
        decoder.thread_type, decoder.thread_count = ThreadType.AUTO, codec_threads()
        for frame in container.decode(stream):
            yield frame.to_ndarray().copy()  # The decoder may yet predict from its own.


def join_previews(parts: Sequence[Path], path: Path, times: NDArray[np.float64]) -> None:
    """Join them at these times, with the index first, so that playing can start at once."""
    steps = np.diff(times if len(times) > 1 else even_times(2, None))
    scale, room = time_scale(steps), _INDEX_BYTES + _ENTRY_BYTES * len(times)
    last = max(round(float(np.median(steps)) * scale), 1)
    with (
        reporting(path),
        open_part(parts[0]) as (_, model),
        closing(restamped(parts, model, iter(times.tolist()), scale, last)) as packets,
    ):
        # Unlike `faststart`, keeping room for the index does not write the file a second time.
        remux(path, model, packets, scale, moov_size=str(room))
