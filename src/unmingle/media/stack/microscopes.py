"""The series that tifffile finds in OME-TIFF and in the TIFFs of microscope makers."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tifffile import TiffFile, TiffFrame, TiffPage, TiffPageSeries

from unmingle.errors import InputError
from unmingle.media.image.tiff import open_tiff
from unmingle.media.stack.chain import Chain, ends_well, follow
from unmingle.media.stack.consecutive import Block, in_order
from unmingle.media.stack.ome import Ome
from unmingle.media.stack.series import Plane, Series, grown, listed, page_axes, size_of

_KINDS = ("lsm", "mmstack", "ndtiff", "fluoview", "stk", "sis", "scanimage", "qpi")
_SCANIMAGE_TIMING = re.compile(
    r"SI\.\w+\.(scanFramePeriod|logAverageFactor) = (\d+\.?\d*(?:e-?\d+)?)"
)


def is_microscopes(tiff: TiffFile) -> bool:
    return any(getattr(tiff, f"is_{kind}", False) for kind in _KINDS)


def makers_pixel_size(tiff: TiffFile) -> tuple[float, float] | None:
    """The width and the height in micrometres, of a maker that keeps them in tags of its own."""
    lsm = tiff.lsm_metadata or {}
    width, height = (1e6 * float(lsm.get(f"VoxelSize{axis}", 0)) for axis in "XY")
    return (width, height) if 0 < width < math.inf and 0 < height < math.inf else None


def makers_interval(tiff: TiffFile) -> float:
    """The seconds from frame to frame that Zeiss or ScanImage states, or 0."""
    if lsm := tiff.lsm_metadata:
        return float(lsm.get("TimeIntervall", 0))
    stated = dict(_SCANIMAGE_TIMING.findall(tiff.pages.first.software))
    return float(stated.get("scanFramePeriod", 0)) * float(stated.get("logAverageFactor", 1))


def microscope_series(path: Path, ome: Ome | None) -> list[Series]:
    """All but thumbnails. The list is empty if the metadata lays out no pages."""
    options: dict[str, object] = {"is_shaped": False}  # It would overrule what OME says.
    if ome and ome.holder.suffix.lower() in (".ome", ".xml"):
        options["omexml"] = ome.xml
    elif ome:
        path = ome.holder
    with open_tiff(path, with_set=True, **options) as tiff:
        one_file = not ome or ome.files <= {path}
        if ome and one_file and not ends_well(tiff):
            return _salvaged(path, tiff, ome)
        found = [
            series
            for series in tiff.series
            if series.kind not in ("generic", "uniform", "imagej")
            and not series.keyframe.is_reduced
        ]
        if not ome and len(found) == 1 and not (found[0].is_multifile or ends_well(tiff)):
            chain = follow(tiff)
            return [in_order(path, tiff, chain, _block(found[0]), chain.pages)]
        chains: dict[str, tuple[Path, Chain | None]] = {}
        return [_adopted(series, chains) for series in found]


def _block(series: TiffPageSeries) -> Block:
    axes, inside = page_axes(series.axes, series.shape, series.keyframe.shape)
    if series.kind == "scanimage":  # It counts the frames of a run, which may fill many files.
        pages = len(series)
        axes = axes if size_of(axes) <= pages else tuple(axis for axis in axes if axis[0] == "C")
        axes = grown(axes, pages)
    return Block(axes, series.name, inside)


def _adopted(series: TiffPageSeries, chains: dict[str, tuple[Path, Chain | None]]) -> Series:
    block, key = _block(series), series.keyframe
    planes: list[Plane | None]
    if series.is_truncated and series.dataoffset is not None:
        path, start = Path(key.parent.filehandle.path), series.dataoffset
        planes = [
            Plane(path, key.offset, start + n * key.nbytes) for n in range(size_of(block.axes))
        ]
    else:
        pages = [page if page is not None and any(page.dataoffsets) else None for page in series]
        damaged = any(page is None for page in pages)
        planes = [None if page is None else _plane(page, chains, damaged) for page in pages]
    return Series(block.axes, listed(planes), block.name, (), block.samples_are_channels)


def _plane(
    page: TiffPage | TiffFrame, chains: dict[str, tuple[Path, Chain | None]], damaged: bool
) -> Plane | None:
    """Where a page is, unless it lies in the zeros that took others from its series."""
    name, key, start = page.parent.filehandle.path, page.keyframe, page.dataoffsets[0]
    if name not in chains or (damaged and chains[name][1] is None):
        chains[name] = Path(name).resolve(), _chain_of(Path(name)) if damaged else None
    path, chain = chains[name]
    if key is None or (chain and chain.is_zeroed(range(start, start + sum(page.databytecounts)))):
        return None
    if key.is_final and (page.is_virtual or len(page.dataoffsets) == 1 or key.parent.is_mmstack):
        return Plane(path, key.offset, start)
    offset = key.offset if page.is_virtual else page.offset
    return Plane(path, offset, segments=(page.dataoffsets, page.databytecounts))


def _chain_of(path: Path) -> Chain:
    with suppress(InputError), open_tiff(path) as tiff:
        return follow(tiff)
    return Chain([], [])


def _salvaged(path: Path, tiff: TiffFile, ome: Ome) -> list[Series]:
    """The images of a damaged file, whose pages are taken to be in the order of the metadata."""
    chain = follow(tiff, sum(size_of(image.axes) for image in ome.images))
    series, start = [], 0
    for image in ome.images:
        pages = chain.pages[start : (start := start + size_of(image.axes))]
        series.append(
            replace(in_order(path, tiff, chain, Block(image.axes), pages), name=image.name)
        )
    return series
