"""What a stack's pixels, frames and values measure, kept so that its results can say the same."""

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np
from tifffile import RESUNIT, TiffPage

from unmingle.media.orientation import Orientation
from unmingle.media.stack.microscopes import makers_interval, makers_pixel_size
from unmingle.media.stack.ome import OmeImage
from unmingle.media.stack.timing import Times, seconds_in

Keys = dict[str, Any]
"""Lines of an ImageJ description."""

_SPACE = ("unit", "yunit", "xorigin", "yorigin")
_VALUES = ("cf", "c0", "c1", "c2", "c3", "c4", "vunit", "zeroclip")
_UNITS: dict[int, str] = {
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
STEADY = 0.5  # A step that differs from the median by more than this share is a pause or a burst.


@dataclass(frozen=True)
class Calibration:
    """In ImageJ's terms. What the source does not state is left out."""

    resolution: tuple[float, float] = (1, 1)
    """Pixels in a unit of length, across and down."""
    in_inches: bool = False
    space: Keys = field(default_factory=dict)
    time: Keys = field(default_factory=dict)
    values: Keys = field(default_factory=dict)
    """The function from stored values to measured ones, which is how ImageJ keeps a sign too."""
    interval: float | None = None
    """Seconds from frame to frame. None if the clip's times are only a default.

    Without `time` it is a guess, as for a pipe, and the frames' own times overrule it.
    """

    @classmethod
    def read(cls, source: str, page: TiffPage, image: OmeImage | None, *, timed: bool) -> Self:
        """From OME's `image`, a maker, ImageJ or the plain tags. Time only if it is `timed`."""
        imagej = page.parent.imagej_metadata or {}
        resolution, unit = _resolution(page), page.tags.valueof("ResolutionUnit")
        space = {key: imagej[key] for key in _SPACE if key in imagej}
        if size := image.pixel_size if image else makers_pixel_size(page.parent):
            resolution, space = (1 / size[0], 1 / size[1]), {"unit": "um"}
        elif unit in _UNITS:
            space.setdefault("unit", _UNITS[unit])
        if Orientation.from_exif(page.tags.valueof("Orientation")).transpose:
            resolution = resolution[1], resolution[0]
        values = {key: imagej[key] for key in _VALUES if key in imagej}
        found = cls(resolution, unit == RESUNIT.INCH and "unit" not in space, space, {}, values)
        if not timed:
            return found
        interval = image.increment(source) if image else makers_interval(page.parent)
        if _is_positive(interval):
            return found.every(interval)
        return found._with_imagej_time(source, imagej)

    @property
    def pixel_aspect(self) -> Fraction:
        across, down = self.resolution
        return Fraction(down / across).limit_denominator(1000) or Fraction(1)

    def every(self, seconds: float) -> Self:
        """With this interval between the frames."""
        return replace(self, time={"finterval": float(f"{seconds:.12g}")}, interval=seconds)

    def at(self, times: Times) -> Self:
        """With the usual interval between these times. A mean evens out a coarse clock."""
        steps = np.diff(times[np.isfinite(times)])
        if not len(steps):
            return self
        usual = np.quantile(steps, 0.5, method="lower")
        return self.every(float(steps[np.abs(steps - usual) <= STEADY * usual].mean()))

    def _with_imagej_time(self, source: str, imagej: Keys) -> Self:
        """`fps` is for playback, so it counts only alone."""
        time = {key: imagej[key] for key in ("finterval", "fps") if _is_positive(imagej.get(key))}
        seconds = 1 / time.get("fps", math.nan)
        if "finterval" in time:
            time["tunit"] = str(imagej.get("tunit") or "sec")
            seconds = time["finterval"] * seconds_in(source, time["tunit"])
        return replace(self, time=time, interval=seconds if _is_positive(seconds) else None)


def _resolution(page: TiffPage) -> tuple[float, float]:
    across, down = page.resolution
    down = down if "YResolution" in page.tags else across
    return (across, down) if _is_positive(across) and _is_positive(down) else (1, 1)


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and 0 < value < math.inf
