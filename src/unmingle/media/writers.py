"""Writing a clip's results, frame by frame, with the clip's times and pixel shape."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
import tifffile
from av.codec.context import ThreadType
from av.video.frame import VideoFrame
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from av.video.stream import VideoStream
from numpy.typing import NDArray

from unmingle.errors import OutputError
from unmingle.media.clip import Clip, Image
from unmingle.media.files import FilePath
from unmingle.media.stack import TIME_LABEL

MASK_SUFFIX = ".mov"

_FINE_SCALE = 1_000_000
"""Ticks a second, at most."""

_FINEST_SOURCE = 100_000
"""Ticks a second: above MPEG's 90,000, and coarse enough to be recognised in a float."""

_LONGEST_STEP = 2**27
"""Ticks. MP4 holds the steps between frames in 32 bits, and reordering adds several together."""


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
        with self._reporting():
            self._write(image, time)

    def close(self) -> None:
        """Finish the file. Only after this returns is it whole."""
        with self._reporting():
            self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # A second failure must not hide the first.
        with suppress(*((OSError, OutputError) if kind else ())):
            self.close()

    @abstractmethod
    def _write(self, image: Image, time: float) -> None: ...

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise OutputError(f"{self._path}: cannot be written: {error.strerror}") from error


def video_suffix(clip: Clip) -> str:
    """The suffix of the format that `open_video_writer` uses for this clip."""
    return ".mp4" if clip.dtype in (np.uint8, np.uint16) else ".tif"


def open_mask_writer(path: FilePath, clip: Clip) -> Writer:
    """Write bool masks (H, W) as a lossless video that decodes to 0 and 255."""
    encoding = _Encoding("mov", "png", "monob", {"compression_level": "3", "pred": "none"})
    return _VideoWriter(path, clip, clip.shape[:2], np.dtype(bool), encoding)


def open_video_writer(path: FilePath, clip: Clip) -> Writer:
    """Write images like the clip's: H.264 for 8 bits, FFV1 for 16, and otherwise a TIFF stack."""
    if clip.dtype == np.uint8:
        # Halved colour planes, which every player knows, exist only for even sizes.
        pixels = "yuv444p" if clip.shape[0] % 2 or clip.shape[1] % 2 else "yuv420p"
        encoding = _Encoding("mp4", "libx264", pixels, {"preset": "ultrafast", "crf": "20"})
    elif clip.dtype == np.uint16:
        pixels = "gbrp16le" if len(clip.shape) == 3 else "gray16le"
        encoding = _Encoding("mp4", "ffv1", pixels, {})
    else:
        return _StackWriter(path, clip)
    return _VideoWriter(path, clip, clip.shape, clip.dtype, encoding)


@dataclass(frozen=True)
class _Encoding:
    container: str
    codec: str
    pixel_format: str
    options: dict[str, str]


class _VideoWriter(Writer):
    def __init__(
        self,
        path: FilePath,
        clip: Clip,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        encoding: _Encoding,
    ) -> None:
        super().__init__(path, shape, dtype)
        steps = np.diff(clip.times)
        self._scale = _time_scale(steps)
        self._step = max(round(float(np.median(steps)) * self._scale), 1)
        self._last_tick = -1
        self._reformatter = VideoReformatter()
        scales = {"video_track_timescale": str(self._scale), "movie_timescale": str(self._scale)}
        with self._reporting(), ExitStack() as opened:
            file = opened.enter_context(self._path.open("wb"))
            self._container = opened.enter_context(
                av.open(file, "w", encoding.container, container_options=scales)
            )
            self._stream = self._add_stream(encoding, clip.pixel_aspect)
            self._container.start_encoding()
            opened.callback(self._encode, None)
            self._open = opened.pop_all()

    def _add_stream(self, encoding: _Encoding, pixel_aspect: Fraction) -> VideoStream:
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
        encoder.sample_aspect_ratio = pixel_aspect
        encoder.thread_type = ThreadType.AUTO
        if self._dtype == np.uint8:
            encoder.color_range = ColorRange.MPEG
            encoder.colorspace = Colorspace.ITU709
            encoder.color_primaries = ColorPrimaries.BT709
            encoder.color_trc = ColorTrc.BT709
        return stream

    def _write(self, image: Image, time: float) -> None:
        frame = self._to_frame(image)
        frame.pts = self._last_tick = max(round(time * self._scale), self._last_tick + 1)
        frame.time_base = Fraction(1, self._scale)
        self._encode(frame)

    def _to_frame(self, image: Image) -> VideoFrame:
        """Copy the image into a frame that the encoder's threads can keep."""
        height, width = self._shape[:2]
        if image.dtype == bool:
            frame = VideoFrame(width, height, "monob")
            rows = np.frombuffer(memoryview(frame.planes[0]), np.uint8).reshape(height, -1)
            rows[:, : (width + 7) // 8] = np.packbits(image, axis=1)
            return frame
        if image.dtype == np.uint16:
            return VideoFrame.from_ndarray(image, self._stream.format.name)
        source = "rgb24" if image.ndim == 3 else "gray"
        frame = VideoFrame.from_numpy_buffer(np.ascontiguousarray(image), source)
        return self._reformatter.reformat(
            frame,
            format=self._stream.format.name,
            dst_colorspace=Colorspace.ITU709,
            src_color_range=ColorRange.JPEG,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )

    def _encode(self, frame: VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._step  # Only the last frame's counts; without it, it is hidden.
            self._container.mux(packet)


class _StackWriter(Writer):
    def __init__(self, path: FilePath, clip: Clip) -> None:
        super().__init__(path, clip.shape, clip.dtype)
        self._resolution = (clip.pixel_aspect.denominator, clip.pixel_aspect.numerator)
        file = self._open.enter_context(self._path.open("wb"))
        self._tiff = self._open.enter_context(tifffile.TiffWriter(file, bigtiff=True, ome=False))

    def _write(self, image: Image, time: float) -> None:
        self._tiff.write(
            image,
            photometric="rgb" if image.ndim == 3 else "minisblack",
            description=f"{TIME_LABEL}{float(time)!r}",
            resolution=self._resolution,
            resolutionunit="none",
            metadata=None,
        )


def _time_scale(steps: NDArray[np.float64]) -> int:
    """Ticks a second: as many as fit, and if possible so that every step is a whole number."""
    finest = max(int(min(_FINE_SCALE, _LONGEST_STEP / steps.max())), 1)
    exact = 1
    for step in np.unique(steps.round(11)):
        exact = math.lcm(exact, Fraction(step).limit_denominator(_FINEST_SOURCE).denominator)
        if exact > finest:
            return finest
    return finest // exact * exact
