"""What every writer of frames has in common, and encoding into MP4 or QuickTime at exact times."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, Protocol, Self

import av
import cv2
import numpy as np
from av.codec.context import ThreadType
from av.container import OutputContainer
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange, VideoReformatter
from av.video.stream import VideoStream
from numpy.typing import NDArray

from unmingle.errors import OutputError
from unmingle.media.clip import LONGEST_GAP, Colour, Image
from unmingle.media.files import FilePath
from unmingle.media.threads import codec_threads
from unmingle.media.video.pixels import BT601, MATRICES

_RAW_FORMATS = {
    1: {(): "gray", (3,): "rgb24", (4,): "rgba"},
    2: {(): "gray16le", (3,): "rgb48le", (4,): "rgba64le"},
}
"""By the bytes of a value, and the shape of a pixel."""

_FINE_SCALE = 1_000_000
"""Ticks a second, at most."""

_FINEST_SOURCE = 100_000
"""Ticks a second: above MPEG's 90,000, and coarse enough to be recognised in a float."""

_LONGEST_STEP = 2**27
"""Ticks. MP4 holds the steps between frames in 32 bits, and reordering adds several together."""

_LONGEST_PAUSE = LONGEST_GAP / 14
"""Seconds. As the longest step, it leaves room in those 32 bits for any gap in a pipe."""

_FRAGMENTED = {"movflags": "empty_moov+default_base_moof", "frag_duration": "5000000"}
"""For a pipe: with an index for every 5 seconds, none grows in memory, and a kill loses little."""


QUICKEST_H264 = {"preset": "ultrafast", "threads": "1"}
"""It keeps frames in order, which joining relies on. Threads would add half to its work."""


@dataclass(frozen=True)
class Encoding:
    """A choice of format, in FFmpeg's names."""

    container: str
    codec: str
    pixel_format: str
    options: dict[str, str]
    matrix: int = BT601
    """For YUV. OpenCV applies this default, which makes it the fastest."""


class Model(Protocol):
    """What a video takes over from the `Clip` that it is made of."""

    @property
    def times(self) -> NDArray[np.float64]: ...

    @property
    def pixel_aspect(self) -> Fraction: ...

    @property
    def colour(self) -> Colour: ...


