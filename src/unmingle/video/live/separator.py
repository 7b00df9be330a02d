"""`LiveSeparator`: the live form for a caller who has the loop."""

import math
from typing import Any, Self

from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.media import Image, Picture
from unmingle.media.clip import DEFAULT_RATE, check_rate
from unmingle.media.files import FilePath
from unmingle.video.background import Background
from unmingle.video.config import VideoConfig
from unmingle.video.frame import Frame
from unmingle.video.grid import Mask
from unmingle.video.live.pipeline import LivePipeline
from unmingle.video.live.rehearsal import rehearse
from unmingle.video.regions import NamedRegion, Region
from unmingle.video.tracking.objects import Object
from unmingle.video.tracking.observations import observe
from unmingle.video.tracking.tracker import Tracker, TrackingConfig
from unmingle.video.tracking.tracks import Position


class LiveSeparator:
    """Gives each frame's mask at once, from that frame and the earlier ones alone.

    This is `separate_video` without look-ahead, for a live camera. It keeps samples of the last
    few thousand frames, and fits its background to them again on another thread. It starts afresh
    after a cut. Use it in a ``with`` block, or call `close`.

    Parameters
    ----------
    method : "refrpca-net", "lowrank" or "corona"
        "lowrank" is several times as fast as the networks, and less accurate.
    quality : "normal" or "best"
        As for `separate_video`. "best" also keeps the full size when a large frame is busy all
        over, and may then fall behind the camera.
    sensitivity, min_area, region, ignore, keep_shadows, absorb_after, threads, weights, device
        As for `separate_video`.
    count : int
        How many individuals there are, as for `track`.
    rate : float
        Frames a second, for frames that are given without a time. By default 25.
    background : Background or path
        A saved background to use unchanged. Nothing is then learned from the frames.
    wait : bool
        If true, a call waits for a fit that is late, so the masks do not depend on timing. By
        default it uses the old background until the fit has ended.
    """

    def __init__(
        self,
        *,
        method: str = "refrpca-net",
        quality: str = "normal",
        sensitivity: float = 1.0,
        min_area: float = 0,
        region: NamedRegion | None = None,
        ignore: Region | None = None,
        keep_shadows: bool = False,
        absorb_after: float | None = None,
        count: int | None = None,
        rate: float | None = None,
        background: Background | FilePath | None = None,
        wait: bool = False,
        threads: int | None = None,
        weights: FilePath | None = None,
        device: str = "cpu",
    ) -> None:
        check_rate(rate)
        config = VideoConfig.of(
            method=method,
            quality=quality,
            sensitivity=sensitivity,
            min_area=min_area,
            region=region,
            ignore=ignore,
            keep_shadows=keep_shadows,
            absorb_after=absorb_after,
            background=background,
            threads=threads,
            weights=weights,
            device=device,
        )
        self._tracking, self._step = TrackingConfig(count), 1 / (rate or DEFAULT_RATE)
        self._tracker = Tracker(self._tracking, config.regions)
        self._pipeline, self._waits = LivePipeline(config, waits=wait), wait
        self._frame: Frame | None = None
        self._closed = False

    def __call__(self, frame: NDArray[Any], time: float | None = None) -> Mask:
        """Return the (H, W) bool mask of the next `frame`, which is (H, W) or (H, W, 3).

        Every frame must have the shape and dtype of the first. The caller may reuse its buffer.
        `time` is in seconds, on any clock that does not run backwards.
        """
        if self._closed:
            raise InputError("this LiveSeparator is closed")
        last = self._frame
        if time is None:
            time = last.time + self._step if last else 0.0
        if not math.isfinite(time) or (last and time < last.time):
            raise InputError(f"a frame's time must be finite and not fall, but is {time}")
        self._frame = self._pipeline(Picture(last.index + 1 if last else 0, float(time), frame))
        if not (last or self._waits):
            rehearse(self._pipeline.config, self._tracking, self._frame.image)
        self._tracker.update(observe(self._frame))
        for finding in self._frame.findings:
            finding.warn()
        return self._frame.mask

    @property
    def frame(self) -> Frame:
        """The latest frame with all its parts, as `separate_video` gives it."""
        if self._frame is None:
            raise InputError("this LiveSeparator has not been given a frame yet")
        return self._frame

    @property
    def background(self) -> Image:
        """The empty scene behind the latest frame, in its shape, dtype and order of channels."""
        return self.frame.background

    @property
    def objects(self) -> list[Object]:
        """An `Object` for each connected region of the latest mask, the largest first."""
        return self.frame.objects

    @property
    def tracks(self) -> list[Position]:
        """A `Position` for each individual in the latest frame, whose `track` is its identity."""
        return self._tracker.current

    def close(self) -> None:
        """Stop the fit that is running, if any, and end its threads. The latest results stay."""
        self._closed = True
        self._pipeline.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
