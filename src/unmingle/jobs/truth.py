"""Labelled masks on disk: a ``truth.npz``, or a folder in changedetection.net's layout."""

import re
import zipfile
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.media import read_image
from unmingle.metrics import BACKGROUND, FOREGROUND, UNSCORED

Labels = NDArray[np.uint8]

_CDNET_NAME = re.compile(r"gt(\d+)\.(png|bmp)", re.IGNORECASE)
_CDNET_STATIC, _CDNET_SHADOW, _CDNET_MOTION = 0, 50, 255

_REGION_SLACK = 0.1
"""The share by which both sides of ``ROI.bmp`` must miss the labels' for it to be refused.

CDnet's own is too wide in ``cameraJitter/traffic``. Its scorer never compares the sizes, and starts
both pictures at the top left.
"""


@dataclass(frozen=True)
class Truth:
    frames: Collection[int]
    """The labelled frames, counted from 0."""
    labels: Callable[[int], Labels]
    """One of those frames, in the labels of `unmingle.metrics`."""


def open_truth(path: Path) -> Truth:
    try:
        return _open_cdnet(path) if path.is_dir() else _open_archive(path)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from error


def write_truth(path: Path, masks: Labels) -> None:
    """Save labels for every frame of a clip."""
    np.savez_compressed(path, frames=np.arange(len(masks)), masks=masks)


def white_part(picture: Path) -> NDArray[np.bool_]:
    """Where a picture has over half of its greatest brightness, which forgives JPEG's ripples."""
    brightness = np.atleast_3d(read_image(picture))[..., :3].max(axis=2)
    return np.asarray(brightness > brightness.max() / 2)


def _open_archive(path: Path) -> Truth:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            frames, masks = archive["frames"], archive["masks"]
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{path}: is not an .npz of the arrays 'frames' and 'masks'") from error
    if masks.ndim != 3 or not masks.size or frames.shape != masks.shape[:1]:
        raise InputError(
            f"{path}: 'frames' and 'masks' must have shapes (N,) and (N, H, W), "
            f"not {frames.shape} and {masks.shape}"
        )
    if frames.dtype.kind not in "iu" or frames.min() < 0 or len(set(frames)) != len(frames):
        raise InputError(f"{path}: 'frames' must hold different whole numbers, counted from 0")
    if masks.dtype.kind not in "biu" or masks.min() < BACKGROUND or masks.max() > UNSCORED:
        raise InputError(f"{path}: 'masks' must hold only the integers 0, 1 and 2 (not scored)")
    by_frame = dict(zip(frames.tolist(), masks, strict=True))
    return Truth(by_frame.keys(), by_frame.__getitem__)


def _open_cdnet(path: Path) -> Truth:
    pictures = path / "groundtruth" if (path / "groundtruth").is_dir() else path
    sequence = pictures.resolve().parent if pictures == path else path
    files = {
        int(match[1]) - 1: file
        for file in pictures.iterdir()
        if (match := _CDNET_NAME.fullmatch(file.name))
    }
    if not files:
        raise InputError(f"{path}: holds no labels named like groundtruth/gt000001.png")
    if (period := sequence / "temporalROI.txt").exists():
        scored = _read_period(period)
        files = {index: file for index, file in files.items() if index in scored}
    region = sequence / "ROI.bmp"
    inside = white_part(region) if region.exists() else None

    def labels(index: int) -> Labels:
        grey = np.atleast_3d(read_image(files[index]))[..., 0]
        truth = np.full(grey.shape, UNSCORED, np.uint8)
        truth[(grey == _CDNET_STATIC) | (grey == _CDNET_SHADOW)] = BACKGROUND
        truth[grey == _CDNET_MOTION] = FOREGROUND
        if inside is not None:
            if not np.isclose(inside.shape, grey.shape, rtol=_REGION_SLACK).any():
                raise InputError(f"{region}: is not the same size as {files[index]}")
            height, width = np.minimum(inside.shape, grey.shape)
            truth[:height, :width][~inside[:height, :width]] = UNSCORED
        return truth

    return Truth(files.keys(), labels)


def _read_period(path: Path) -> range:
    try:
        first, last = map(int, path.read_bytes().split())
    except ValueError as error:
        raise InputError(f"{path}: must hold two numbers, the first and last frame") from error
    return range(first - 1, last)
