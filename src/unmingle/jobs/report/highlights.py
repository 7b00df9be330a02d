"""What is kept of a stream of frames: its activity, its cuts, and a few moments worth showing."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, fields
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.jobs.placeholders import Placeholder
from unmingle.jobs.report.page import thumbnail
from unmingle.media import Image
from unmingle.media.video.preview import played_times
from unmingle.video import Frame
from unmingle.video.camera.homography import Homography, scaling
from unmingle.video.grid import Grid

MOMENTS = 4
BINS = 16
"""The frames are divided into this many equal bins, and only the busiest of each is kept."""

THUMBNAIL, PLATE = 480, 1280
"""The longer side of a moment's pictures and of the plate, in pixels."""


@dataclass(frozen=True)
class Moment:
    """One frame, small and with square pixels."""

    index: int
    time: float
    activity: float
    image: Image
    background: Image
    mask: NDArray[np.bool_]


_FIELDS = [field.name for field in fields(Moment)]


class Highlights:
    """Watches some consecutive frames of `whole` go by, or takes in what other watchers saved.

    Unless it is `pictured`, it keeps only numbers.
    """

    def __init__(self, whole: range, pixel_aspect: Fraction, pictured: bool = True) -> None:
        self.whole, self.pixel_aspect, self._pictured = whole, pixel_aspect, pictured
        self.cuts: list[int] = []
        self.unfollowed = set[tuple[int, int]]()
        """The starts and stops of the stretches in which the camera's motion is only a guess."""
        self.plate: Image | None = None
        self.placement: Homography | None = None
        """From the first frame to the `plate`, if that is a panorama."""
        self._times, self._activity = array("d"), array("f")
        self._candidates: dict[int, Moment] = {}
        self._busiest: tuple[float, Frame] | None = None

    def __len__(self) -> int:
        return len(self._times)

    @property
    def times(self) -> NDArray[np.float64]:
        return np.array(self._times, np.float64)

    @property
    def activity(self) -> NDArray[np.float32]:
        """The share of each frame that is foreground."""
        return np.array(self._activity, np.float32)

    @property
    def active(self) -> float:
        """The share of the frames that hold foreground."""
        return int(np.count_nonzero(self._activity)) / len(self)

    @property
    def played(self) -> NDArray[np.float64]:
        """Where each of the `times` is in the overlay."""
        return played_times(self.times)

    def places(self, frames: Iterable[int]) -> list[int]:
        """Where these frames are among the `times`."""
        return [frame - self.whole.start for frame in frames]

    def keep_plate(self, plate: Image, transform: Homography | None = None) -> None:
        if self._pictured:
            self.plate = thumbnail(plate, PLATE, self.pixel_aspect)
            if transform is not None and not np.array_equal(transform, np.eye(3)):
                reducing = scaling(Grid(*plate.shape[:2]), Grid(*self.plate.shape[:2]))
                self.placement = reducing @ transform

    def watch(self, frame: Frame) -> None:
        self._times.append(frame.time)
        self._activity.append(np.count_nonzero(frame.mask) / frame.mask.size)
        if frame.cut:
            self.cuts.append(frame.index)
        self.unfollowed.update((x.start, x.stop) for x in frame.findings if x.stop)
        if not self._pictured:
            return
        busier = self._busiest is None or self._activity[-1] > self._busiest[0]
        if busier and not isinstance(frame, Placeholder):
            self._busiest = self._activity[-1], frame
        if self._bin(frame.index + 1) != self._bin(frame.index):
            self._keep_busiest()

    def moments(self) -> list[Moment]:
        """The busiest frames that are not close to a busier one, in order of time.

        An empty frame is one only if all are empty.
        """
        self._keep_busiest()
        gap = len(self) / (1.5 * MOMENTS)
        chosen: list[Moment] = []
        for candidate in sorted(self._candidates.values(), key=lambda moment: -moment.activity):
            if chosen and not candidate.activity:
                break
            if all(abs(candidate.index - moment.index) >= gap for moment in chosen):
                chosen.append(candidate)
        return sorted(chosen[:MOMENTS], key=lambda moment: moment.index)

    def save(self, path: Path) -> None:
        self._keep_busiest()
        arrays: dict[str, Any] = {"times": self.times, "shares": self.activity, "cuts": self.cuts}
        arrays["unfollowed"] = sorted(self.unfollowed)
        if self.plate is not None:
            arrays["plate"] = self.plate
        if self.placement is not None:
            arrays["placement"] = self.placement
        if moments := list(self._candidates.values()):
            arrays |= {name: [getattr(moment, name) for moment in moments] for name in _FIELDS}
        np.savez(path, **arrays)

    def extend(self, path: Path) -> None:
        """Go on as if it had watched the frames that were saved in `path`."""
        with np.load(path, allow_pickle=False) as saved:
            self._times.extend(saved["times"].tolist())
            self._activity.extend(saved["shares"].tolist())
            self.cuts += saved["cuts"].tolist()
            self.unfollowed.update((int(a), int(b)) for a, b in saved.get("unfollowed", ()))
            self.plate = saved.get("plate", self.plate)
            self.placement = saved.get("placement", self.placement)
            for index, time, activity, *pictures in zip(
                *(saved.get(name, ()) for name in _FIELDS), strict=True
            ):
                self._consider(Moment(int(index), float(time), float(activity), *pictures))

    def _bin(self, index: int) -> int:
        return (index - self.whole.start) * BINS // len(self.whole)

    def _keep_busiest(self) -> None:
        if self._busiest is None:
            return
        (activity, frame), self._busiest = self._busiest, None
        image, background, coverage = (
            thumbnail(picture, THUMBNAIL, self.pixel_aspect)
            for picture in (frame.image, frame.background, frame.mask)
        )
        # Any coverage counts, or a small object would vanish from a large frame.
        self._consider(Moment(frame.index, frame.time, activity, image, background, coverage > 0))

    def _consider(self, moment: Moment) -> None:
        rival = self._candidates.get(self._bin(moment.index))
        if rival is None or moment.activity > rival.activity:
            self._candidates[self._bin(moment.index)] = moment


def saved_times(path: Path) -> list[float]:
    """The times of the frames whose highlights were saved in `path`."""
    with np.load(path, allow_pickle=False) as saved:
        return list(saved["times"].tolist())
