"""Regions as the options of a job give them: plain values, which can be recorded and compared."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from unmingle.errors import InputError
from unmingle.jobs.truth import white_part
from unmingle.video.regions import Bitmap, Circle, Polygon, Rectangle, Regions, Shape

Area = tuple[int, int, int, int] | tuple[str, *tuple[int, ...]] | Path
"""A box as left, top, width and height; "circle" or "polygon" with its numbers; or a picture."""
NamedArea = Area | tuple[str, Area]


def open_area(area: Area) -> Shape:
    match area:
        case Path():
            return Bitmap(white_part(area), str(area))
        case ("circle", int(x), int(y), int(radius)):
            return Circle(x, y, radius)
        case ("polygon", *numbers):
            return Polygon(np.array(numbers, float).reshape(-1, 2))
        case (int(x), int(y), int(width), int(height)):
            return Rectangle(x, y, width, height)
    raise InputError(f"{area!r} is not a box, a circle, a polygon or a picture")


def open_regions(areas: Iterable[NamedArea]) -> Regions:
    """Areas of the same name make one region."""
    shapes: dict[str, list[Shape]] = {}
    for named in areas:
        name, area = named if isinstance(named, tuple) and len(named) == 2 else ("", named)
        shapes.setdefault(str(name), []).append(open_area(area))  # type: ignore[arg-type]
    return Regions(shapes)
