"""From the series and axes of a TIFF to one sequence of frames in time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from unmingle.errors import InputError
from unmingle.media.channels import Choice, choose, unchosen
from unmingle.media.stack.ome import OmeImage
from unmingle.media.stack.series import SEQUENCES, Axes, Plane, Series, size_of

_CHANNELS = "CE"  # Channels and wavelengths.
_POSITIONS = "PRMJKA"  # Stage positions, tiles of a mosaic, the wells of a plate, and angles.


@dataclass(frozen=True)
class Position:
    """One field of view: a series, or a part of one that has an axis for positions."""

    series: Series
    start: int
    """The place of its first plane in the series."""
    name: str
    image: OmeImage | None

    @property
    def channels(self) -> list[int]:
        """Where the pages of each channel start."""
        return [self.start + start for start in _starts(self.series.axes, _CHANNELS)]

    def frames(self, source: str, start: int) -> tuple[str, range]:
        """The axis that is time, and the places along it from `start`."""
        axes = self.series.axes
        others = [n for n, (code, _) in enumerate(axes) if code not in _CHANNELS + _POSITIONS]
        if not others:
            return "", range(start, start + 1)
        if len(others) > 1 or axes[others[0]][0] not in SEQUENCES:
            shape = " × ".join(f"{length} {code}" for code, length in axes)
            raise InputError(
                f"{source}: is a hyperstack ({shape}), so its pages are not one sequence in time; "
                "save one slice or a projection, with the axes TYX or TCYX"
            )
        (code, length), step = axes[others[0]], size_of(axes[others[0] + 1 :])
        return code, range(start, start + length * step, step)

    def holds(self, source: str, start: int, file: Path) -> bool:
        """Whether some of the channel that starts there is in this file."""
        planes = map(self.series.plane, self.frames(source, start)[1])
        return any(plane and plane.path == file for plane in planes)


def positions_in(series: Sequence[Series], images: Sequence[OmeImage]) -> list[Position]:
    places = [(one, start) for one in series for start in _starts(one.axes, _POSITIONS)]
    if len(images) == len(places):
        return [Position(*p, image.name, image) for p, image in zip(places, images, strict=True)]
    # Some of the images have no data here.
    named = {image.name: image for image in images}
    only = images[0] if len(images) == 1 else None
    return [Position(one, start, one.name, named.get(one.name, only)) for one, start in places]


def choose_position(
    source: str,
    positions: Sequence[Position],
    series: Choice,
    file: Path | None,
    channel_names: Callable[[Position], Sequence[str]],
) -> Position:
    """The chosen one; or by default the only one, of all or of those in `file`."""
    names = [position.name for position in positions]
    if series is not None or len(positions) == 1:
        return positions[choose(source, "series", series, names)]
    own = [p for p in positions if file and any(p.holds(source, c, file) for c in p.channels)]
    if len(own) == 1:
        return own[0]
    options: dict[str, Sequence[str]] = {"series": names}
    if len(channels := channel_names(positions[0])) > 1:
        options["channel"] = channels
    raise unchosen(source, options)


def first_plane(position: Position) -> Plane | None:
    places = range(position.start, size_of(position.series.axes))
    return next(filter(None, map(position.series.plane, places)), None)


def _starts(axes: Axes, codes: str) -> list[int]:
    steps = [
        [index * size_of(axes[n + 1 :]) for index in range(length)]
        for n, (code, length) in enumerate(axes)
        if code in codes
    ]
    return [sum(step) for step in product(*steps)]
