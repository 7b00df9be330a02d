"""What is kept of a stream of frames: its activity, its cuts, and a few moments worth showing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unmingle.jobs.pictures import fit
from unmingle.media import Image
from unmingle.video import Frame, Separation

MOMENTS = 4
STRETCHES = 16
"""The clip is cut into this many stretches, and only the busiest frame of each is remembered."""

THUMBNAIL = 480
"""The longer side of a moment's pictures, in pixels."""


@dataclass(frozen=True)
class Moment:
    """One frame, small and with square pixels."""

    index: int
    time: float
    activity: float
    image: Image
    background: Image
    mask: NDArray[np.bool_]


class Highlights:
    """Watches the frames of a separation go by."""

    def __init__(self, separation: Separation, pictured: bool = True) -> None:
        self._pictured = pictured
        self.cuts: list[int] = []
        self._frames = separation.frames
        self._pixel_aspect = separation.clip.pixel_aspect
        self._activity = np.zeros(len(self._frames), np.float32)
        self._seen = 0
        self._candidates: list[Moment] = []
        self._busiest: Frame | None = None

    def watch(self, frame: Frame) -> None:
        self._activity[self._seen] = np.count_nonzero(frame.mask) / frame.mask.size
        self._seen += 1
        if frame.cut:
            self.cuts.append(frame.index)
        if not self._pictured:
            return
        if self._busiest is None or self._activity_of(frame) > self._activity_of(self._busiest):
            self._busiest = frame
        if self._stretch(self._seen) != self._stretch(self._seen - 1):
            self._keep_busiest()

    @property
    def activity(self) -> NDArray[np.float32]:
        """The share of each frame that is foreground."""
        return self._activity[: self._seen]

    def moments(self) -> list[Moment]:
        """The busiest frames that are not close to a busier one, in order of time."""
        self._keep_busiest()
        gap = self._seen / (1.5 * MOMENTS)
        chosen: list[Moment] = []
        for candidate in sorted(self._candidates, key=lambda moment: -moment.activity):
            if all(abs(candidate.index - moment.index) >= gap for moment in chosen):
                chosen.append(candidate)
        return sorted(chosen[:MOMENTS], key=lambda moment: moment.index)

    def _stretch(self, position: int) -> int:
        return position * STRETCHES // len(self._frames)

    def _activity_of(self, frame: Frame) -> float:
        return float(self._activity[frame.index - self._frames.start])

    def _keep_busiest(self) -> None:
        frame, self._busiest = self._busiest, None
        if frame is None:
            return
        image, background, coverage = (
            fit(picture, THUMBNAIL, self._pixel_aspect)
            for picture in (frame.image, frame.background, frame.mask)
        )
        # Any coverage counts, or a small object would vanish from a large frame.
        self._candidates.append(
            Moment(
                frame.index, frame.time, self._activity_of(frame), image, background, coverage > 0
            )
        )
