"""What a TIFF holds: its fields of view, and what it says of their channels and times."""

import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tifffile import TiffFile

from unmingle.errors import InputError
from unmingle.media.clip import check_size
from unmingle.media.image.tiff import open_tiff
from unmingle.media.stack.consecutive import consecutive_series
from unmingle.media.stack.microscopes import is_microscopes, microscope_series
from unmingle.media.stack.ome import Ome, read_ome
from unmingle.media.stack.selection import Position, positions_in
from unmingle.media.stack.series import Series
from unmingle.media.stack.timing import warn

MOST_UNNAMED_CHANNELS = 8
"""tifffile calls the first axis of a 3-D array channels, unless told otherwise. More are frames."""


@dataclass(frozen=True)
class Layout:
    positions: list[Position]
    joined: Position | None
    """All of them as one, if they may be the pieces of one recording."""
    imagej: dict[str, Any]
    is_set: bool
    """Whether the planes may lie in several files."""


def read_layout(path: Path) -> Layout:
    with open_tiff(path) as tiff:
        first = tiff.pages.first
        if not first.dataoffsets:
            raise ValueError("the first page has lost its tags")
        check_size(str(path), first.imagelength * first.imagedepth, first.imagewidth)
        ome, joined = read_ome(path, tiff), None
        series = microscope_series(path, ome) if ome or is_microscopes(tiff) else []
        is_set = bool(series) and (tiff.is_mmstack or bool(ome and ome.files - {path}))
        if not series:
            series, joined = consecutive_series(path, tiff)
            if not ome and _lost_its_metadata(path, tiff):
                warn(str(path), "its description is lost, so every page is taken for a frame")
        if len(series) == 1 and _is_labelled_by_default(tiff, series[0], ome):
            series = [replace(series[0], axes=(("T", series[0].axes[0][1]),))]
        positions = positions_in(series, ome.images if ome else [])
        if not positions:
            raise InputError(f"{path}: holds no frames")
        whole = Position(joined, 0, "", None) if joined else None
        return Layout(positions, whole, tiff.imagej_metadata or {}, is_set)


def _lost_its_metadata(path: Path, tiff: TiffFile) -> bool:
    """OME-XML is written last, so it is the first thing that a cut takes."""
    first = tiff.pages.first
    # tifffile leaves out a tag whose value lies past the end of the file.
    tiff.filehandle.seek(first.offset)
    (count,) = struct.unpack(tiff.tiff.tagnoformat, tiff.filehandle.read(tiff.tiff.tagnosize))
    if not first.description:
        zeroed = (tag := first.tags.get("ImageDescription")) is not None and tag.count > 256
        return zeroed or (count > len(first.tags) and ".ome." in path.name.lower())
    return first.description.startswith("<?xml") and "<OME" in first.description


def _is_labelled_by_default(tiff: TiffFile, series: Series, ome: Ome | None) -> bool:
    if [code for code, _ in series.axes] != ["C"] or series.axes[0][1] <= MOST_UNNAMED_CHANNELS:
        return False
    if ome:
        named = any(name for image in ome.images for name in image.channels)
        return 'Creator="tifffile' in ome.xml and not named
    imagej = tiff.imagej_metadata or {}
    return imagej.get("ImageJ") == "1.11a" and "Labels" not in imagej  # The version it signs with.