class Writer(ABC):
    """Takes images in order of time. A failure to write raises `OSError` or `OutputError`."""

    def __init__(self, path: FilePath, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._path, self._shape, self._dtype = Path(path), shape, dtype
        self._open = ExitStack()

    def write(self, image: Image, time: float) -> None:
        """Add the image shown at `time` seconds. The caller may reuse the array afterwards."""
        if (image.shape, image.dtype) != (self._shape, self._dtype):
            raise ValueError(
                f"expected {self._dtype} {self._shape}, not {image.dtype} {image.shape}"
            )
        with reporting(self._path):
            self._write(image, time)

    def close(self) -> None:
        """Finish the file. Only after this returns is it whole."""
        with reporting(self._path):
            self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self.close()
        except (OSError, OutputError):
            if kind is None:  # A second failure must not hide the first.
                raise

    @abstractmethod
    def _write(self, image: Image, time: float) -> None: ...


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    """Turn FFmpeg's failure to write `path` into an `OutputError`."""
    try:
        yield
    except av.FFmpegError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error


class VideoWriter(Writer):
    """Encodes bool, uint8 or uint16 images, with the clip's time steps and pixel aspect."""

    def __init__(
        self,
        path: FilePath,
        clip: Model,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        encoding: Encoding,
    ) -> None:
        super().__init__(path, shape, dtype)
        steps, is_endless = np.diff(clip.times), math.isinf(clip.times[-1])
        self._scale = time_scale(steps.clip(max=_LONGEST_PAUSE) if is_endless else steps)
        self._step = max(round(float(np.median(steps[np.isfinite(steps)])) * self._scale), 1)
        self._last_tick, self._pixel_format = -1, encoding.pixel_format
        self._matrix = encoding.matrix
        self._reformatter, layout = VideoReformatter(), _FRAGMENTED if is_endless else {}
        with reporting(self._path), ExitStack() as opened:
            file = opened.enter_context(self._path.open("wb"))
            self._container = opened.enter_context(
                open_container(file, encoding.container, self._scale, **layout)
            )
            self._stream = self._add_stream(encoding, clip)
            self._container.start_encoding()
            opened.callback(self._encode, None)
            self._open = opened.pop_all()

    def _add_stream(self, encoding: Encoding, clip: Model) -> VideoStream:
        stream = self._container.add_stream(
            encoding.codec,
            Fraction(self._scale, self._step),
            encoding.options,
            time_base=Fraction(1, self._scale),
            height=self._shape[0],
            width=self._shape[1],
            pix_fmt=encoding.pixel_format,
        )
        assert isinstance(stream, VideoStream)
        encoder = stream.codec_context
        encoder.sample_aspect_ratio = clip.pixel_aspect
        encoder.thread_type, encoder.thread_count = ThreadType.AUTO, codec_threads()
        if encoding.pixel_format != "monob":
            is_yuv = encoding.pixel_format.startswith("yuv")
            encoder.color_range = ColorRange.MPEG if is_yuv else ColorRange.JPEG
            encoder.color_primaries, encoder.color_trc = clip.colour.primaries, clip.colour.transfer
            encoder.colorspace = encoding.matrix
        return stream

    def _write(self, image: Image, time: float) -> None:
        frame = self._to_frame(image)
        frame.pts = self._last_tick = next_tick(time, self._scale, self._last_tick)
        frame.time_base, encoder = Fraction(1, self._scale), self._stream.codec_context
        # ProRes repeats the tags in each frame, and takes them from there.
        frame.color_primaries, frame.color_trc = encoder.color_primaries, encoder.color_trc
        frame.colorspace = encoder.colorspace
        self._encode(frame)

    def _to_frame(self, image: Image) -> VideoFrame:
        """Copy the image into a frame that the encoder's threads can keep."""
        height, width = self._shape[:2]
        if image.dtype == bool:
            frame = VideoFrame(width, height, "monob")
            rows = np.frombuffer(memoryview(frame.planes[0]), np.uint8).reshape(height, -1)
            rows[:, : (width + 7) // 8] = np.packbits(image, axis=1)
            return frame
        if self._pixel_format == "argb":
            return VideoFrame.from_ndarray(np.roll(image, 1, axis=2), "argb")
        if not self._pixel_format.startswith("yuv"):
            return VideoFrame.from_ndarray(image, self._pixel_format)
        source = _RAW_FORMATS[image.itemsize][image.shape[2:]]
        if (source, self._pixel_format, self._matrix) == ("rgb24", "yuv420p", BT601):
            # FFmpeg's own conversion takes five times as long, as much as the encoding.
            planes = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
            return VideoFrame.from_numpy_buffer(planes.astype(np.uint8, copy=False), "yuv420p")
        frame = VideoFrame.from_numpy_buffer(np.ascontiguousarray(image), source)
        return self._reformatter.reformat(
            frame,
            format=self._pixel_format,
            dst_colorspace=MATRICES[self._matrix],
            src_color_range=ColorRange.JPEG,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )

    def _encode(self, frame: VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._step  # Only the last frame's counts; without it, it is hidden.
            self._container.mux(packet)


def open_container(file: BinaryIO, kind: str, scale: int, **options: str) -> OutputContainer:
    """Begin an "mp4" or a "mov" whose clock has `scale` ticks a second."""
    scales = {"video_track_timescale": str(scale), "movie_timescale": str(scale)}
    return av.open(file, "w", kind, container_options=scales | options)


def next_tick(time: float, scale: int, last: int) -> int:
    """The timestamp of a frame at `time` seconds that follows one at tick `last`."""
    return max(round(time * scale), last + 1)


def time_scale(steps: NDArray[np.float64]) -> int:
    """Ticks a second: as many as fit, and if possible so that every step is a whole number."""
    finest = max(int(min(_FINE_SCALE, _LONGEST_STEP / steps.max())), 1)
    exact = 1
    for step in np.unique(steps.round(11)):
        exact = math.lcm(exact, Fraction(step).limit_denominator(_FINEST_SOURCE).denominator)
        if exact > finest:
            return finest
    return finest // exact * exact
