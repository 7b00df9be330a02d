"""The live form for a source that yields its frames, such as a generator or a pipe."""

import math
from collections.abc import Generator, Iterable
from contextlib import closing
from fractions import Fraction
from typing import Any

import numpy as np

from unmingle.errors import InputError
from unmingle.media import Image, Picture
from unmingle.media.clip import DEFAULT_RATE, check_length, check_rate
from unmingle.progress import Progress
from unmingle.video.camera.homography import Homography
from unmingle.video.checks import TIME_TOLERANCE, check_times
from unmingle.video.frame import Frame
from unmingle.video.live.pipeline import NAME, LivePipeline


class LiveSeparation:
    """The frames of a stream, each separated as it comes, from itself and the earlier ones alone.

    The source yields arrays, or pictures that bring their own numbers and times. It stands in for
    a `Separation` as far as a stream can: it is iterated over once, and has no length and no parts.
    """

    def __init__(
        self,
        source: Iterable[Any],
        pipeline: LivePipeline,
        rate: float | None,
        start: float | None,
        end: float | None,
        progress: Progress,
    ) -> None:
        check_rate(rate)
        check_times(start, end)
        if end is not None and end <= (start or 0):
            raise InputError(f"{NAME}: the time range holds no frames")
        self.regions, self.pixel_aspect = pipeline.config.regions, Fraction(1)
        self._source, self._rate, self._progress = source, rate or DEFAULT_RATE, progress
        self._start, self._end = start or 0, math.inf if end is None else end
        self._pipeline, self._is_spent = pipeline, False

    def __iter__(self) -> Generator[Frame]:
        if self._is_spent:
            raise InputError(f"{NAME}: can be iterated over only once; keep the frames in a list")
        self._is_spent = True
        return self._arrivals()

    def part(self, frames: range) -> Generator[Frame]:
        raise InputError(f"{NAME}: has no parts; choose its frames with start and end")

    @property
    def plate(self) -> Image:
        """The empty scene, as the frames so far have shown it. It needs two of them."""
        if (plate := self._pipeline.plate) is None:
            raise InputError(f"{NAME}: has no plate until two of its frames have been separated")
        return plate

    @property
    def plate_transform(self) -> Homography:
        return np.eye(3)

    def _arrivals(self) -> Generator[Frame]:
        done = 0
        with closing(self._pipeline):
            for index, item in enumerate(self._source):
                picture = item
                if not isinstance(item, Picture):
                    picture = Picture(index, index / self._rate, item)
                if picture.time + TIME_TOLERANCE >= self._end:
                    break
                if picture.time + TIME_TOLERANCE >= self._start:
                    frame, done = self._pipeline(picture), done + 1
                    for finding in frame.findings:
                        finding.warn()
                    self._progress("Separating", done, 0)
                    yield frame
        is_whole = (self._start, self._end) == (0, math.inf)
        check_length(NAME if is_whole else f"{NAME}'s time range", done)
