"""A video file as a clip."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from heapq import merge
from itertools import starmap
from operator import itemgetter
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.media.clip import Image, Picture, check_length, check_size, spread, within
from unmingle.media.container import open_video
from unmingle.media.damage import with_losses
from unmingle.media.video.decoding import FAR, Decoder
from unmingle.media.video.indexing import build_index
from unmingle.media.video.pixels import Layout
from unmingle.media.video.scanning import scan
from unmingle.media.video.spool import Spool
from unmingle.media.video.timeline import Timeline

_WIDEST_GAP = 3
"""How much wider than even a gap in a sample may grow, for the sake of using only keyframes."""

# A frame that is no key is coded afresh if it takes this share of a key's bytes,
_FRESH_SHARE = 0.4
_FRESH_LEAP, _RECENT = 1.3, 8  # and this many times those of each of so many frames before it.
_MOST_FRESH = 8  # Of such frames in one call, since each may cost the decoding of a whole group.


class VideoFile:
    """A `Clip` that keeps an index of its file, and opens the file anew for each read."""

    def __init__(self, path: Path, rate: float | None) -> None:
        self.name = str(path)
        with open_video(path) as (container, stream):
            ratio = stream.sample_aspect_ratio or 1
            aspect = Fraction(ratio.numerator, ratio.denominator)
            packets, frame = scan(path, container, stream)
            check_length(self.name, len(packets.sizes))
            self.index = build_index(packets, stream.codec_context, intact_start=bool(frame))
            rate = rate or float(stream.codec_context.framerate or 0)
        self.timeline = Timeline.of(self.index, rate)
        self._decoder, self._spool, self.times = Decoder(self.index), Spool(), self.timeline.times

        with closing(self._decoder.frames(range(len(self.timeline.numbers)))) as frames:
            frame = frame or next((frame for _, frame in frames), None)
        if frame is None:
            raise InputError(f"{path}: not one frame can be decoded")
        check_length(self.name, len(self.times))
        check_size(self.name, frame.height, frame.width)
        self._layout = Layout.of(frame)
        try:
            image = self._layout.convert(frame, VideoReformatter())
        except av.FFmpegError as error:
            raise InputError(f"{path}: its colour format is not supported") from error
        self.shape, self.dtype, self.colour = image.shape, image.dtype, self._layout.colour
        self.pixel_aspect = 1 / aspect if self._layout.orientation.transpose else aspect

    def read(self, frames: range) -> Iterator[Picture]:
        frames = within(frames, len(self.times))
        pictures = starmap(self._picture, self._images(self.timeline.present(frames)))
        return with_losses(self.name, self.times, frames, pictures)

    def sample(self, frames: range, count: int) -> Iterator[Picture]:
        frames = self.timeline.present(within(frames, len(self.times)))
        wanted, previous = _choose(frames, count, self.index.key_frames), frames.start
        kept = [frame for frame in wanted if frame in self._spool]
        decoded = self._images(sorted(set(wanted).difference(kept)))
        for frame, image in merge(((n, self._spool[n]) for n in kept), decoded, key=itemgetter(0)):
            # A plan samples the whole clip for each of its chunks. With few keys, once must do.
            if frame - max(previous, int(self._decoder.origin(frame))) > FAR // 2:
                self._spool.offer(frame, image)
            previous = frame
            yield self._picture(frame, image)

    def fresh_frames(self, frames: range) -> list[int]:
        frames, index = self.timeline.present(within(frames, len(self.times))), self.index
        keys = index.key_frames[
            (index.key_frames >= frames.start) & (index.key_frames < frames.stop)
        ]
        sizes = index.packets.sizes.astype(np.float64)
        key_size, sizes[index.packets.keys] = np.median(sizes[index.packets.keys]), 0
        recent = sliding_window_view(np.pad(sizes, (_RECENT, 0)), _RECENT)[:-1].max(axis=1)
        leaps = np.where(sizes > _FRESH_SHARE * key_size, sizes / np.maximum(recent, 1), 0)
        leaps[:_RECENT] = 0
        leaps = leaps[index.packet_of[frames.start : frames.stop]]
        largest = np.argsort(-leaps, kind="stable")[:_MOST_FRESH]
        fresh = np.union1d(keys, frames.start + largest[leaps[largest] > _FRESH_LEAP])
        return list(self.timeline.numbers[fresh].tolist())

    def _images(self, wanted: Sequence[int]) -> Iterator[tuple[int, Image]]:
        reformatter = VideoReformatter()
        for index, frame in self._decoder.frames(wanted):
            yield index, self._layout.convert(frame, reformatter)

    def _picture(self, frame: int, image: Image) -> Picture:
        number = int(self.timeline.numbers[frame])
        return Picture(number, float(self.times[number]), image)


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
