"""What OME-XML says beyond the order of pages: names, times, and the files of a set."""

import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tifffile import TiffFile

from unmingle.errors import InputError
from unmingle.media.files import open_input
from unmingle.media.image.tiff import open_tiff
from unmingle.media.stack.series import Axes
from unmingle.media.stack.timing import PREFIXES, Times, rising, seconds_in

_MICRONS = {f"{prefix}m": 10.0 ** (power + 6) for prefix, power in PREFIXES.items()}
_MICRONS |= {"m": 1e6, "Å": 1e-4, "in": 25_400, "um": 1, "μm": 1, "micron": 1}
"""In OME's units of length, and in the spellings of µm that writers use against its schema."""


@dataclass(frozen=True)
class OmeImage:
    name: str
    axes: Axes
    pixels: Element

    @property
    def channels(self) -> list[str]:
        return [channel.get("Name", "") for channel in self.pixels.iterfind("{*}Channel")]

    @property
    def pixel_size(self) -> tuple[float, float] | None:
        """The width and the height in micrometres, if they are stated in a unit of length."""
        width, height = (
            _number(self.pixels.get(f"PhysicalSize{axis}"))
            * _MICRONS.get(self.pixels.get(f"PhysicalSize{axis}Unit", "µm"), math.nan)
            for axis in "XY"
        )
        if not 0 < width < math.inf:
            return None
        return width, height if 0 < height < math.inf else width

    def increment(self, source: str) -> float:
        """The seconds from frame to frame, or NaN."""
        if not 0 < (step := _number(self.pixels.get("TimeIncrement"))) < math.inf:
            return math.nan
        return step * seconds_in(source, self.pixels.get("TimeIncrementUnit", "s"), symbols=True)

    def times(self, source: str, axis: str, count: int, channel: int) -> Times | None:
        """The planes' own times along an axis, if they rise."""
        if axis == "T" and [code for code, _ in self.axes] == ["C"]:
            axis = "C"  # The frames were labelled as channels by default.
        planes = [plane for plane in self.pixels.iterfind("{*}Plane") if "DeltaT" in plane.attrib]
        own = [plane for plane in planes if axis == "C" or plane.get("TheC", "0") == str(channel)]
        planes = own or planes
        names = {plane.get("DeltaTUnit", "s") for plane in planes}
        units = {name: seconds_in(source, name, symbols=True) for name in names}
        stated = [math.nan] * count
        for plane in reversed(planes):
            if 0 <= (index := _number(plane.get(f"The{axis}"))) < count:
                unit = units[plane.get("DeltaTUnit", "s")]
                stated[int(index)] = _number(plane.get("DeltaT")) * unit
        return rising(stated)


@dataclass(frozen=True)
class Ome:
    holder: Path
    """The file that the XML is in: the TIFF that was opened, another of its set, or a companion."""
    xml: str
    images: list[OmeImage]
    files: frozenset[Path]
    """Those that hold the planes. A file that holds them all need not name itself."""


def read_ome(path: Path, tiff: TiffFile) -> Ome | None:
    """The metadata of an OME-TIFF, or None if it has none that can be read."""
    xml = tiff.ome_metadata
    if not xml or (root := _parse(xml)) is None:
        return None
    holder = path
    if (pointer := root.find("{*}BinaryOnly")) is not None:
        holder = _beside(path, pointer.get("MetadataFile", ""))
        if not holder.is_file() or (root := _parse(xml := _xml_in(holder))) is None:
            return None
    images = [
        OmeImage(image.get("Name", ""), _axes(pixels), pixels)
        for image in root.iterfind("{*}Image")
        for pixels in image.iterfind("{*}Pixels")
    ]
    # A file that has been renamed still knows itself by its UUID.
    links = {(uuid.text, uuid.get("FileName")) for uuid in root.iterfind(".//{*}TiffData/{*}UUID")}
    files = frozenset(
        holder if uuid == root.get("UUID") else _beside(path, name) for uuid, name in links if name
    )
    return Ome(holder, xml, images, files)


def _axes(pixels: Element) -> Axes:
    sizes = {code: int(pixels.get(f"Size{code}", 1)) for code in "CZT"}
    if (channel := pixels.find("{*}Channel")) is not None:
        sizes["C"] //= int(channel.get("SamplesPerPixel", 1))
    order = reversed(pixels.get("DimensionOrder", "XYCZT")[2:])
    return tuple((code, sizes[code]) for code in order if sizes[code] > 1)


def _beside(path: Path, name: str) -> Path:
    """A file that the metadata names. tifffile would open anything, anywhere."""
    other = path.parent / name
    if Path(name).anchor or ".." in Path(name).parts or (other.exists() and not other.is_file()):
        raise InputError(f"{path}: refers to {name!r}, which is not a file in its folder")
    return other


def _xml_in(path: Path) -> str:
    if path.suffix.lower() in (".ome", ".xml"):
        with open_input(path) as file:
            return file.read().decode(errors="replace")
    with open_tiff(path) as tiff:
        return tiff.ome_metadata or ""


def _parse(xml: str) -> Element | None:
    try:
        return ElementTree.fromstring(xml)
    except ElementTree.ParseError:
        return None


def _number(text: str | None) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        return math.nan
