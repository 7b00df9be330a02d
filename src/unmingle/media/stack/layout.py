"""What a TIFF holds: its fields of view, and what it says of their channels and times."""

import re
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tifffile import TiffFile

from unmingle.errors import InputError
from unmingle.media.channels import MOST_UNNAMED
from unmingle.media.clip import check_size
from unmingle.media.files import warn
from unmingle.media.image.tiff import open_tiff
from unmingle.media.stack.consecutive import consecutive_series, joined_series
from unmingle.media.stack.microscopes import is_microscopes, microscope_series
from unmingle.media.stack.ome import Ome, read_ome
from unmingle.media.stack.selection import Position, positions_in
from unmingle.media.stack.series import Series

_DESCRIPTION = 270  # The code of the tag.
_SHORTEST_XML = 256  # Bytes. Some writers reserve a shorter description and leave it empty.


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
            series = consecutive_series(path, tiff)
            joined = joined_series(series)
            if not ome and _lost_its_description(tiff):
                warn(path, "its description is lost, so every page is taken for a frame")
        elif len(series) > MOST_UNNAMED and all(map(_is_lone_page, series)):
            joined = joined_series([replace(one, name="") for one in series])
        match series:
            case [Series(axes=(("C", count),)) as only] if count > MOST_UNNAMED:
                # Unless it is told the axes, tifffile calls the first of three "channels".
                if _has_default_labels(tiff, ome):
                    series = [replace(only, axes=(("T", count),))]
        positions = positions_in(series, ome.images if ome else [])
        if not positions:
            raise InputError(f"{path}: holds no frames")
        whole = Position(joined, 0, "", None) if joined else None
        return Layout(positions, whole, tiff.imagej_metadata or {}, is_set)


def _lost_its_description(tiff: TiffFile) -> bool:
    """OME-XML is written last, so it is the first thing that a cut takes."""
    first, file, layout = tiff.pages.first, tiff.filehandle, tiff.tiff
    if first.description:
        return first.description.startswith("<?xml") and "<OME" in first.description
    # tifffile leaves out a tag whose value lies past the end of the file.
    file.seek(first.offset)
    (count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    entry = tiff.byteorder + ("HHQQ" if tiff.is_bigtiff else "HHII")  # Code, type, length, value.
    tags = struct.iter_unpack(entry, file.read(count * layout.tagsize))
    return any(code == _DESCRIPTION and length > _SHORTEST_XML for code, _, length, _ in tags)


def _is_lone_page(series: Series) -> bool:
    """tifffile makes an OME image of each page that is written alone, and numbers them."""
    return not series.axes and re.fullmatch(r"Image\d+", series.name) is not None


def _has_default_labels(tiff: TiffFile, ome: Ome | None) -> bool:
    """Whether tifffile wrote the metadata, and was given no name for a channel."""
    if ome:
        named = any(name for image in ome.images for name in image.channels)
        return 'Creator="tifffile' in ome.xml and not named
    imagej = tiff.imagej_metadata or {}
    return imagej.get("ImageJ") == "1.11a" and "Labels" not in imagej  # The version it signs with.
